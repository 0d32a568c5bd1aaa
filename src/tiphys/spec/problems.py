"""What is wrong with a user's input: where it is, why, and what to try."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Final, Literal, TypeAlias

from msgspec import Struct, structs

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import TiphysError

# The way from an object's root to one of its values: ("spec", "templates", 0, "name").
FieldPath: TypeAlias = tuple[str | int, ...]
Severity: TypeAlias = Literal["error", "warning"]
ERROR: Final = "error"
WARNING: Final = "warning"

_SOURCE_WIDTH = 120  # A JSON file may be one line of megabytes.
_MESSAGE_WIDTH = 1000
_MOST_CANDIDATES = 500  # Comparing words is slow, and a DAG may have 100,000 names.
_MOST_LISTED = 8
# Scripts match what Argo's server says of a call or a name, so those places are written its way.
_ARGOS_NOTATION = (
    (
        r"^spec\.templates\[([^]]+)]\.dag\.tasks\[([^]]+)](?:\.template)?: ",
        r"templates.\1.tasks.\2 ",
    ),
    (
        r"^spec\.templates\[([^]]+)]\.(steps\[\d+])\[([^]]+)](?:\.template)?: ",
        r"templates.\1.\2.\3 ",
    ),
    (r"^(\S+)\.name: name ", r"\1.name "),
)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Position(Struct, frozen=True):
    """A place in a file. Lines and columns count from 1; 0 stands for the file as a whole."""

    file: str
    line: int = 0
    column: int = 0
    source: str = ""
    width: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def underlined(self) -> list[str]:
        """The source line, and below it a mark under the place."""
        if not self.source.strip():
            return []
        column = max(self.column - 1, 0)
        start = column - _SOURCE_WIDTH // 2 if column + self.width > _SOURCE_WIDTH else 0
        start = max(start, 0)
        before = ("..." if start else "") + printable(self.source[start:column])
        after = printable(self.source[column : start + _SOURCE_WIDTH])
        more = "..." if len(self.source) > start + _SOURCE_WIDTH else ""
        mark = " " * len(before) + "^" * max(min(self.width, len(after)), 1)
        return [f"{self.line:>5} | {before}{after}{more}", f"{'':>5} | {mark}"]


class Problem(Struct, frozen=True):
    message: str
    severity: Severity = ERROR
    path: FieldPath = ()
    position: Position | None = None
    suggestion: str = ""
    # The text at fault inside the value at `path`, which finds the line in a long script.
    culprit: str = ""
    # The path as it is shown, with names in place of indexes.
    label: str = ""

    @property
    def is_error(self) -> bool:
        return self.severity == ERROR

    def describe(self) -> str:
        """One line with no file in it, for a status message or an API's reply."""
        text = self._statement()
        if not self.position:
            text = _in_argos_notation(text)
        return f"{text}. {self.suggestion}" if self.suggestion else text

    def render(self) -> str:
        """The problem as a compiler would print it."""
        place = f"{self.position}: " if self.position else ""
        lines = [printable(f"{place}{self.severity}: {self._statement()}")]
        if self.position:
            lines += self.position.underlined()
        if self.suggestion:
            lines.append(f"{'':>5} = {printable(self.suggestion)}")
        return "\n".join(lines)

    def _statement(self) -> str:
        text = (
            f"{self.label or format_path(self.path)}: {self.message}" if self.path else self.message
        )
        return text if len(text) <= _MESSAGE_WIDTH else f"{text[:_MESSAGE_WIDTH]}..."


class InvalidInput(TiphysError):
    """The input cannot be used. `problems` holds at least one error, and any warnings."""

    code = ErrorCode.INVALID_INPUT

    def __init__(self, problems: Iterable[Problem] | Problem | str) -> None:
        if isinstance(problems, str):
            problems = Problem(problems)
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "; ".join(
            f"{problem.position}: {problem.describe()}" if problem.position else problem.describe()
            for problem in self.problems
            if problem.is_error
        )

    def render(self) -> str:
        return "\n".join(problem.render() for problem in self.problems)


def _in_argos_notation(statement: str) -> str:
    for pattern, replacement in _ARGOS_NOTATION:
        statement = re.sub(pattern, replacement, statement)
    return statement


def raise_errors(problems: Collection[Problem]) -> None:
    """Raise `InvalidInput` unless all are warnings."""
    if any(problem.is_error for problem in problems):
        raise InvalidInput(problems)


def line_order(problem: Problem) -> tuple[str, int, int]:
    position = problem.position
    return (position.file, position.line, position.column) if position else ("", 0, 0)


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text.replace("\t", " "))


def format_path(path: FieldPath) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def labelled(problem: Problem, root: Any) -> Problem:
    """The problem, showing `templates[main]` for `templates[0]`. `root` is its object as JSON."""
    label, value = "", root
    for part in problem.path:
        if isinstance(part, str):
            value = value.get(part) if isinstance(value, dict) else None
            label += f".{part}"
        else:
            value = value[part] if isinstance(value, list) and part < len(value) else None
            name = value.get("name") if isinstance(value, dict) else None
            label += f"[{name[:_SOURCE_WIDTH] if name and isinstance(name, str) else part}]"
    return structs.replace(problem, label=label.removeprefix("."))


def closest(word: str, candidates: Collection[str]) -> str | None:
    """The candidate that `word` is most likely a slip for."""
    import difflib  # Only a faulty file needs it.

    if len(word) > _SOURCE_WIDTH:
        return None
    by_lower = {name.lower(): name for name in candidates if name != word}
    lower = word.lower()
    if lower in by_lower:
        return by_lower[lower]
    pool = list(by_lower)
    if len(pool) > _MOST_CANDIDATES:
        letters = set(lower)
        pool.sort(key=lambda name: len(letters.symmetric_difference(name)))
        del pool[_MOST_CANDIDATES:]
    matches = difflib.get_close_matches(lower, pool, n=1, cutoff=0.65)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Collection[str], otherwise: str = "") -> str:
    """A suggestion: the nearest candidate, or else all of them if they are few."""
    if match := closest(word, candidates):
        return f"Did you mean '{match}'?"
    if 0 < len(candidates) <= _MOST_LISTED and not otherwise:
        return f"Use one of: {', '.join(sorted(candidates))}."
    return otherwise
