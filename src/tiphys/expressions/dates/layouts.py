"""Go's layouts, which spell a format by example: "2006-01-02 15:04:05"."""

import re
from datetime import date
from typing import NamedTuple

from tiphys.expressions.limits import spend

RFC3339 = "2006-01-02T15:04:05Z07:00"
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")

_ELEMENT = re.compile(
    r"(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|002|0[1-6]|15|2006|__2|_2(?!006)|[1-5]|PM|pm"
    r"|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?![0-9]))"
)


class WallTime(NamedTuple):
    """A moment as a clock in some zone shows it. Only `year` has the year."""

    year: int
    day: date
    hour: int
    minute: int
    second: int
    nanosecond: int
    zone: str
    offset: int

    @property
    def weekday(self) -> int:
        return self.day.isoweekday() % 7

    @property
    def year_day(self) -> int:
        return self.day.timetuple().tm_yday


def split_layout(layout: str) -> list[str]:
    """Return literal text and elements in turn, beginning and ending with text."""
    spend(20 + len(layout) * 2)
    return _ELEMENT.split(layout)


def format_layout(layout: str, wall: WallTime) -> str:
    parts = split_layout(layout)
    parts[1::2] = [_format_element(element, wall) for element in parts[1::2]]
    return "".join(parts)


def _format_element(element: str, wall: WallTime) -> str:
    match element:
        case "2006":
            return f"{wall.year:05d}" if wall.year < 0 else f"{wall.year:04d}"
        case "January" | "Jan":
            return MONTHS[wall.day.month - 1][: 3 if element == "Jan" else None]
        case "Monday" | "Mon":
            return WEEKDAYS[wall.weekday][: 3 if element == "Mon" else None]
        case "PM" | "pm":
            return element if wall.hour >= 12 else {"PM": "AM", "pm": "am"}[element]
        case "MST":
            return wall.zone or _format_offset("-0700", wall.offset)
        case "15":
            return f"{wall.hour:02d}"
        case "002" | "__2":
            return str(wall.year_day).rjust(3, "0" if element == "002" else " ")
    if element[0] in "-Z":
        return _format_offset(element, wall.offset)
    if element[0] in ".,":
        fraction = element[0] + f"{wall.nanosecond:09d}"[: len(element) - 1]
        return fraction if element[1] == "0" else fraction.rstrip("0").rstrip(".,")
    fields = (wall.day.month, wall.day.day, wall.hour % 12 or 12, wall.minute, wall.second)
    number = (*fields, max(wall.year, 0) % 100)[int(element[-1]) - 1]
    return str(number).rjust(len(element), "0" if element[0] == "0" else " ")


def _format_offset(element: str, offset: int) -> str:
    if element[0] == "Z" and not offset:
        return "Z"
    minutes, seconds = divmod(abs(offset), 60)
    parts = [f"{part:02d}" for part in (*divmod(minutes, 60), seconds)]
    count = len(element.replace(":", "")) // 2
    return ("-" if offset < 0 else "+") + (":" if ":" in element else "").join(parts[:count])
