"""Sprig's string functions. The string comes last, and lengths are in bytes."""

from collections.abc import Callable
from typing import Any

from tiphys.expressions import text
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.sprig.conventions import to_text, to_texts
from tiphys.expressions.text import byte_length, byte_slice
from tiphys.expressions.values import StringMap, format_value

_NO_SPACES = dict.fromkeys(map(ord, text.SPACES))


def _truncate(count: int, value: str) -> str:
    return byte_slice(value, count, None) if count < 0 else byte_slice(value, None, count)


def _substring(start: int, end: int, value: str) -> str:
    size = byte_length(value)
    if start >= 0 and not 0 <= end <= size:
        end = size
    if not max(start, 0) <= end <= size:
        raise ExpressionError(f"slice bounds out of range [{start}:{end}] with length {size}")
    return byte_slice(value, max(start, 0), end)


def _abbreviate(offset: int, width: int, value: str) -> str:
    size, room = byte_length(value), width - 3
    if width < (7 if offset > 0 else 4) or size <= width:
        return value
    offset = min(offset, size - room)
    if offset <= 4:
        return byte_slice(value, 0, room) + "..."
    return "..." + _abbreviate(0, room, byte_slice(value, offset, None))


def _indent(width: int, value: str) -> str:
    margin = text.repeat(" ", width)
    return margin + text.replace(value, "\n", "\n" + margin)


def _spaced(convert: Callable[[Any], str]) -> Function:
    return Function("any...", lambda *items: " ".join(convert(x) for x in items if x is not None))


def _numbered_parts(separator: str, limit: int, value: str) -> StringMap:
    parts = text.split(value, separator, limit)
    return StringMap((f"_{index}", part) for index, part in enumerate(parts))


FUNCTIONS = {
    "hello": Function("", lambda: "Hello!"),
    "trim": Function("string", text.trim),
    "trimAll": Function("string string", lambda cut, value: text.trim(value, cut)),
    "trimall": Function("string string", lambda cut, value: text.trim(value, cut)),
    "trimPrefix": Function("string string", lambda prefix, value: value.removeprefix(prefix)),
    "trimSuffix": Function("string string", lambda suffix, value: value.removesuffix(suffix)),
    "upper": Function("string", text.upper),
    "lower": Function("string", text.lower),
    "nospace": Function("string", lambda value: value.translate(_NO_SPACES)),
    "trunc": Function("int string", _truncate),
    "substr": Function("int int string", _substring),
    "abbrev": Function("int string", lambda width, value: _abbreviate(0, width, value)),
    "abbrevboth": Function("int int string", _abbreviate),
    "repeat": Function("int string", lambda count, value: text.repeat(value, count)),
    "contains": Function("string string", lambda part, value: part in value),
    "hasPrefix": Function("string string", lambda prefix, value: value.startswith(prefix)),
    "hasSuffix": Function("string string", lambda suffix, value: value.endswith(suffix)),
    "quote": _spaced(lambda item: text.quote(to_text(item))),
    "squote": _spaced(lambda item: f"'{format_value(item)}'"),
    "cat": _spaced(format_value),
    "indent": Function("int string", _indent),
    "nindent": Function("int string", lambda width, value: "\n" + _indent(width, value)),
    "replace": Function("string string string", lambda old, new, s: text.replace(s, old, new)),
    "plural": Function("string string int", lambda one, many, count: one if count == 1 else many),
    "toString": Function("any", to_text),
    "toStrings": Function("any", to_texts),
    "join": Function("string any", lambda glue, items: text.join(to_texts(items), glue)),
    "split": Function("string string", lambda mark, value: _numbered_parts(mark, -1, value)),
    "splitn": Function("string int string", _numbered_parts),
    "splitList": Function("string string", lambda mark, value: text.split(value, mark)),
}
