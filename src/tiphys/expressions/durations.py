"""Go's durations, such as "1h30m"."""

import re

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import spend
from tiphys.expressions.numbers import MAX_INT, parse_int
from tiphys.expressions.text import quote

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_UNITS = {
    "ns": 1,
    "us": MICROSECOND,
    "\u00b5s": MICROSECOND,
    "\u03bcs": MICROSECOND,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_PART = re.compile(r"([0-9]*)(?:\.([0-9]*))?([^0-9.]*)")


def parse_nanoseconds(text: str) -> int:
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0
    spend(len(body) * 2)
    total = position = 0
    while not position or position < len(body):
        match = _PART.match(body, position)
        assert match  # Every part of the pattern is optional.
        whole, fraction, unit = match.groups("")
        if not (whole or fraction) or len(whole.lstrip("0")) > 19:
            raise ExpressionError(f"time: invalid duration {quote(text)}")
        if not unit:
            raise ExpressionError(f"time: missing unit in duration {quote(text)}")
        if unit not in _UNITS:
            raise ExpressionError(f"time: unknown unit {quote(unit)} in duration {quote(text)}")
        fraction = fraction[:18]
        total += int(whole.lstrip("0") or 0) * _UNITS[unit]
        total += int(fraction or 0) * _UNITS[unit] // 10 ** len(fraction)
        position = match.end()
    if total > MAX_INT + text.startswith("-"):
        raise ExpressionError(f"time: invalid duration {quote(text)}")
    return -total if text.startswith("-") else total


def parse_duration(text: str) -> float:
    """Return the seconds in a duration. A unit is required."""
    return parse_nanoseconds(text) / SECOND


def parse_seconds_or_duration(text: str) -> float:
    """Read the form that Argo's fields take: whole seconds, or a duration."""
    if (seconds := parse_int(text)) is not None:
        return float(seconds)
    try:
        return parse_duration(text)
    except ExpressionError as error:
        raise ExpressionError(f"unable to parse {text} as a duration: {error}") from None


def _in_units(nanoseconds: int, unit: int) -> str:
    whole, fraction = divmod(nanoseconds, unit)
    return f"{whole}.{fraction:0{len(str(unit)) - 1}d}".rstrip("0").rstrip(".")


def format_nanoseconds(nanoseconds: int) -> str:
    if nanoseconds < 0:
        return "-" + format_nanoseconds(-nanoseconds)
    if 0 < nanoseconds < SECOND:
        unit = next(name for name in ("ms", "\u00b5s", "ns") if nanoseconds >= _UNITS[name])
        return _in_units(nanoseconds, _UNITS[unit]) + unit
    hours, rest = divmod(nanoseconds, HOUR)
    minutes, rest = divmod(rest, MINUTE)
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{larger}{_in_units(rest, SECOND)}s"


def format_duration(seconds: float) -> str:
    """Print as Go does: 90 gives "1m30s"."""
    return format_nanoseconds(round(seconds * SECOND))


def in_words(seconds: float, parts: int = 2) -> str:
    """Its largest units, such as "1 minute 30 seconds"."""
    rest = int(seconds)
    words: list[str] = []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, rest = divmod(rest, size)
        if amount or words or size == 1:
            words.append(f"{amount} {unit}{'' if amount == 1 else 's'}")
    return " ".join(words[:parts])
