"""Cron schedules, with the syntax and the clock changes of robfig/cron, which Argo uses.

A schedule fires at each instant whose local time matches it. So a time that spring removes is
skipped, and one that autumn repeats fires twice.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct

from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import CronWorkflow

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# The 29th of February can be eight years away. Anything rarer never comes.
_HORIZON = 9 * 366 * _DAY
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class InvalidSchedule(ValueError):
    """The message is for the user."""


class _Field(Struct, frozen=True):
    title: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


class Calendar(Struct, frozen=True):
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool  # Both day fields are restricted, so that matching one is enough.
    zone: tzinfo | None  # None is the machine's own.

    def next_after(self, time: float) -> int | None:
        instant = (int(time) // _MINUTE + 1) * _MINUTE
        while instant < time + _HORIZON:
            local = datetime.fromtimestamp(instant, self.zone)
            to_next_hour = _HOUR - local.minute * _MINUTE
            if not self._has_day(local):
                # Stop short of midnight, which a clock change may bring nearer.
                instant += to_next_hour + max(0, 21 - local.hour) * _HOUR
            elif local.hour not in self.hours:
                instant += to_next_hour
            elif local.minute not in self.minutes:
                instant += _MINUTE
            else:
                return instant
        return None

    def _has_day(self, local: datetime) -> bool:
        matches = (local.day in self.days, local.isoweekday() % 7 in self.weekdays)
        return local.month in self.months and (any if self.either_day else all)(matches)


class Interval(Struct, frozen=True):
    """`@every`, counted from a fixed origin so that every controller finds the same times."""

    seconds: int
    origin: int

    def next_after(self, time: float) -> int | None:
        passed = int((time - self.origin) // self.seconds)
        return self.origin + (passed + 1) * self.seconds


class Timetable(Struct, frozen=True):
    """Several schedules as one. Times are Unix seconds."""

    schedules: tuple[Calendar | Interval, ...]

    def next_after(self, time: float) -> int | None:
        ticks = (schedule.next_after(time) for schedule in self.schedules)
        return min((tick for tick in ticks if tick is not None), default=None)

    def between(self, after: float, until: float) -> Iterator[int]:
        while (tick := self.next_after(after)) is not None and tick <= until:
            yield tick
            after = tick

    def latest(self, after: float, until: float) -> int | None:
        """The last of `between`, without walking through a long outage."""
        span = 1
        while True:
            start = max(after, until - span)
            tick = max(self.between(start, until), default=None)
            if tick is not None or start == after:
                return tick
            span *= 2


def timetable_of(cron: CronWorkflow) -> Timetable:
    created = cron.metadata.creation_timestamp
    origin = to_seconds(created) if created else 0
    return parse_schedules(cron.spec.schedules, cron.spec.timezone, origin=origin)


def parse_schedules(texts: Sequence[str], timezone: str = "", *, origin: float = 0) -> Timetable:
    return Timetable(tuple(parse_schedule(text, timezone, origin=origin) for text in texts))


def parse_schedule(text: str, timezone: str = "", *, origin: float = 0) -> Calendar | Interval:
    text = text.strip()
    if text.startswith(("TZ=", "CRON_TZ=")):
        if timezone:
            raise InvalidSchedule("the time zone is given both in the schedule and in `timezone`")
        prefix, _, text = text.partition(" ")
        timezone, text = prefix.partition("=")[2] or "UTC", text.strip()
    zone = parse_timezone(timezone)
    if not text:
        raise InvalidSchedule("empty spec string")
    if text.startswith("@every "):
        return _parse_interval(text.removeprefix("@every "), origin)
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise InvalidSchedule(f"unrecognized descriptor: {text}")
    parts = _DESCRIPTORS.get(text, text).split()
    if len(parts) != len(_FIELDS):
        raise InvalidSchedule(f"expected exactly 5 fields, found {len(parts)}: [{' '.join(parts)}]")
    minutes, hours, days, months, weekdays = map(_parse_field, parts, _FIELDS)
    either_day = not (days[1] or weekdays[1])
    return Calendar(minutes[0], hours[0], days[0], months[0], weekdays[0], either_day, zone)


def parse_timezone(name: str) -> tzinfo | None:
    if name in ("", "Local"):
        return None
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, ImportError, TypeError):
        raise InvalidSchedule(f"provided bad location {name}: unknown time zone") from None


def _parse_interval(text: str, origin: float) -> Interval:
    try:
        return Interval(max(1, int(parse_duration(text))), int(origin))
    except ExpressionError as error:
        raise InvalidSchedule(f"failed to parse duration @every {text}: {error}") from None


def _parse_field(text: str, field: _Field) -> tuple[frozenset[int], bool]:
    """The values of a field, and whether it has a plain star."""
    try:
        ranges = [_parse_range(part, field) for part in text.split(",") if part]
    except InvalidSchedule as error:
        raise InvalidSchedule(f"{error} (in the {field.title} field)") from None
    values = frozenset(value for span, _ in ranges for value in span)
    return values, any(is_star for _, is_star in ranges)


def _parse_range(text: str, field: _Field) -> tuple[range, bool]:
    span, *steps = text.split("/")
    low, *highs = span.split("-")
    is_star = low in ("*", "?")
    if len(steps) > 1:
        raise InvalidSchedule(f"too many slashes: {text}")
    if is_star:
        start, end = field.lowest, field.highest
    elif len(highs) > 1:
        raise InvalidSchedule(f"too many hyphens: {text}")
    else:
        start = _parse_value(low, field)
        end = _parse_value(highs[0], field) if highs else field.highest if steps else start
    step = _parse_number(steps[0]) if steps else 1
    if start < field.lowest:
        raise InvalidSchedule(
            f"beginning of range ({start}) below minimum ({field.lowest}): {text}"
        )
    if end > field.highest:
        raise InvalidSchedule(f"end of range ({end}) above maximum ({field.highest}): {text}")
    if start > end:
        raise InvalidSchedule(f"beginning of range ({start}) beyond end of range ({end}): {text}")
    if step <= 0:
        raise InvalidSchedule(f"step of range should be a positive number: {text}")
    return range(start, end + 1, step), is_star and step == 1


def _parse_value(text: str, field: _Field) -> int:
    if text.lower() in field.names:
        return field.lowest + field.names.index(text.lower())
    return _parse_number(text)


def _parse_number(text: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise InvalidSchedule(f"failed to parse int from '{text}'")
    return int(text)
