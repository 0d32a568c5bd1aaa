"""The values of the small languages, and how Go would name, compare and print them.

Values are Python's own: None, bool, int, float, str, bytes, lists and mappings. Dates, durations
and the like derive from `GoObject`.
"""

import json
import math
import re
from collections.abc import Mapping
from json.encoder import encode_basestring
from typing import Any, NoReturn

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import (
    CHARACTERS_PER_STEP,
    allocate,
    allocate_items,
    allocate_text,
    metered,
    spend,
)
from tiphys.expressions.numbers import format_float, json_float
from tiphys.expressions.text import to_base64, well_formed

LISTS = (list, tuple)
LIST_TYPE = "[]interface {}"
MAP_TYPE = "map[string]interface {}"
NUMBERS = (int, float)


class GoObject:
    """A value of a named Go type. `str()` gives what %v prints."""

    __slots__ = ()
    go_type = "struct"

    def member(self, name: str) -> Any:
        """Return a field or a bound method, or None if there is none of that name."""
        return None

    def json_value(self) -> Any:
        return {}


class NilList(list[Any]):
    """Go's nil slice: empty, but equal to nil and written as null."""


class StringMap(dict[str, str]):
    """Go's map[string]string, where a missing key gives "" and not nil."""


class AnyKeyMap(dict[Any, Any]):
    """What groupBy and fromPairs give: a map whose keys need not be strings."""


_TYPE_NAMES: dict[type, str] = {
    type(None): "<nil>",
    bool: "bool",
    int: "int",
    float: "float64",
    str: "string",
    bytes: "[]uint8",
    StringMap: "map[string]string",
    AnyKeyMap: "map[interface {}]interface {}",
}


def type_name(value: Any) -> str:
    """Return what Go's %T prints."""
    if name := _TYPE_NAMES.get(type(value)):
        return name
    if isinstance(value, GoObject):
        return value.go_type
    if isinstance(value, str):
        return "string"
    if isinstance(value, LISTS):
        return LIST_TYPE
    return MAP_TYPE if isinstance(value, Mapping) else type(value).__name__


def is_nil(value: Any) -> bool:
    return value is None or type(value) is NilList


def equal(left: Any, right: Any, *, exact: bool = False) -> bool:
    """Compare as expr's == does, or as reflect.DeepEqual does, for which 1 is not 1.0."""
    if isinstance(left, str):
        if len(left) > CHARACTERS_PER_STEP:
            spend(len(left) // CHARACTERS_PER_STEP)
        return isinstance(right, str) and left == right
    if type(left) in NUMBERS and type(right) in NUMBERS:
        if type(left) is type(right):
            return bool(left == right)
        return not exact and float(left) == float(right)
    if isinstance(left, LISTS) and isinstance(right, LISTS):
        spend(len(left) * 3)
        return len(left) == len(right) and all(
            equal(one, other, exact=exact) for one, other in zip(left, right, strict=True)
        )
    if left is None or right is None:
        return is_nil(left) and is_nil(right)
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        spend(len(left) * 3)
        return len(left) == len(right) and all(
            key in right and equal(value, right[key], exact=True) for key, value in left.items()
        )
    return type(left) is type(right) and bool(left == right)


def sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    """Go's order is random wherever it is not sorted, so sorted is always right."""
    try:
        return sorted(mapping)
    except TypeError:
        return sorted(mapping, key=lambda key: (type_name(key), _format(key)))


@metered
def format_value(value: Any) -> str:
    """Return what Go's %v prints."""
    return _format(value)


def _format(value: Any) -> str:
    if isinstance(value, str):
        allocate(len(value))
        return value
    if value is None:
        return "<nil>"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return format_float(value)
    if isinstance(value, list | tuple | bytes):
        spend(4 + len(value) * 2)
        return _counted("[" + " ".join([_format(item) for item in value]) + "]")
    if isinstance(value, Mapping):
        spend(len(value) * 6)
        pairs = [f"{_format(key)}:{_format(value[key])}" for key in sorted_keys(value)]
        return _counted("map[" + " ".join(pairs) + "]")
    return str(value)


def _counted(text: str) -> str:
    spend(len(text) // (CHARACTERS_PER_STEP * 8))
    return text


# Strings this short are paid for by the list or map that holds them.
_SHORT_STRING = 32
_MARKUP = re.compile("[<>&\u2028\u2029]")
_LINE_SEPARATORS = {0x2028: "\\u2028", 0x2029: "\\u2029"}
_MARKUP_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"} | _LINE_SEPARATORS


@metered
def to_json(value: Any, *, indent: str = "", escape_markup: bool = True) -> str:
    """Write as Go's json.Marshal does: compact, keys sorted, markup escaped."""
    text = well_formed(_to_json(value, "\n" if indent else "", indent), "\\ufffd")
    if _MARKUP.search(text):
        allocate(5 * sum(map(text.count, "<>&")))
        return text.translate(_MARKUP_ESCAPES if escape_markup else _LINE_SEPARATORS)
    return text


def _to_json(value: Any, margin: str, indent: str) -> str:
    if isinstance(value, str):
        if len(value) > _SHORT_STRING:
            allocate_text(len(value) * (1 if value.isprintable() else 6), value)
        return encode_basestring(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ExpressionError(f"json: unsupported value: {format_float(value)}")
        return json_float(value)
    inner = margin + indent
    if isinstance(value, LISTS) and type(value) is not NilList:
        spend(4 + len(value))
        brackets, parts = "[]", [_to_json(item, inner, indent) for item in value]
    elif isinstance(value, (dict, Mapping)) and type(value) is not AnyKeyMap:
        spend(4 + len(value))
        colon = ": " if indent else ":"
        brackets = "{}"
        parts = [
            _to_json(str(key), "", "") + colon + _to_json(value[key], inner, indent)
            for key in sorted_keys(value)
        ]
    else:
        return _other_to_json(value, margin, indent)
    if not parts:
        return brackets
    allocate(len(parts) * (len(inner) + _SHORT_STRING))
    return _counted(brackets[0] + inner + f",{inner}".join(parts) + margin + brackets[1])


def _other_to_json(value: Any, margin: str, indent: str) -> str:
    if is_nil(value):
        return "null"
    if isinstance(value, int):
        return _format(value)
    if isinstance(value, bytes):
        return _to_json(to_base64(value), margin, indent)
    if isinstance(value, GoObject):
        return _to_json(value.json_value(), margin, indent)
    raise ExpressionError(f"json: unsupported type: {type_name(value)}")


def _read_number(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ExpressionError(f"json: cannot unmarshal number {text} into Go value of type float64")
    return number


def _refuse_constant(text: str) -> NoReturn:
    raise ExpressionError(f"invalid character '{text[0]}' looking for beginning of value")


_DECODER = json.JSONDecoder(
    parse_int=_read_number, parse_float=_read_number, parse_constant=_refuse_constant
)
_JSON_CONTEXTS = {
    "Expecting value": "looking for beginning of value",
    "Expecting property name": "looking for beginning of object key string",
    "Expecting ':'": "after object key",
    "Expecting ','": "after a value",
    "Extra data": "after top-level value",
    "Illegal trailing comma": "before a closing bracket",
}


@metered
def from_json(text: str) -> Any:
    """Read as Go's json.Unmarshal does: every number becomes a float."""
    allocate(len(text))
    items = text.count(",") + text.count("[") + text.count("{")
    allocate_items(items)
    spend(items)
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise ExpressionError("unexpected end of JSON input") from None
        contexts = (words for start, words in _JSON_CONTEXTS.items() if error.msg.startswith(start))
        context = next(contexts, "in string literal")
        raise ExpressionError(f"invalid character {text[error.pos]!r} {context}") from None
