"""Where in a Python file the values of a Hera object were probably written."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from tiphys.spec.hera.target import Target
from tiphys.spec.problems import FieldPath, Position, Problem
from tiphys.spec.yaml.source import Source


class Origin(NamedTuple):
    """One load of a file."""

    target: Target
    import_paths: list[str]  # The folders in which the file found the project's modules.


class PythonSource(Source):
    """Its `text` is the manifest that Hera built, and its `name` is the Python file's."""

    def __init__(self, name: str, text: str, origin: Origin, label: str, is_chosen: bool) -> None:
        super().__init__(name, text)
        self.origin, self.label = origin, label
        self.is_chosen = is_chosen  # If not, it only came along with an object that refers to it.

    def locate(self, problem: Problem, root: FieldPath) -> Problem:
        """A line is found by its text, since Hera does not record where a value came from."""
        if problem.position:
            return problem
        lines = lines_of(self.name)
        label = re.escape(self.label)
        begins = _search(lines, rf"(?<=\bas ){label}\b|^{label}(?= *[=:])|(?<=^def ){label}\b", 0)
        found = begins
        # Each clue is looked for from the one before, so that the search narrows with the path.
        for clue in self._clues(problem, (*root, *problem.path)[1:]):
            found = _search(lines, clue, found[0] if found else 0) or found
        if not found:
            return structs.replace(problem, position=Position(self.name))
        line, match = found
        position = Position(self.name, line + 1, match.start() + 1, lines[line], len(match[0]))
        return structs.replace(problem, position=position)

    def _clues(self, problem: Problem, path: FieldPath) -> Iterator[str]:
        value: Any = None
        with suppress(ValueError, LookupError, TypeError):
            value = json.loads(self.text)
            for part in path:
                value = value[part]
                if isinstance(value, dict) and isinstance(name := value.get("name"), str):
                    # Hera names a template, and a step, after its function.
                    function = re.escape(name.replace("-", "_"))
                    yield rf"(?<=name=)[\"']{re.escape(name)}[\"']|\b{function}(?=\()"
        if culprit := problem.culprit.partition("\n")[0]:
            yield rf"(?<!\w){re.escape(culprit)}(?!\w)"
        elif isinstance(value, str) and value:
            yield rf"[\"']{re.escape(value)}[\"']"


def import_paths_of(sources: Iterable[Source]) -> list[str]:
    origins = (each.origin for each in sources if isinstance(each, PythonSource))
    return list(dict.fromkeys(path for each in origins for path in each.import_paths))


def came_along(source: Source) -> bool:
    return isinstance(source, PythonSource) and not source.is_chosen


def lines_of(path: str) -> list[str]:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        return []


def _search(lines: list[str], pattern: str, start: int) -> tuple[int, re.Match[str]] | None:
    """The first match from that line on, or else the nearest before it."""
    compiled = re.compile(pattern)
    order = (*range(start, len(lines)), *reversed(range(start)))
    return next(((at, match) for at in order if (match := compiled.search(lines[at]))), None)
