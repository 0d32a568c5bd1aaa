"""Time zones, and the calendar for years that `datetime` cannot hold."""

import re
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.values import GoObject

DAY_SECONDS = 86_400
_EPOCH_ORDINAL = 719_163
# The calendar repeats every 400 years, weekdays included.
_CYCLE_DAYS = 146_097
_ZONE_NAME = re.compile(r"[\w+-]{1,64}(?:/[\w+-]{1,64}){0,3}", re.ASCII)


def days_from_civil(year: int, month: int, day: int) -> int:
    """Count days from 1970. A month or day out of range carries over, as in Go."""
    years, month = divmod(month - 1, 12)
    cycles, year = divmod(year + years - 1, 400)
    first = date(year + 1, month + 1, 1).toordinal()
    return cycles * _CYCLE_DAYS + first + day - 1 - _EPOCH_ORDINAL


def civil_from_days(days: int) -> tuple[int, date]:
    """Return the year, and a date that is right in all but its year."""
    cycles, ordinal = divmod(days + _EPOCH_ORDINAL - 1, _CYCLE_DAYS)
    day = date.fromordinal(ordinal + 1)
    return day.year + cycles * 400, day


class Zone(GoObject):
    """A named zone with rules, or a fixed offset."""

    go_type = "*time.Location"

    def __init__(self, name: str, offset: int = 0, rules: tzinfo | None = None) -> None:
        self.name = name
        self._offset = offset
        self._rules = rules

    def __str__(self) -> str:
        return self.name

    def member(self, name: str) -> Any:
        return Function("", self.__str__) if name == "String" else None

    def at(self, unix: int) -> tuple[str, int, bool]:
        """Return the abbreviation, the offset in seconds and whether it is summer time."""
        if not self._rules:
            return self.name, self._offset, False
        moment = datetime.fromtimestamp(min(max(unix, -(10**10)), 10**11), self._rules)
        offset = (moment.utcoffset() or timedelta()) // timedelta(seconds=1)
        return moment.tzname() or "", offset, bool(moment.dst())

    def unix_of(self, wall_seconds: int) -> int:
        """Resolve a wall-clock time, choosing as Go does where the clocks change."""
        guess = wall_seconds - self.at(wall_seconds)[1]
        return wall_seconds - self.at(guess)[1]


UTC = Zone("UTC")
# Argo's controller runs in UTC. So do expressions here, whatever the machine's zone.
LOCAL = UTC


@lru_cache(maxsize=64)
def load_zone(name: str) -> Zone:
    if name in ("", "UTC", "Local"):
        return UTC
    from zoneinfo import ZoneInfo

    try:
        if _ZONE_NAME.fullmatch(name):
            return Zone(name, rules=ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        pass
    raise ExpressionError(f"unknown time zone {name}")
