"""Running one test of a file, and saying what went wrong as pytest would."""

import traceback
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tiphys.spec.problems import FieldPath, Position, Problem, printable
from tiphys.testing._artifacts import Contents
from tiphys.testing._errors import ScenarioError
from tiphys.testing._files.suite import Case, Check, beside
from tiphys.testing._results import NOT_REACHED, StepResult, WorkflowResult
from tiphys.testing._running import run_workflow

_LINES_ABOVE = 3
_STEPS_SHOWN = 3


class Failure(NamedTuple):
    position: Position
    lines: list[str]  # The first sums it up.


class Verdict(NamedTuple):
    failures: list[Failure]
    result: WorkflowResult | None  # None if the workflow did not come to an end.
    has_run: bool = True  # If not, the test is at fault, and not the workflow.

    @property
    def summary(self) -> str:
        return printable(self.failures[0].lines[0])


def judge(case: Case) -> Verdict:
    try:
        result = run_workflow(*(beside(case.source, file) for file in case.files), **case.arguments)
    except ScenarioError as error:
        place = error._place
        at = (*case.at, *place) if not place or place in case.own else (case.at[0], *place)
        return Verdict([_failure(case, at, str(error).splitlines())], None, has_run=False)
    except AssertionError as error:  # In a function that stands for a step.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        lines = [
            frame.line or "assert",
            *str(error).splitlines(),
            f" +  at {frame.filename}:{frame.lineno}",
        ]
        return Verdict([_failure(case, case.at, lines)], None)
    failures = []
    for check in case.checks:
        try:
            lines = list(_mismatches(check, result))
        except ScenarioError as error:
            lines = [str(error)]
        failures += [_failure(case, check.at, lines)] if lines else []
    if lines := _about_order(case.order, result):
        failures.append(_failure(case, (*case.at, "expect", "order"), lines))
    return Verdict(failures, result)


def describe(case: Case, verdict: Verdict) -> list[str]:
    """The lines of the test up to each that failed, marked with ">", and the reasons after "E"."""
    written = case.source.text.splitlines()
    first = position_of(case, case.at).line
    lines: list[str] = []
    for position, reasons in verdict.failures:
        line = position.line
        top = max(line - _LINES_ABOVE, first if line >= first else 1)
        lines += ["", *(f"    {text}" for text in written[top - 1 : max(line - 1, 0)])]
        lines += [f">   {text}" for text in written[line - 1 : line] if line]
        lines += [f"E   {reason}" for reason in reasons]
        kind = "AssertionError" if verdict.has_run else "ScenarioError"
        lines += ["", f"{position.file}:{line}: {kind}"]
    return [printable(line) for line in lines]


def position_of(case: Case, at: FieldPath) -> Position:
    return case.source.locate(Problem("", path=at), ()).position or Position(case.source.name)


def _failure(case: Case, at: FieldPath, lines: list[str]) -> Failure:
    return Failure(position_of(case, at), lines)


def _mismatches(check: Check, result: WorkflowResult) -> Iterator[str]:
    field = f"{check.field}[{check.key!r}]" if check.key else check.field
    actual: list[tuple[str, Any, Mapping[str, Any]]]
    if not check.step:
        actual = [(f"workflow.{field}", *_read(result, check))]
    elif check.field == "count":
        actual = [(f"len(steps({check.step!r}))", len(result.steps(check.step)), {})]
    else:
        steps = result.steps(check.step) or [StepResult(name=check.step, phase=NOT_REACHED)]
        actual = [(f"step({step.name!r}).{field}", *_read(step, check)) for step in steps]
    wrong = [each for each in actual if not check.matcher.accepts(each[1])]
    for subject, value, among in wrong[:_STEPS_SHOWN]:
        shown = check.matcher.show(value)
        yield f"assert {shown} {check.matcher.claim}"
        yield f" +  where {shown} = {subject}"
        if check.key and value is None:
            yield f" +  and its {check.field} are {among}"
    if len(wrong) > _STEPS_SHOWN:
        yield f"and {len(wrong) - _STEPS_SHOWN:,} more steps"


def _read(subject: WorkflowResult | StepResult, check: Check) -> tuple[Any, Mapping[str, Any]]:
    value = getattr(subject, check.field)
    if isinstance(value, Contents):
        name, _, inner = check.key.partition("/")
        if not (inner or check.matcher.reads_content):
            return (name if name in value else None), value
        if inner and isinstance(folder := value.get(name), dict):
            return folder.get(inner), dict.fromkeys(folder, "...")
    return (value.get(check.key), value) if check.key else (value, {})


def _about_order(names: list[str], result: WorkflowResult) -> list[str]:
    try:
        for index, name in enumerate(names):
            if not result.ran_in_order(name):
                reason = f"{name} did not run"
            elif index and not result.ran_in_order(names[index - 1], name):
                reason = f"{name} began before {names[index - 1]} had ended"
            else:
                continue
            return [f"assert the order {', '.join(names)}", f" +  but {reason}"]
    except ScenarioError as error:
        return [str(error)]
    return []
