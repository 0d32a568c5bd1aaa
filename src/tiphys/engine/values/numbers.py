"""Reads the numbers and durations that a spec may give as text, once their tags are resolved."""

from tiphys.engine.errors import SpecError
from tiphys.expressions.durations import parse_seconds_or_duration
from tiphys.expressions.errors import ExpressionError


def integer(value: int | str, field: str) -> int:
    if isinstance(value, int):
        return value
    digits = value[1:] if value[:1] in ("+", "-") else value
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise SpecError(f"{field} must be a whole number, not '{value}'")
    return int(value)


def seconds(text: str, field: str) -> float:
    try:
        return parse_seconds_or_duration(text)
    except ExpressionError:
        raise SpecError(f"{field} must be a duration such as 30s or 2h, not '{text}'") from None
