"""Fit a plain value to its shape as Go's decoder would, and note every fault on the way."""

import base64
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from tiphys.base.quantities import is_quantity
from tiphys.spec.limits import MAX_PROBLEMS
from tiphys.spec.problems import ERROR, WARNING, FieldPath, Problem, Severity, closest
from tiphys.spec.yaml.scalars import scalar_text
from tiphys.spec.yaml.shapes import ListOf, MapOf, Record, Shape, kube_shape

_UNFIT: Any = object()
_MOST_SUGGESTIONS = 200  # Past this many faults nobody reads them, and each costs a millisecond.
# Argo 3's singular fields, and the lists that replaced them.
SINGULARS = {
    ("Synchronization", "mutex"): "mutexes",
    ("Synchronization", "semaphore"): "semaphores",
    ("CronWorkflowSpec", "schedule"): "schedules",
}
_REMOVED = {
    ("WorkflowSpec", "podPriority"): "Argo 4 removed it: use 'podPriorityClassName'.",
    ("Template", "priority"): "Argo 4 removed it: use 'priorityClassName'.",
}
_EXPECTED = {
    "string": "text",
    "bytes": "base64 text",
    "time": "a time such as 2026-01-31T12:00:00Z",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "int-or-string": "a whole number or text",
    "quantity": "a quantity such as 500m or 2Gi",
}
# What Go makes of a null in a list or a map.
_ZEROS: dict[str, Any] = {"int": 0, "float": 0, "bool": False, "quantity": "0", "any": None}


class Conformer:
    """Makes a copy that msgspec accepts: without nulls, and without whatever it reports.

    `unknown` is how grave an unknown field is; None drops it silently. With `scalars_as_text`, a
    number or boolean will do where text is expected. `typed_at` gives such a one as it was typed.
    With `refuses_ignored`, a field outside `steps` that would be ignored is an error after all.
    Without `warns_of_singulars`, Argo 3's singular fields become lists in silence.
    """

    def __init__(
        self,
        unknown: Severity | None = ERROR,
        *,
        scalars_as_text: bool = False,
        refuses_ignored: bool = False,
        warns_of_singulars: bool = True,
        typed_at: Callable[[FieldPath], str | None] = lambda path: None,
    ) -> None:
        self.problems: list[Problem] = []
        self._counts = {ERROR: 0, WARNING: 0}
        self._unknown = unknown
        self._refuses_ignored = refuses_ignored
        self._warns_of_singulars = warns_of_singulars
        self._scalars_as_text = scalars_as_text
        self._typed_at = typed_at

    def conform(self, value: Any, shape: Shape, path: FieldPath = ()) -> Any:
        """The fitted value, or an empty one if nothing of it fits."""
        fitted = _UNFIT if value is None else self._fit(value, shape, path)
        return _zero(shape) if fitted is _UNFIT else fitted

    def _note(self, problem: Problem) -> None:
        self._counts[problem.severity] += 1
        if self._counts[problem.severity] <= MAX_PROBLEMS:
            self.problems.append(problem)

    def _fit(self, value: Any, shape: Shape, path: FieldPath) -> Any:
        if isinstance(shape, str):
            if shape == "any-string":
                return self._any_string(value, path)
            if shape == "any" and "withItems" in path:
                self._warn_if_respelt(value, path)
            if _SCALAR_CHECKS[shape](value):
                return value
            if shape == "string" and self._scalars_as_text and not isinstance(value, dict | list):
                return self._typed_at(path) or scalar_text(value)
        elif isinstance(shape, Record):
            if isinstance(value, dict):
                return self._record(value, shape, path)
        elif isinstance(shape, MapOf):
            if isinstance(value, dict):
                return {
                    key: self.conform(item, shape.item, (*path, key)) for key, item in value.items()
                }
        elif isinstance(value, list):
            # A struct cannot tell an empty list from none, so validation would miss this.
            if not value and path[-1:] == ("enum",) and path[-4:-3] == ("arguments",):
                severity: Severity = WARNING if "templates" in path else ERROR
                self._note(Problem("enum should contain at least one value", severity, path))
            return [
                self.conform(item, shape.item, (*path, index)) for index, item in enumerate(value)
            ]
        message = f"expected {_expected(shape)}, found {_found(value)}"
        self._note(Problem(message, ERROR, path, suggestion=_advice(value, shape, path)))
        return _UNFIT

    def _record(self, value: dict[str, Any], record: Record, path: FieldPath) -> dict[str, Any]:
        fields = record.fields
        fitted: dict[str, Any] = {}
        for key, item in value.items():
            shape = fields.get(key)
            if shape == "string" and type(item) is str:
                fitted[key] = item
            elif shape is not None and item is not None:
                item = self._fit(item, shape, (*path, key))
                if item is not _UNFIT:
                    fitted[key] = item
        if len(fitted) < len(value):
            # A null is an absent field, known or not: a newer client's export is full of them.
            for key in [key for key in value if key not in fields and value[key] is not None]:
                self._unknown_field(key, value[key], fitted, record, (*path, key))
        return fitted

    def _unknown_field(
        self, key: str, item: Any, fitted: dict[str, Any], record: Record, path: FieldPath
    ) -> None:
        if plural := SINGULARS.get((record.name, key)):
            message = f"'{key}' was removed in Argo 4, though Tiphys still reads it"
            advice = f"Write it as a list under '{plural}'."
            if self._warns_of_singulars:
                self._note(Problem(message, WARNING, path, None, advice, key))
            if item and isinstance(shape := record.fields[plural], ListOf):
                fitted[plural] = [*fitted.get(plural, []), self.conform(item, shape.item, path)]
            return
        severity = self._unknown
        if severity == ERROR and record.name != "WorkflowStep" and _is_inside_step(path):
            severity = WARNING  # Argo checks a step's own fields, and none below them.
        message = f'unknown field "{key}"'
        if severity != ERROR:
            # Where Go is not strict, it does not mind a field's case either.
            if same := next((name for name in record.fields if name.lower() == key.lower()), None):
                message = f'field "{key}" is read as "{same}"'
                fitted.setdefault(same, self.conform(item, record.fields[same], path))
            elif self._refuses_ignored and "steps" not in path:
                severity = ERROR
            else:
                message += " is ignored"
        if severity:
            advice = _field_advice(key, record) if len(self.problems) < _MOST_SUGGESTIONS else ""
            self._note(Problem(message, severity, path, None, advice, key))

    def _warn_if_respelt(self, value: Any, path: FieldPath) -> None:
        """The value stays as it is, since kubectl and Argo send the same to a cluster."""
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._warn_if_respelt(item, (*path, key))
        elif isinstance(value, int | float) and (typed := self._typed_at(path)):
            text = scalar_text(value)
            if typed.lower() != text:
                advice = "Put it in quotes to keep the text."
                self._note(Problem(f"{typed} is read as {text}", WARNING, path, None, advice))

    def _any_string(self, value: Any, path: FieldPath) -> str:
        if not isinstance(value, dict | list):
            # Argo passes every number through a float64, and workflows see the rounded digits.
            is_rounded = type(value) is int and 2**53 < abs(value) < 2**1023
            text = scalar_text(float(value) if is_rounded else value)
            if is_rounded and text != str(value):
                message = f"the number {value} is rounded to {text}"
                self._note(Problem(message, WARNING, path, None, "Put it in quotes."))
            self._warn_if_respelt(value, path)
            return text
        message = f"{_found(value)} is not text: Argo makes it empty, and Tiphys makes it JSON"
        advice = "Write the JSON in quotes, so that both read the same."
        self._note(Problem(message, WARNING, path, suggestion=advice))
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def _is_inside_step(path: FieldPath) -> bool:
    return "steps" in path[:-1]


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _is_quantity(value: Any) -> bool:
    if isinstance(value, str):
        return is_quantity(value.strip())
    return type(value) in (int, float)


def _accepted_by(parse: Callable[[Any], object]) -> Callable[[Any], bool]:
    def accepts(value: Any) -> bool:
        try:
            parse(value)
        except (ValueError, TypeError):
            return False
        return True

    return accepts


_SCALAR_CHECKS: dict[str, Callable[[Any], bool]] = {
    "any": lambda value: True,
    "string": lambda value: isinstance(value, str),
    "bool": lambda value: isinstance(value, bool),
    "int": _is_integer,
    "float": lambda value: isinstance(value, float) or _is_integer(value),
    "int-or-string": lambda value: isinstance(value, str) or _is_integer(value),
    "quantity": _is_quantity,
    "time": _accepted_by(datetime.fromisoformat),
    "bytes": _accepted_by(lambda text: base64.b64decode("".join(str.split(text)), validate=True)),
}


def _zero(shape: Shape) -> Any:
    if isinstance(shape, str):
        return _ZEROS.get(shape, "")
    return [] if isinstance(shape, ListOf) else {}


def _expected(shape: Shape) -> str:
    if isinstance(shape, str):
        return _EXPECTED[shape]
    return "a list" if isinstance(shape, ListOf) else "a mapping"


def _found(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return f"the text '{value[:60]}'"
    return f"the {'boolean' if isinstance(value, bool) else 'number'} {scalar_text(value)}"


def _advice(value: Any, shape: Shape, path: FieldPath) -> str:
    if isinstance(shape, ListOf):
        if path[-2:-1] == ("steps",):
            return "Steps are a list of lists: start each group with two dashes, '- - name: ...'."
        return "Start each item with '- ', or put them in [brackets]."
    if isinstance(value, str) and "{{" in value and shape in ("int", "bool", "quantity"):
        return "This field cannot hold a {{tag}}. A pod's fields can be set in podSpecPatch."
    if isinstance(value, str) and shape == "quantity":
        return "The units are m, k, M, G, T and Ki, Mi, Gi, Ti, with no 'B'."
    if isinstance(value, str) and shape in ("int", "float", "bool"):
        return "Write it without quotes."
    if isinstance(value, bool) and shape == "string":
        return "Put it in quotes: YAML reads y, n, yes, no, on and off as booleans."
    if isinstance(value, int | float) and shape in ("string", "int-or-string"):
        return "Put it in quotes."
    if isinstance(value, dict) and shape == "string":
        return "Put it in quotes if it holds ': ', or write it as a block after '|'."
    return ""


def _field_advice(key: str, record: Record) -> str:
    if advice := _REMOVED.get((record.name, key)):
        return advice
    if record.name == "Template" and key in kube_shape("ScriptTemplate").fields:
        return "It belongs under 'container' or 'script'."
    if match := closest(key, record.fields):
        return f"Did you mean '{match}'?"
    holders = [
        name
        for name, shape in record.fields.items()
        if isinstance(shape, Record) and key in shape.fields
    ]
    return f"Did you mean to indent it under '{holders[0]}'?" if holders else ""
