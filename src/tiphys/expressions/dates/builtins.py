"""expr's built-ins for dates."""

from typing import Any

from tiphys.expressions.dates.layouts import RFC3339
from tiphys.expressions.dates.moments import Duration, Time, current_time
from tiphys.expressions.dates.parsing import parse_any, parse_time
from tiphys.expressions.dates.zones import LOCAL, UTC, Zone, load_zone
from tiphys.expressions.durations import parse_nanoseconds
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.language.operators import as_string

_LAYOUTS = (
    "2006-01-02",
    "15:04:05",
    "2006-01-02 15:04:05",
    RFC3339,
    "02 Jan 06 15:04 MST",
    "Monday, 02-Jan-06 15:04:05 MST",
    "Mon, 02 Jan 2006 15:04:05 MST",
)

timezone = load_zone


def now(zone: Zone = LOCAL) -> Time:
    return current_time().in_zone(zone)


def duration(text: str) -> Duration:
    return Duration(parse_nanoseconds(text))


def date(*arguments: Any) -> Time:
    """Take the text, then perhaps a layout and a zone's name. A zone itself may come first."""
    zone = UTC
    if isinstance(arguments[0], Zone) and arguments[1:]:
        zone, arguments = arguments[0], arguments[1:]
    text, *options = map(as_string, arguments)
    if len(options) > 2:
        raise ExpressionError("too many arguments to call date")
    if options:
        return parse_time(options[0], text, load_zone(options[1]) if options[1:] else zone)
    if moment := parse_any(_LAYOUTS, text, zone):
        return moment
    raise ExpressionError(f"invalid date {text}")
