"""A file's text, and where in it each value was written.

Positions are found by a second pass over the text, so a file without problems never pays for them.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import yaml
from msgspec import Struct, structs

from tiphys.spec.limits import MAX_DEPTH
from tiphys.spec.problems import FieldPath, Position, Problem
from tiphys.spec.yaml.scalars import plain_value, scalar_text

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# What JSON allows and a YAML parser refuses. Each match is replaced by text of the same length.
_JSON_ONLY = re.compile(r"\\u(?=[dD][89a-fA-F])|\t|[\x7f-\x9f]")


def yaml_events(text: str) -> Iterator[Any]:
    return iter(_LOADER(text).get_event, None)


class _Place(Struct, gc=False):
    """Where a value starts and ends, counted from 0, and the same for what it holds."""

    line: int
    column: int
    last_line: int
    width: int
    # For a mapping, each key's own place and its value's.
    fields: "dict[str, tuple[_Place, _Place]] | None" = None
    items: "list[_Place] | None" = None


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        # `cat` leaves the byte order mark of each later file at the start of a line.
        self.text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        # Whether YAML has read some scalar as a value that is spelt otherwise, as 1.10 is 1.1.
        self.has_respelt = False

    def typed_at(self, path: FieldPath) -> str | None:
        """A number or boolean as it was typed, if any in the file differs from its value's text."""
        if not self.has_respelt:
            return None
        place, _, found = self._find(path)
        if found < len(path) or place.line != place.last_line:
            return None
        written = self._lines[place.line][place.column : place.column + place.width]
        return written.rpartition(" ")[2]  # Without an anchor or a tag.

    def position(self, line: int, column: int, width: int = 1) -> Position:
        """The position of a line and column that are counted from 0."""
        source = self._lines[line] if line < len(self._lines) else ""
        return Position(self.name, line + 1, column + 1, source, width)

    def locate(self, problem: Problem, root: FieldPath) -> Problem:
        """The problem with its position. `root` leads to its object, from the document's index."""
        if problem.position:
            return problem
        path = root + problem.path
        place, key, found = self._find(path)
        if not found:
            return structs.replace(problem, position=Position(self.name))
        is_scalar = place.fields is None and place.items is None
        culprit = problem.culprit.partition("\n")[0]
        if key and (culprit == path[-1] or not is_scalar or not place.width):
            inside = culprit != path[-1] and self._search(place, culprit)
            position = inside or self.position(key.line, key.column, key.width)
        else:
            position = self._search(place, culprit) or self.position(
                place.line, place.column, place.width
            )
        return structs.replace(problem, position=position)

    def _find(self, path: FieldPath) -> tuple[_Place, _Place | None, int]:
        """The deepest value on the path, its key if it has one, and how many parts led there."""
        place, key, found = self._documents, None, 0
        for part in path:
            if isinstance(part, int) and place.items and part < len(place.items):
                key, place = None, place.items[part]
            elif isinstance(part, str) and place.fields and part in place.fields:
                key, place = place.fields[part]
            else:
                break
            found += 1
        return place, key, found

    def _search(self, place: _Place, culprit: str) -> Position | None:
        if not culprit:
            return None
        for line in range(place.line, min(place.last_line + 1, len(self._lines))):
            column = self._lines[line].find(culprit, place.column if line == place.line else 0)
            if column >= 0:
                return self.position(line, column, len(culprit))
        return None

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    @cached_property
    def _documents(self) -> _Place:
        text = self.text
        if text.lstrip().startswith(("{", "[")):
            text = _JSON_ONLY.sub(lambda match: " " * len(match[0]), text)
        stream = _Place(0, 0, 0, 1, items=[])
        # Documents ahead of a syntax error keep their positions.
        with contextlib.suppress(yaml.YAMLError, UnicodeError):
            _record_places(text, stream)
        return stream


def _record_places(text: str, stream: _Place) -> None:
    stack = [stream]
    anchors: dict[str, _Place] = {}
    key: tuple[str, _Place] | None = None
    typed_key = ""  # A parameter file keeps the key `n`, which is `false` in a manifest.
    merges: list[tuple[_Place, _Place]] = []
    for event in yaml_events(text):
        if isinstance(event, yaml.CollectionEndEvent) and event.end_mark:
            stack.pop().last_line = event.end_mark.line
        if len(stack) > MAX_DEPTH + 1:
            break
        if not isinstance(event, yaml.NodeEvent):
            continue
        place = _place_of(event, anchors)
        parent = stack[-1]
        if parent.items is not None:
            parent.items.append(place)
        elif key is None:
            key, typed_key = (_key_text(event), place), str(getattr(event, "value", ""))
        elif parent.fields is not None:
            parent.fields[key[0]] = parent.fields[typed_key] = (key[1], place)
            if key[0] == "<<":
                merges.append((parent, place))
            key = None
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(place)
    for target, merged in merges:
        for other in merged.items or [merged]:
            target.fields = (other.fields or {}) | (target.fields or {})


def _place_of(event: Any, anchors: dict[str, _Place]) -> _Place:
    if isinstance(event, yaml.AliasEvent) and event.anchor in anchors:
        return anchors[event.anchor]
    start, end = event.start_mark, event.end_mark
    width = end.column - start.column if start.line == end.line else 1
    place = _Place(start.line, start.column, end.line, width)
    if isinstance(event, yaml.MappingStartEvent):
        place.fields = {}
    elif isinstance(event, yaml.SequenceStartEvent):
        place.items = []
    if event.anchor:
        anchors[event.anchor] = place
    return place


def _key_text(event: Any) -> str:
    text = str(getattr(event, "value", ""))
    if isinstance(event, yaml.ScalarEvent) and not event.style:
        with contextlib.suppress(ValueError):
            return scalar_text(plain_value(text))
    return text
