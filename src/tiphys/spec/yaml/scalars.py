"""What a YAML scalar means to Go's reader, which Argo and kubectl use.

It is YAML 1.1 with differences: `y` and `n` are booleans; `0o17`, `089` and `1e3` are numbers;
`22:22`, `2026-01-01` and `=` are text. Go then passes the value through JSON, so `1.0` is `1`.
"""

import base64
import math
import re
from typing import TypeAlias

from tiphys.expressions.numbers import plain_float

Scalar: TypeAlias = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})"
)
_WIDE_INTEGER = re.compile(r"-?[1-9][0-9]{18,4000}")  # Python converts no more than 4,300 digits.
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAG_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_FIRST_EXPONENT_FORM = 1e21  # Go's JSON writes a smaller whole float as an integer.


class Unquoted(str):
    """A scalar without quotes, for a reader that does not let YAML decide what it means."""

    __slots__ = ()


def plain_value(text: str) -> Scalar:
    """The value of a scalar without quotes. Raises ValueError for one that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that JSON can hold")
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return whole_if_possible(number)
    return text


def exact_value(text: str) -> Scalar:
    """As `plain_value`, but a decimal integer of any width keeps its digits, as it does in JSON."""
    return int(text) if _WIDE_INTEGER.fullmatch(text) else plain_value(text)


def tagged_value(text: str, tag: str) -> Scalar:
    """The value of a scalar such as `!!str 12`. Tags that Go does not know leave it as text."""
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TAG_TYPES:
        return text
    value = plain_value(text)
    if type(value) not in _TAG_TYPES[name]:
        raise ValueError(f"'{text}' is not a !!{name}")
    return value


def whole_if_possible(number: float) -> int | float:
    if number.is_integer() and abs(number) < _FIRST_EXPONENT_FORM:
        return int(scalar_text(number))
    return number


def scalar_text(value: Scalar) -> str:
    """A number or boolean as Argo spells it in a parameter: never with an exponent."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return plain_float(value)
    return "null" if value is None else str(value)
