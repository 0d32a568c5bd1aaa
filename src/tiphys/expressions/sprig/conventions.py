"""What Sprig's families share: loose conversions, and the `must` twins."""

import re
from collections.abc import Callable, Mapping, Sized
from typing import Any

from tiphys.expressions import numbers
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.limits import LimitError
from tiphys.expressions.text import from_bytes
from tiphys.expressions.values import GoObject, format_value

_WITH_FRACTION = re.compile(r"([+-]?[0-9]*)\.[0-9]*")
_GO_INTEGER = re.compile(r"[+-]?[0-9][0-9a-fA-FxXoO_]{0,99}")
_OCTAL = re.compile(r"[+-]?0[0-9_]+")


def with_must_twins(functions: Mapping[str, Function]) -> dict[str, Function]:
    """Add mustX for each X. They differ only in how they fail, which expr does not show."""
    twins = {f"must{name[0].upper()}{name[1:]}": function for name, function in functions.items()}
    return {**functions, **twins}


def forgiving(function: Callable[..., Any], fallback: Callable[[str], Any]) -> Callable[..., Any]:
    """Turn a failure into a value made from its message, as many of Sprig's functions do."""

    def run(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except LimitError:
            raise
        except ExpressionError as error:
            return fallback(str(error))

    return run


def to_text(value: Any) -> str:
    return from_bytes(value) if isinstance(value, bytes) else format_value(value)


def to_texts(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple | bytes) else [value]
    return [to_text(item) for item in items if item is not None]


def to_integer(value: Any) -> int:
    """Convert as spf13/cast does: "010" is octal, and what is not a number is 0."""
    if isinstance(value, float):
        return numbers.truncate(value)
    if not isinstance(value, str):
        return int(value) if hasattr(value, "__int__") else 0
    text = match[1] if (match := _WITH_FRACTION.fullmatch(value)) else value
    try:
        number = int(text, 8 if _OCTAL.fullmatch(text) else 0) if _GO_INTEGER.fullmatch(text) else 0
    except ValueError:
        return 0
    return number if number == numbers.wrap(number) else 0


def to_number(value: Any) -> float:
    if isinstance(value, str):
        return number if (number := numbers.parse_float(value)) is not None else 0.0
    return value if isinstance(value, float) else float(to_integer(value))


def is_empty(value: Any) -> bool:
    if isinstance(value, GoObject):
        return hasattr(value, "__int__") and not int(value)
    return not len(value) if isinstance(value, Sized) else not value
