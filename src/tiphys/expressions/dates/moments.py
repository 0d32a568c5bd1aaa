"""time.Time and time.Duration, with the methods that expressions call on them."""

from datetime import datetime, timedelta
from typing import Any

from tiphys.expressions import numbers
from tiphys.expressions.dates.layouts import MONTHS, WEEKDAYS, WallTime, format_layout
from tiphys.expressions.dates.zones import (
    DAY_SECONDS,
    LOCAL,
    UTC,
    Zone,
    civil_from_days,
    days_from_civil,
)
from tiphys.expressions.durations import (
    HOUR,
    MICROSECOND,
    MILLISECOND,
    MINUTE,
    SECOND,
    format_nanoseconds,
)
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.host import current_nanoseconds
from tiphys.expressions.limits import spend
from tiphys.expressions.values import NUMBERS, GoObject

_ZERO_NANOSECONDS = days_from_civil(1, 1, 1) * DAY_SECONDS * SECOND


class _NamedInteger(GoObject):
    """A Go type that is an integer underneath, and so is a number in JSON."""

    def __init__(self, number: int) -> None:
        self._number = number

    def __int__(self) -> int:
        return self._number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._number == other._number

    def __hash__(self) -> int:
        return hash(self._number)

    def json_value(self) -> int:
        return self._number

    def member(self, name: str) -> Any:
        return Function("", self.__str__) if name == "String" else None


class Month(_NamedInteger):
    go_type = "time.Month"

    def __str__(self) -> str:
        return MONTHS[self._number - 1]


class Weekday(_NamedInteger):
    go_type = "time.Weekday"

    def __str__(self) -> str:
        return WEEKDAYS[self._number]


class Duration(_NamedInteger):
    go_type = "time.Duration"

    @property
    def nanoseconds(self) -> int:
        return self._number

    def __str__(self) -> str:
        return format_nanoseconds(self._number)

    def member(self, name: str) -> Any:
        return DURATION_METHODS[name].bound_to(self) if name in DURATION_METHODS else None

    def in_units(self, unit: int) -> float:
        whole = numbers.quotient(self._number, unit)
        return whole + (self._number - whole * unit) / unit

    def truncated(self, step: "Duration | int") -> "Duration":
        size = max(int(step), 1)
        return Duration(numbers.quotient(self._number, size) * size)

    def rounded(self, step: "Duration | int") -> "Duration":
        size = max(int(step), 1)
        magnitude = (abs(self._number) + size // 2) // size * size
        return _saturated(magnitude if self._number >= 0 else -magnitude)


def _saturated(nanoseconds: int) -> Duration:
    return Duration(min(max(nanoseconds, numbers.MIN_INT), numbers.MAX_INT))


class Time(GoObject):
    go_type = "time.Time"

    def __init__(self, nanoseconds: int = _ZERO_NANOSECONDS, zone: Zone = UTC) -> None:
        self.nanoseconds = nanoseconds
        self.zone = zone

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Time) and self.nanoseconds == other.nanoseconds

    def __hash__(self) -> int:
        return hash(self.nanoseconds)

    def __str__(self) -> str:
        return self.format("2006-01-02 15:04:05.999999999 -0700 MST")

    def json_value(self) -> str:
        if not 0 <= self.wall.year <= 9999:
            raise ExpressionError("Time.MarshalJSON: year outside of range [0,9999]")
        return self.format("2006-01-02T15:04:05.999999999Z07:00")

    def member(self, name: str) -> Any:
        return TIME_METHODS[name].bound_to(self) if name in TIME_METHODS else None

    @property
    def unix(self) -> int:
        return self.nanoseconds // SECOND

    @property
    def wall(self) -> WallTime:
        spend(20)
        abbreviation, offset, _ = self.zone.at(self.unix)
        days, seconds = divmod(self.unix + offset, DAY_SECONDS)
        clock = (seconds // 3600, seconds // 60 % 60, seconds % 60)
        return WallTime(
            *civil_from_days(days), *clock, self.nanoseconds % SECOND, abbreviation, offset
        )

    def format(self, layout: str) -> str:
        return format_layout(layout, self.wall)

    def in_zone(self, zone: Zone) -> "Time":
        return Time(self.nanoseconds, zone)

    def plus(self, duration: Duration | int) -> "Time":
        return Time(self.nanoseconds + int(duration), self.zone)

    def since(self, earlier: "Time") -> Duration:
        return _saturated(self.nanoseconds - earlier.nanoseconds)

    def plus_date(self, years: int, months: int, days: int) -> "Time":
        wall = self.wall
        day = days_from_civil(wall.year + years, wall.day.month + months, wall.day.day + days)
        seconds = day * DAY_SECONDS + wall.hour * 3600 + wall.minute * 60 + wall.second
        return Time(self.zone.unix_of(seconds) * SECOND + wall.nanosecond, self.zone)

    def truncated(self, step: Duration | int) -> "Time":
        return self.plus(-((self.nanoseconds - _ZERO_NANOSECONDS) % max(int(step), 1)))

    def rounded(self, step: Duration | int) -> "Time":
        return self.plus(max(int(step), 1) // 2).truncated(step)


def current_time() -> Time:
    return Time(current_nanoseconds(), LOCAL)


def from_datetime(moment: datetime) -> Time:
    """Convert a caller's time. One without a zone is taken as UTC."""
    offset = moment.utcoffset() or timedelta()
    elapsed = moment.replace(tzinfo=None) - datetime(1970, 1, 1) - offset
    zone = Zone("", int(offset.total_seconds())) if offset else UTC
    return Time(elapsed // timedelta(microseconds=1) * MICROSECOND, zone)


def calculate(left: Any, symbol: str, right: Any) -> Any:
    """Apply +, - or * to times and durations. Return None where Go has no such operation."""
    match left, symbol, right:
        case (Time() as moment, "+", Duration() as span) | (
            Duration() as span,
            "+",
            Time() as moment,
        ):
            return moment.plus(span)
        case Time(), "-", Duration():
            return left.plus(-int(right))
        case Time(), "-", Time():
            return left.since(right)
        case Duration(), "+" | "-", Duration():
            return Duration(numbers.wrap(int(left) + int(right) * (1 if symbol == "+" else -1)))
    if symbol != "*" or not {type(left), type(right)} <= {Duration, *NUMBERS}:
        return None
    if float in (type(left), type(right)):
        return int(left) * right if isinstance(left, Duration) else left * int(right)
    return Duration(numbers.wrap(int(left) * int(right)))


DURATION_METHODS = {
    "String": Function("", str),
    "Hours": Function("", lambda span: span.in_units(HOUR)),
    "Minutes": Function("", lambda span: span.in_units(MINUTE)),
    "Seconds": Function("", lambda span: span.in_units(SECOND)),
    "Milliseconds": Function("", lambda span: numbers.quotient(int(span), MILLISECOND)),
    "Microseconds": Function("", lambda span: numbers.quotient(int(span), MICROSECOND)),
    "Nanoseconds": Function("", int),
    "Abs": Function("", lambda span: _saturated(abs(int(span)))),
    "Round": Function("duration", Duration.rounded),
    "Truncate": Function("duration", Duration.truncated),
}
TIME_METHODS = {
    "String": Function("", str),
    "Format": Function("string", Time.format),
    "Year": Function("", lambda t: t.wall.year),
    "Month": Function("", lambda t: Month(t.wall.day.month)),
    "Day": Function("", lambda t: t.wall.day.day),
    "Hour": Function("", lambda t: t.wall.hour),
    "Minute": Function("", lambda t: t.wall.minute),
    "Second": Function("", lambda t: t.wall.second),
    "Nanosecond": Function("", lambda t: t.wall.nanosecond),
    "Weekday": Function("", lambda t: Weekday(t.wall.weekday)),
    "YearDay": Function("", lambda t: t.wall.year_day),
    # Of two results, expr gives the first.
    "ISOWeek": Function("", lambda t: t.plus_date(0, 0, 4 - t.wall.day.isoweekday()).wall.year),
    "Zone": Function("", lambda t: t.wall.zone),
    "Unix": Function("", lambda t: numbers.wrap(t.unix)),
    "UnixMilli": Function("", lambda t: numbers.wrap(t.nanoseconds // MILLISECOND)),
    "UnixMicro": Function("", lambda t: numbers.wrap(t.nanoseconds // MICROSECOND)),
    "UnixNano": Function("", lambda t: numbers.wrap(t.nanoseconds)),
    "UTC": Function("", lambda t: t.in_zone(UTC)),
    "Local": Function("", lambda t: t.in_zone(LOCAL)),
    "In": Function("zone", Time.in_zone),
    "Location": Function("", lambda t: t.zone),
    "IsDST": Function("", lambda t: t.zone.at(t.unix)[2]),
    "IsZero": Function("", lambda t: t.nanoseconds == _ZERO_NANOSECONDS),
    "Add": Function("duration", Time.plus),
    "AddDate": Function("int int int", Time.plus_date),
    "Sub": Function("time", Time.since),
    "Round": Function("duration", Time.rounded),
    "Truncate": Function("duration", Time.truncated),
    "Before": Function("time", lambda t, other: t.nanoseconds < other.nanoseconds),
    "After": Function("time", lambda t, other: t.nanoseconds > other.nanoseconds),
    "Equal": Function("time", Time.__eq__),
    "Compare": Function("time", lambda t, other: max(-1, min(1, int(t.since(other))))),
}
