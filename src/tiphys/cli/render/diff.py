"""How two runs differ, for a person to read."""

import json
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, TypeVar

from tiphys.cli.render import amounts, text
from tiphys.results.changes import Change
from tiphys.results.diff import Diff, StepDiff, StepSide
from tiphys.results.steps import RunHead

T = TypeVar("T")

_MOST_STEPS = 50
_MOST_LINES = 40
_LONGEST_VALUE = 200
_COLOURS = {"-": "red", "+": "green", "@": "dim"}
_HINT = "Add --all for the rest."


def describe_diff(diff: Diff, *, shows_all: bool, colour: bool) -> str:
    return _Writer(shows_all, colour).write(diff)


class _Writer:
    def __init__(self, shows_all: bool, colour: bool) -> None:
        self._shows_all, self._colour = shows_all, colour
        self._has_cut = False

    def write(self, diff: Diff) -> str:
        parts = [[self._marked(f"- {_head(diff.left)}"), self._marked(f"+ {_head(diff.right)}")]]
        sections = {"Spec": diff.spec, "Parameters": diff.parameters, "Outputs": diff.outputs}
        for title, changes in sections.items():
            if changes:
                parts.append([f"{title}:", *(s for each in changes for s in self._change(each, 2))])
        told = [each for each in diff.steps if each.differs or each.artifacts]
        if told:
            shown = self._some(told, _MOST_STEPS)
            parts.append(["Steps:", *(line for each in shown for line in self._step(each, diff))])
            parts[-1] += [f"  and {len(told) - len(shown):,} more"] * (len(shown) < len(told))
        elif not any(sections.values()):
            parts.append(["The spec, the parameters and the outputs are the same."])
        if diff.steps:
            parts.append(self._times(diff.steps))
        if self._has_cut:
            parts.append([_HINT])
        return "\n\n".join(map("\n".join, parts))

    def _step(self, step: StepDiff, diff: Diff) -> Iterator[str]:
        name = text.printable(step.name)
        if only := (step.left or step.right) if not (step.left and step.right) else None:
            run = diff.left if step.left else diff.right
            yield text.printable(f"  {name}: only in {run.name}, {_status(only)}")
            return
        origins = " -> ".join((each and each.origin) or "ran" for each in (step.left, step.right))
        yield f"  {name}:" + (f" ({origins})" if origins != "ran -> ran" else "")
        for change in step.changes:
            yield from self._change(change, 4)
        for each in step.artifacts:
            state = "not compared" if each.state == "unknown" else each.state
            detail = f" ({each.detail})" if each.detail else ""
            yield text.printable(f"    artifact {each.name}: {state}{detail}")

    def _change(self, change: Change, indent: int) -> Iterator[str]:
        margin, path = " " * indent, text.printable(change.path)
        if change.lines:
            yield f"{margin}{path}:"
            shown = self._some(change.lines, _MOST_LINES)
            yield from (f"{margin}  {self._marked(self._short(line))}" for line in shown)
            yield from [f"{margin}  ..."] * (len(shown) < len(change.lines))
        else:
            left, right = _as_text(change.left), _as_text(change.right)
            # So that what is cut off a long value is not the part that differs.
            unlike = (at for at, (a, b) in enumerate(zip_longest(left, right)) if a != b)
            start = next(unlike, 0) - _LONGEST_VALUE // 4
            if start > 0 and not self._shows_all and max(len(left), len(right)) > _LONGEST_VALUE:
                left, right, self._has_cut = f"...{left[start:]}", f"...{right[start:]}", True
            left, right = self._value(left, "red"), self._value(right, "green")
            yield f"{margin}{path}: {left} -> {right}"

    def _times(self, steps: list[StepDiff]) -> list[str]:
        """Of many steps, those whose time changed most."""
        ranked = sorted(range(len(steps)), key=lambda at: -abs(_slowdown(steps[at]) or 0))
        rows: list[tuple[str, ...]] = [("STEP", "STATUS", "TIME", "CHANGE", "CPU TIME", "MEMORY")]
        for step in (steps[at] for at in sorted(self._some(ranked, _MOST_STEPS))):
            delta = _slowdown(step)
            cells = [
                _both(step, _status),
                _both(step, lambda side: amounts.seconds(side.seconds)),
                f"{'-' if delta < 0 else '+'}{amounts.seconds(abs(delta))}" if delta else "",
                _both(step, lambda side: amounts.seconds(side.cpu_seconds)),
                _both(step, amounts.peak),
            ]
            rows.append((self._short(step.name), *cells))
        hidden = len(steps) - len(rows) + 1
        return [text.table(rows), *[f"and {hidden:,} steps whose time changed less"] * bool(hidden)]

    def _value(self, value: str, colour: str) -> str:
        shown = text.printable(self._short(value))
        return text.coloured(shown, colour) if self._colour else shown

    def _marked(self, line: str) -> str:
        line = text.printable(line.expandtabs(4))
        return text.coloured(line, _COLOURS.get(line[:1], "")) if self._colour else line

    def _short(self, value: str) -> str:
        if self._shows_all or len(value) <= _LONGEST_VALUE:
            return value
        self._has_cut = True
        return f"{value[:_LONGEST_VALUE]}..."

    def _some(self, items: list[T], most: int) -> list[T]:
        if self._shows_all or len(items) <= most:
            return items
        self._has_cut = True
        return items[:most]


def _as_text(value: Any) -> str:
    if isinstance(value, str) and '"' in value:  # Often JSON, which escapes would make unreadable.
        return repr(value)
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False)


def _head(run: RunHead) -> str:
    started = f", started {run.started_at}" if run.started_at else ""
    return f"{run.name}: {run.phase} in {amounts.seconds(run.seconds or 0)}{started}"


def _status(side: StepSide) -> str:
    return f"{side.phase} ({side.origin})" if side.origin else side.phase


def _both(step: StepDiff, show: Callable[[StepSide], str]) -> str:
    left, right = (show(side) if side else amounts.UNKNOWN for side in (step.left, step.right))
    return left if left == right else f"{left} -> {right}"


def _slowdown(step: StepDiff) -> float | None:
    if step.left and step.right and None not in (step.left.seconds, step.right.seconds):
        return round((step.right.seconds or 0) - (step.left.seconds or 0), 3)
    return None
