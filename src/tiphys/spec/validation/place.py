"""Where a check is looking, and how it reports what it finds there."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from tiphys.spec import keys
from tiphys.spec.limits import MAX_PROBLEMS
from tiphys.spec.problems import (
    ERROR,
    WARNING,
    FieldPath,
    Problem,
    Severity,
    closest,
    did_you_mean,
    format_path,
)
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.shapes import kube_shape

_MOST_SUGGESTIONS = 50  # Each compares a word with every name in reach.


class TooManyErrors(Exception):
    """Validation stops here, since a hostile file can hold a quadratic number of them."""


class Report:
    def __init__(self) -> None:
        self.problems: dict[Problem, None] = {}  # A set that keeps its order.
        self.suggestions_left = _MOST_SUGGESTIONS
        self._counts = {ERROR: 0, WARNING: 0}

    def add(self, problem: Problem) -> None:
        self._counts[problem.severity] += 1
        if self._counts[problem.severity] <= MAX_PROBLEMS:
            self.problems[problem] = None
        elif problem.is_error:
            raise TooManyErrors


class Origin(Struct, frozen=True):
    """Another object's template, and the place in this one that led to it."""

    title: str
    path: FieldPath


class Place(Struct, frozen=True, gc=False):
    report: Report
    path: FieldPath = ()
    origin: Origin | None = None
    # Argo does not look here, so whatever is wrong is only a warning.
    is_lenient: bool = False

    def __call__(self, *parts: str | int) -> "Place":
        return Place(self.report, self.path + parts, self.origin, self.is_lenient)

    def refuse_own_keys(self, metadata: object) -> None:
        for field in ("labels", "annotations", "labels_from"):
            for key in filter(keys.is_own, getattr(metadata, field, ())):
                self(field.replace("_from", "From"), key).error(keys.describe_reserved(key))
        self.check_switches(metadata)

    def check_switches(self, metadata: object) -> None:
        for key in keys.SWITCHES:
            value = getattr(metadata, "annotations", {}).get(key, "true")
            if value not in ("true", "false") and "{{" not in value:
                self("annotations", key).error(f'must be "true" or "false", not "{value}"')
            if key in getattr(metadata, "labels", ()):
                self("labels", key).error("must be an annotation, and not a label")

    def leniently(self, is_lenient: bool = True) -> "Place":
        return Place(self.report, self.path, self.origin, self.is_lenient or is_lenient)

    def inside(self, title: str, path: FieldPath) -> "Place":
        """A place in another object, whose faults are reported here."""
        origin = Origin(title, self.origin.path if self.origin else self.path)
        return Place(self.report, path, origin)

    def error(self, message: str, suggestion: str = "", culprit: str = "") -> None:
        self._add(WARNING if self.is_lenient else ERROR, message, suggestion, culprit)

    def warn(self, message: str, suggestion: str = "", culprit: str = "") -> None:
        self._add(WARNING, message, suggestion, culprit)

    @property
    def suggests(self) -> bool:
        return self.report.suggestions_left > 0

    def unresolved(self, name: str, suggestion: str) -> None:
        self.error(f"failed to resolve {{{{{name}}}}}", suggestion, name)

    def suggest(self, word: str, candidates: Collection[str], otherwise: str = "") -> str:
        if not self.suggests:
            return otherwise
        self.report.suggestions_left -= 1 + len(candidates) // 5000
        return did_you_mean(word, candidates, otherwise)

    def closest(self, word: str, candidates: Collection[str]) -> str | None:
        if not self.suggests:
            return None
        self.report.suggestions_left -= 1
        return closest(word, candidates)

    def require_one_of(self, value: str, choices: Collection[str], message: str) -> None:
        """An empty value stands for the default."""
        if value and value not in choices:
            self.error(message, self.suggest(value, choices))

    def fitted(self, value: Any, kube_type: str, *, names_unknown: bool = False) -> dict[str, Any]:
        """A Kubernetes object that is safe to look into. One from a cluster may hold anything."""
        conformer = Conformer(WARNING if names_unknown else None)
        result: dict[str, Any] = conformer.conform(value, kube_shape(kube_type))
        for problem in conformer.problems:
            place = self(*problem.path).leniently(not problem.is_error)
            place.error(problem.message, problem.suggestion, problem.culprit)
        return result

    def _add(self, severity: Severity, message: str, suggestion: str, culprit: str) -> None:
        path = self.path
        if self.origin:
            if severity == WARNING:
                return  # Those are for whoever lints that object.
            message = f"in {self.origin.title}, {format_path(path)}: {message}"
            path, culprit = self.origin.path, ""
        self.report.add(Problem(message, severity, path, None, suggestion, culprit))
