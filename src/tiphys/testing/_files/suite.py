"""Reading a file of tests. Every fault in it is reported with its line."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, structs

from tiphys.spec.hera.target import python_target
from tiphys.spec.problems import FieldPath, InvalidInput, Problem, did_you_mean, line_order
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.decoding import build
from tiphys.spec.yaml.reading import read_file
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents
from tiphys.testing._behaviors import Behavior, Error, Evict, Fail, Real, Succeed
from tiphys.testing._errors import ScenarioError, faulty
from tiphys.testing._files import file_format, matchers
from tiphys.testing._files.matchers import Matcher
from tiphys.testing._harness.script import MOST_ATTEMPTS
from tiphys.testing._values import to_duration

S = TypeVar("S", bound=Struct)

_BEHAVIORS: dict[str, tuple[Callable[..., Behavior], type[Struct]]] = {
    "succeed": (Succeed, file_format.Succeeding),
    "fail": (Fail, file_format.Failing),
    "error": (Error, file_format.Erring),
    "evict": (Evict, file_format.Timed),
    "real": (Real, file_format.Timed),
}
_ARTIFACTS = ("artifacts", "input_artifacts")
_MERGED = ("parameters", "artifacts", "steps")
_MATCHERS = {
    **dict.fromkeys(_ARTIFACTS, matchers.artifact),
    "phase": matchers.phase,
    **dict.fromkeys(("elapsed", "started"), matchers.duration),
    **dict.fromkeys(("count", "attempts", "exit_code", "max_parallel"), matchers.number),
}


class Check(NamedTuple):
    at: FieldPath
    step: str  # Empty for the workflow.
    field: str
    key: str  # Of a field that is a mapping.
    matcher: Matcher


class Case(Struct):
    name: str
    source: Source
    at: FieldPath
    files: list[str]
    arguments: dict[str, Any]  # For `run_workflow`.
    checks: list[Check]
    order: list[str]
    own: set[tuple[str, ...]]  # The settings that it gives itself, not the file.


def read_cases(path: str) -> list[Case]:
    """Raises InvalidInput."""
    source = Source(path, read_file(path).removeprefix("\ufeff"))
    reader = _Reader(source)
    cases = [
        case
        for index, value in enumerate(parse_documents(source))
        if value is not None
        for case in reader.cases(value, (index,))
    ]
    if not cases and not reader.problems:
        reader.refuse((), "the file has no tests")
    if reader.problems:
        raise InvalidInput(sorted(reader.problems, key=line_order))
    return cases


def beside(source: Source, written: str) -> str:
    """A path in a file of tests is relative to that file."""
    path = os.path.normpath(os.path.join(os.path.dirname(source.name), written))
    return os.path.join(".", path) if path == "-" else path


class _Reader:
    def __init__(self, source: Source) -> None:
        self.problems: list[Problem] = []
        self._source = source
        self._names: set[str] = set()

    def refuse(self, at: FieldPath, message: str, suggestion: str = "") -> None:
        problem = Problem(message, path=at[1:], suggestion=suggestion)
        self.problems.append(self._source.locate(problem, at[:1]))

    def cases(self, value: Any, at: FieldPath) -> Iterator[Case]:
        header = (
            (value.get("apiVersion"), value.get("kind")) if isinstance(value, dict) else ("", "")
        )
        if header != (file_format.API_VERSION, file_format.KIND):
            advice = (
                f"It needs 'apiVersion: {file_format.API_VERSION}' and 'kind: {file_format.KIND}'."
            )
            if header[1] == file_format.KIND and header[0]:
                self.refuse((*at, "apiVersion"), "this version of the format is unknown", advice)
            else:
                self.refuse((*at, "kind"), "this is not a file of tests", advice)
            return
        file = self._struct(value, file_format.File, at)
        shared = self._arguments(file, at)
        for index, written in enumerate(file.tests):
            yield self._case(written, (*at, "tests", index), file, shared)

    def _case(
        self, value: Any, at: FieldPath, file: file_format.File, shared: dict[str, Any]
    ) -> Case:
        case = self._struct(value, file_format.Case, at)
        if not case.name or case.name in self._names:
            self.refuse((*at, "name"), "each test needs a name of its own")
        self._names.add(case.name)
        if not (files := [*file.files, *case.files]):
            self.refuse(at, "there is nothing to test", "List the workflow's files under 'files'.")
        own = self._arguments(case, at)
        arguments = shared | own | {key: shared[key] | own[key] for key in _MERGED}
        for field, key in (("stop_after", "stopAfter"), ("terminate_after", "terminateAfter")):
            with self._faults_at((*at, key)):
                if getattr(case, field) is not None:
                    arguments[field] = to_duration(getattr(case, field))
        expect = self._struct(case.expect, file_format.Expectation, (*at, "expect"))
        # A test that says nothing of the outcome must not pass when the workflow fails.
        expect = structs.replace(expect, phase=expect.phase or "Succeeded")
        checks = list(self._checks(expect, "", (*at, "expect")))
        for step, written in expect.steps.items():
            place = (*at, "expect", "steps", step)
            fields = {"phase": written} if isinstance(written, str) else written
            if not fields:
                self.refuse(place, "expected a phase, or a mapping of what to check")
            checks += self._checks(
                self._struct(fields, file_format.StepExpectation, place), step, place
            )
        settings: set[tuple[str, ...]] = {(key,) for key in own}
        settings |= {("files",)} if case.files else set()
        settings |= {(key, name) for key in _MERGED for name in own[key]}
        return Case(case.name, self._source, at, files, arguments, checks, expect.order, settings)

    def _arguments(self, setting: file_format.Setting, at: FieldPath) -> dict[str, Any]:
        steps = {
            name: self._behaviors(written, (*at, "steps", name))
            for name, written in setting.steps.items()
        }
        arguments: dict[str, Any] = {"parameters": setting.parameters, "steps": steps}
        arguments["artifacts"] = {}
        for name, written in setting.artifacts.items():
            with self._faults_at((*at, "artifacts", name)):
                if isinstance(written, str) and os.path.isfile(beside(self._source, written)):
                    raise faulty(f"this is text. For the file, write {{fromFile: {written}}}")
                content = self._content(written)
                arguments["artifacts"][name] = content.encode() if type(content) is str else content
        arguments |= {key: v for key in ("workflow", "entrypoint") if (v := getattr(setting, key))}
        arguments |= {k: v for k in ("seed", "strict") if (v := getattr(setting, k)) is not None}
        try:
            if setting.start_time:
                arguments["start_time"] = datetime.fromisoformat(setting.start_time)
        except ValueError:
            self.refuse((*at, "startTime"), "expected a time such as 2026-01-31T12:00:00Z")
        return arguments

    def _behaviors(self, written: Any, at: FieldPath) -> list[Behavior]:
        is_list = isinstance(written, list) and written
        behaviors: list[Behavior] = []
        for index, each in enumerate(written if is_list else [written]):
            place = (*at, index) if is_list else at
            with self._faults_at(place):
                behaviors += self._behavior(each, place)
        return behaviors

    def _behavior(self, written: Any, at: FieldPath) -> list[Behavior]:
        fields = {written: None} if isinstance(written, str) else written
        words = [word for word in fields if word != "times"] if isinstance(fields, dict) else []
        known = [*_BEHAVIORS, "call"]
        if len(words) != 1 or words[0] not in known:
            slip = next((word for word in words if word not in known), "")
            hint = did_you_mean(slip, known, "For example: 'succeed: {result: 42}'.")
            raise faulty(f"expected one of {', '.join(known)}. {hint}")
        times = fields.get("times", 1)
        if type(times) is not int or not 0 < times < MOST_ATTEMPTS:
            raise faulty(f"times must be a whole number from 1 to {MOST_ATTEMPTS - 1}")
        if words == ["call"]:
            return [self._function(fields["call"])] * times
        make, shape = _BEHAVIORS[words[0]]
        given = structs.asdict(self._struct(fields[words[0]], shape, (*at, words[0])))
        if "artifacts" in given:
            given["artifacts"] = {k: self._content(v) for k, v in given["artifacts"].items()}
        return [make(**{key: value for key, value in given.items() if value is not None})] * times

    def _function(self, written: Any) -> Behavior:
        from tiphys.testing._files.functions import load_function

        target = python_target(beside(self._source, written)) if isinstance(written, str) else None
        if not (target and target.name):
            raise faulty("expected a file and a function, as in 'call: steps.py:total'")
        return load_function(target)

    def _content(self, written: Any) -> Any:
        """A Path for `{fromFile: PATH}`."""
        if not (isinstance(written, dict) and written.keys() == {"fromFile"}):
            return written
        if not os.path.exists(path := beside(self._source, str(written["fromFile"]))):
            raise faulty(f"{path} does not exist")
        return Path(path)

    def _checks(self, expected: Struct, step: str, at: FieldPath) -> Iterator[Check]:
        for field in structs.fields(expected):
            value = getattr(expected, field.name)
            if value is None or field.name in ("order", "steps"):
                continue
            is_mapping = field.name in ("inputs", "outputs", *_ARTIFACTS)
            for key, each in value.items() if is_mapping else [("", value)]:
                place = (*at, field.encode_name, *filter(None, [key]))
                with self._faults_at(place):
                    wanted = self._content(each) if field.name in _ARTIFACTS else each
                    matcher = _MATCHERS.get(field.name, matchers.text)(wanted)
                    yield Check(place, step, field.name, key, matcher)

    def _struct(self, value: Any, kind: type[S], at: FieldPath) -> S:
        conformer = Conformer()
        built = build(value, kind, conformer)
        for problem in conformer.problems:
            placed = structs.replace(problem, path=(*at[1:], *problem.path))
            self.problems.append(self._source.locate(placed, at[:1]))
        return built

    @contextmanager
    def _faults_at(self, at: FieldPath) -> Iterator[None]:
        try:
            yield
        except ScenarioError as error:
            self.refuse(at, str(error))
