"""From YAML or JSON text to plain values, as Go would read them, within `limits`."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import yaml

from tiphys.spec.limits import (
    MAX_ALIASED_CHARACTERS,
    MAX_DEPTH,
    MAX_FILE_BYTES,
    MAX_PROBLEMS,
    MAX_VALUES,
)
from tiphys.spec.problems import ERROR, WARNING, InvalidInput, Position, Problem, did_you_mean
from tiphys.spec.yaml.scalars import (
    Unquoted,
    plain_value,
    scalar_text,
    tagged_value,
    whole_if_possible,
)
from tiphys.spec.yaml.source import Source, yaml_events

TOO_LARGE = f"the input is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
_TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY = f"the input holds more than the limit of {MAX_VALUES:,} values"
_QUOTE_TAGS = 'A value that starts with {{ needs quotes: "{{...}}".'
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_NO_KEY: Any = object()
_MERGE_KEY: Any = object()


def parse_documents(
    source: Source,
    warnings: list[Problem] | None = None,
    *,
    as_typed: bool = False,
    read_plain: Callable[[str], Any] = plain_value,
) -> Iterator[Any]:
    """Each document's value. A repeated key keeps its last value, with a warning.

    With `as_typed`, a number of JSON and any scalar of YAML without quotes is left `Unquoted`.
    """
    if len(source.text) > MAX_FILE_BYTES:
        raise InvalidInput(Problem(TOO_LARGE, position=Position(source.name)))
    if source.text.lstrip().startswith(("{", "[")) and (values := _json_values(source, as_typed)):
        yield from values
        return
    try:
        yield from _Builder(source, warnings, Unquoted if as_typed else read_plain).documents()
    except yaml.MarkedYAMLError as error:
        raise InvalidInput(_syntax_problem(source, error)) from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidInput(_character_problem(source)) from None


def check_extent(value: Any, name: str) -> None:
    """Hold a value that did not come through the YAML parser to the same limits."""
    level, depth, count = [value], 0, 0
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        count += sum(map(len, level))
        if depth > MAX_DEPTH or count > MAX_VALUES:
            message = _TOO_DEEP if depth > MAX_DEPTH else TOO_MANY
            raise InvalidInput(Problem(message, position=Position(name) if name else None))
        level = [
            inner for item in level for inner in (item.values() if isinstance(item, dict) else item)
        ]


def _json_values(source: Source, as_typed: bool) -> list[Any]:
    """One JSON value, or several in a row as `jq` writes them. Empty if it is only YAML."""
    text = source.text.strip()
    # The JSON parser cannot stop part of the way, so count first.
    if _count_marks(text) > MAX_VALUES and _count_marks(_JSON_STRING.sub("", text)) > MAX_VALUES:
        raise InvalidInput(Problem(TOO_MANY, position=Position(source.name)))

    def read_float(written: str) -> int | float:
        number = _json_float(written)
        source.has_respelt = source.has_respelt or scalar_text(number) != written
        return number

    decoder = json.JSONDecoder(
        parse_int=Unquoted if as_typed else int,
        parse_float=Unquoted if as_typed else read_float,
        parse_constant=_json_float,
        object_pairs_hook=_json_object,
    )
    values, offset = [], 0
    try:
        while offset < len(text):
            value, offset = decoder.raw_decode(text, offset)
            values.append(value)
            while text[offset : offset + 1].isspace():
                offset += 1
        check_extent(values[0] if len(values) == 1 else values, source.name)
        if "\\ud" in text.lower():
            json.dumps(values, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
    except RecursionError:
        raise InvalidInput(Problem(_TOO_DEEP, position=Position(source.name))) from None
    except ValueError:
        return []  # The YAML parser accepts it, or says where it is wrong.
    return values


def _count_marks(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")


def _json_float(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return whole_if_possible(number)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


class _Open:
    """A list or mapping whose end has not been read yet."""

    __slots__ = ("characters", "count", "event", "height", "key", "merged", "value")

    def __init__(self, value: Any, event: Any, count: int, characters: int) -> None:
        self.value = value
        self.event = event
        self.count = count
        self.characters = characters
        self.height = 1
        self.key = _NO_KEY
        self.merged: dict[str, Any] | None = None


class _Builder:
    def __init__(
        self, source: Source, warnings: list[Problem] | None, read_plain: Callable[[str], Any]
    ) -> None:
        self._read_plain = read_plain
        self._source = source
        self._warnings = warnings
        # Each anchor's value, and its count of values, characters and levels when written out.
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._count = 0
        self._characters = 0
        self._shares = False

    def documents(self) -> Iterator[Any]:
        top = _Open([], None, 0, 0)
        stack: list[_Open] = []
        for event in yaml_events(self._source.text):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = self._scalar(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= MAX_DEPTH:
                    self._refuse(_TOO_DEEP, event)
                stack.append(top)
                empty: Any = {} if kind is yaml.MappingStartEvent else []
                top = _Open(empty, event, self._count, self._characters)
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                closed, top = top, stack.pop()
                value, event = self._close(closed), closed.event
                top.height = max(top.height, closed.height + 1)
            elif kind is yaml.AliasEvent:
                value = self._alias(event, top, len(stack))
            else:
                if kind is yaml.DocumentEndEvent:
                    yield _unshared(top.value.pop()) if self._shares else top.value.pop()
                    self._anchors.clear()
                continue
            self._count += 1
            if self._count > MAX_VALUES:
                self._refuse(TOO_MANY + (", with aliases expanded" if self._shares else ""), event)
            if type(top.value) is list:
                top.value.append(value)
            elif top.key is _NO_KEY:
                top.key = self._key(value, event, top)
            else:
                if top.key is _MERGE_KEY:
                    self._merge(value, event, top)
                else:
                    top.value[top.key] = value
                top.key = _NO_KEY

    def _scalar(self, event: Any) -> Any:
        value = text = event.value
        try:
            if event.tag:
                value = tagged_value(text, event.tag)
            elif not event.style:
                value = self._read_plain(text)
                if value is not None and value is not text and scalar_text(value) != text:
                    self._source.has_respelt = True
        except ValueError as error:
            self._refuse(str(error), event, "Put it in quotes if it is text.")
        self._characters += len(text)
        if event.anchor:
            self._anchors[event.anchor] = (value, 1, len(text), 0)
        return value

    def _close(self, closed: _Open) -> Any:
        value = closed.merged | closed.value if closed.merged else closed.value
        if anchor := closed.event.anchor:
            characters = self._characters - closed.characters
            self._anchors[anchor] = (value, self._count - closed.count, characters, closed.height)
        return value

    def _alias(self, event: Any, top: _Open, depth: int) -> Any:
        if event.anchor not in self._anchors:
            advice = "An anchor must be complete before its alias, in the same document."
            suggestion = did_you_mean(event.anchor, self._anchors, advice)
            self._refuse(f"unknown anchor '{event.anchor}'", event, suggestion)
        value, count, characters, height = self._anchors[event.anchor]
        self._count += count
        self._characters += characters
        self._shares = self._shares or height > 0
        top.height = max(top.height, height + 1)
        if depth + height > MAX_DEPTH:
            self._refuse(f"{_TOO_DEEP}, with aliases expanded", event)
        if self._characters > len(self._source.text) + MAX_ALIASED_CHARACTERS:
            limit = MAX_ALIASED_CHARACTERS // 2**20
            self._refuse(f"aliases expand to more than the limit of {limit} MiB", event)
        return value

    def _key(self, value: Any, event: Any, top: _Open) -> Any:
        if not isinstance(value, str):
            if isinstance(value, dict | list):
                self._refuse("a key must be text, not a mapping or a list", event, _QUOTE_TAGS)
            value = scalar_text(value)
        elif value == "<<" and not getattr(event, "style", None):
            return _MERGE_KEY
        if value in top.value:
            self._warn(f"key '{value}' is set twice, and only the last counts", event)
        return value

    def _merge(self, value: Any, event: Any, top: _Open) -> None:
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                self._refuse("'<<' takes a mapping or a list of mappings", event)
            top.merged = other | (top.merged or {})
            for key in other.keys() & top.value.keys():
                self._warn(f"key '{key}' stands before '<<', so kubectl would override it", event)

    def _position(self, event: Any) -> Position:
        return self._source.position(event.start_mark.line, event.start_mark.column)

    def _warn(self, message: str, event: Any) -> None:
        if self._warnings is not None and len(self._warnings) < MAX_PROBLEMS:
            self._warnings.append(Problem(message, WARNING, position=self._position(event)))

    def _refuse(self, message: str, event: Any, suggestion: str = "") -> NoReturn:
        raise InvalidInput(Problem(message, ERROR, (), self._position(event), suggestion))


def _unshared(value: Any) -> Any:
    """A copy in which changing one use of an anchor leaves the others alone."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def _syntax_problem(source: Source, error: yaml.MarkedYAMLError) -> Problem:
    mark = error.problem_mark
    if "nesting depth" in str(error.problem):  # The scanner looks ahead, and has its own limit.
        return Problem(_TOO_DEEP, position=Position(source.name))
    message = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    position = source.position(mark.line, mark.column) if mark else Position(source.name)
    if not position.source.strip() and error.context_mark:
        position = source.position(error.context_mark.line, error.context_mark.column)
    advice = _syntax_advice(message, position.source)
    if "mapping values" in message and ":\xa0" in source.text:  # It shows only at a later key.
        advice = "Put a plain space after each ':', not a no-break space."
    elif source.text.lstrip().startswith(("//", "/*")):
        advice = "Remove the comment, or start it with '#'."
    return Problem(message, position=position, suggestion=advice)


def _syntax_advice(message: str, line: str) -> str:
    if "\t" in line[: len(line) - len(line.lstrip())] or "\xa0" in line:
        return "Use plain spaces, not tabs or no-break spaces."
    if line.startswith("```"):
        return "Remove the Markdown fence."
    if ": {{" in line or "- {{" in line:
        return _QUOTE_TAGS
    if "mapping values" in message:
        return "Check the indentation, and put quotes round text that holds ': '."
    return "Check the indentation." if "block" in message else ""


def _character_problem(source: Source) -> Problem:
    found = yaml.reader.Reader.NON_PRINTABLE.search(source.text)
    offset = found.start() if found else 0
    line = source.text.count("\n", 0, offset)
    position = source.position(line, offset - source.text.rfind("\n", 0, offset) - 1)
    message = f"invalid YAML: character U+{ord(source.text[offset]):04X} is not allowed"
    return Problem(message, position=position)
