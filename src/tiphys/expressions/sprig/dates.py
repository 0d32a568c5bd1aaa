"""Sprig's date functions."""

from collections.abc import Mapping
from typing import Any

from tiphys.expressions.dates.moments import Duration, Time, current_time
from tiphys.expressions.dates.parsing import parse_any, parse_time
from tiphys.expressions.dates.zones import LOCAL, UTC, load_zone
from tiphys.expressions.durations import HOUR, MINUTE, SECOND, parse_nanoseconds
from tiphys.expressions.functions import Function
from tiphys.expressions.numbers import parse_int, wrap
from tiphys.expressions.sprig.conventions import forgiving

_TIMESTAMPS = (
    "2006-01-02T15:04:05Z07:00",
    "2006-01-02T15:04:05",
    "2006-01-02 15:04:05",
    "2006-01-02",
)
_DAY = 24 * HOUR
_ROUGH_UNITS = {"y": 365 * _DAY, "mo": 30 * _DAY, "d": _DAY, "h": HOUR, "m": MINUTE, "s": SECOND}

_zone_or_utc = forgiving(load_zone, lambda message: UTC)
_nanoseconds_or_zero = forgiving(parse_nanoseconds, lambda message: 0)


def _moment(value: Any) -> Time:
    """Take a time, Unix seconds or a timestamp's text. Anything else is the present.

    In Sprig the text is the present too, so a backfill that formats `workflow.scheduledTime` works
    on the wrong day. So are seconds that came from JSON, and are therefore a float.
    """
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return Time(int(value) * SECOND, LOCAL)
    if isinstance(value, Mapping):
        # `workflow.creationTimestamp` reaches an expression as the map of its formats.
        value = value.get("RFC3339")
    if isinstance(value, str):
        value = parse_any(_TIMESTAMPS, value.strip())
    return value if isinstance(value, Time) else current_time()


def _format(layout: str, value: Any, zone: str = "Local") -> str:
    return _moment(value).in_zone(_zone_or_utc(zone)).format(layout)


def _parse(layout: str, text: str) -> Time:
    return parse_time(layout, text, LOCAL)


def _duration(seconds: Any) -> str:
    seconds = parse_int(seconds) if isinstance(seconds, str) else seconds
    return str(Duration(wrap(seconds * SECOND) if type(seconds) is int else 0))


def _round_duration(value: Any) -> str:
    if isinstance(value, str):
        value = _nanoseconds_or_zero(value)
    elif isinstance(value, Time):
        value = current_time().since(value)
    span = abs(int(value)) if type(value) in (int, Duration) else 0
    return next(
        (f"{span // size}{unit}" for unit, size in _ROUGH_UNITS.items() if span > size), "0s"
    )


_IN_ZONE = Function("string any string", _format)
_MODIFY = Function("string time", lambda span, moment: moment.plus(_nanoseconds_or_zero(span)))
_MUST_MODIFY = Function("string time", lambda span, moment: moment.plus(parse_nanoseconds(span)))

FUNCTIONS = {
    "now": Function("", current_time),
    "ago": Function("any", lambda then: str(current_time().since(_moment(then)).rounded(SECOND))),
    "date": Function("string any", _format),
    "dateInZone": _IN_ZONE,
    "date_in_zone": _IN_ZONE,
    "dateModify": _MODIFY,
    "date_modify": _MODIFY,
    "mustDateModify": _MUST_MODIFY,
    "must_date_modify": _MUST_MODIFY,
    "htmlDate": Function("any", lambda value: _format("2006-01-02", value)),
    "htmlDateInZone": Function(
        "any string", lambda value, zone: _format("2006-01-02", value, zone)
    ),
    "duration": Function("any", _duration),
    "durationRound": Function("any", _round_duration),
    "toDate": Function("string string", forgiving(_parse, lambda message: Time())),
    "mustToDate": Function("string string", _parse),
    "unixEpoch": Function("time", lambda moment: str(moment.unix)),
}
