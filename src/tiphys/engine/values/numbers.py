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


def in_words(duration: float) -> str:
    """Its two largest units, such as "1 minute 30 seconds"."""
    rest = int(duration)
    words: list[str] = []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, rest = divmod(rest, size)
        if amount or words or size == 1:
            words.append(f"{amount} {unit}{'' if amount == 1 else 's'}")
    return " ".join(words[:2])
