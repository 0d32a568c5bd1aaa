"""Read a time by a Go layout."""

import re
from collections.abc import Iterable

from tiphys.expressions.dates.layouts import MONTHS, WEEKDAYS, split_layout
from tiphys.expressions.dates.moments import Time
from tiphys.expressions.dates.zones import DAY_SECONDS, UTC, Zone, civil_from_days, days_from_civil
from tiphys.expressions.durations import SECOND
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import or_none
from tiphys.expressions.text import quote

_LOOSE, _FIXED = r"\d\d?", r"\d\d"
# For each numeric element: its field, what it matches, and the range allowed.
_NUMBERS = {
    "2006": ("year", r"\d{4}", 0, 9999),
    "06": ("year", _FIXED, 0, 99),
    "1": ("month", _LOOSE, 1, 12),
    "01": ("month", _FIXED, 1, 12),
    "2": ("day", _LOOSE, 0, 99),
    "_2": ("day", " ?" + _LOOSE, 0, 99),
    "02": ("day", _FIXED, 0, 99),
    "__2": ("day-of-year", r" {0,2}\d{1,3}", 1, 366),
    "002": ("day-of-year", r"\d{3}", 1, 366),
    "15": ("hour", _LOOSE, 0, 23),
    "3": ("hour", _LOOSE, 0, 12),
    "03": ("hour", _FIXED, 0, 12),
    "4": ("minute", _LOOSE, 0, 59),
    "04": ("minute", _FIXED, 0, 59),
    "5": ("second", _LOOSE, 0, 59),
    "05": ("second", _FIXED, 0, 59),
}
_FRACTION = r"(?:[.,]\d+)?"
_ABBREVIATION = (
    r"UTC|ChST|MeST|GMT(?:[+-](?:1\d|2[0-3]|0?\d)(?!\d))?|[+-](?:[01]?\d|2[0-3])(?!\d)"
    r"|(?:WITA|[A-Z]{3,4}T|[A-Z]{3})(?![A-Z])"
)


def parse_time(layout: str, text: str, zone: Zone = UTC) -> Time:
    """Read a time, in `zone` unless it names its own."""
    reader = _Reader(layout, text)
    parts = split_layout(layout)
    for index, part in enumerate(parts):
        if index % 2:
            reader.element(part, following=parts[index + 2] if index + 2 < len(parts) else "")
        else:
            reader.literal(part)
    if reader.position < len(text):
        raise reader.failure(f"extra text: {quote(text[reader.position :])}")
    return reader.result(zone)


def parse_any(layouts: Iterable[str], text: str, zone: Zone = UTC) -> Time | None:
    return next(filter(None, (or_none(parse_time, each, text, zone) for each in layouts)), None)


class _Reader:
    def __init__(self, layout: str, text: str) -> None:
        self.layout = layout
        self.text = text
        self.position = 0
        self.fields: dict[str, int] = {}
        self.half_day = self.abbreviation = ""

    def failure(self, reason: str) -> ExpressionError:
        return ExpressionError(f"parsing time {quote(self.text)}: {reason}")

    def mismatch(self, part: str) -> ExpressionError:
        return ExpressionError(
            f"parsing time {quote(self.text)} as {quote(self.layout)}: "
            f"cannot parse {quote(self.text[self.position :])} as {quote(part)}"
        )

    def take(self, pattern: str, part: str) -> str:
        match = re.compile(pattern, re.ASCII).match(self.text, self.position)
        if not match:
            raise self.mismatch(part)
        self.position = match.end()
        return match[0]

    def literal(self, text: str) -> None:
        for piece in re.findall(r" +|[^ ]+", text):
            if piece[0] == " ":
                self.take(r" +|\Z", text)
            elif self.text.startswith(piece, self.position):
                self.position += len(piece)
            else:
                raise self.mismatch(text)

    def element(self, element: str, following: str) -> None:
        if element in _NUMBERS:
            self.number(element)
            # Seconds may bring a fraction that the layout does not mention.
            if element in ("5", "05") and not following.startswith((".", ",")):
                self.fraction(_FRACTION, element)
        elif element[0] in ".,":
            exact = rf"[.,]\d{{{len(element) - 1}}}"
            self.fraction(exact if element[1] == "0" else _FRACTION, element)
        elif element[0] in "-Z":
            self.offset(element)
        elif element in ("PM", "pm"):
            self.half_day = self.take("AM|PM" if element == "PM" else "am|pm", element).upper()
        elif element == "MST":
            self.abbreviation = self.take(_ABBREVIATION, element)
        else:
            is_month, length = element[0] == "J", 3 if len(element) == 3 else None
            names = [name[:length].lower() for name in (MONTHS if is_month else WEEKDAYS)]
            found = self.take("(?i)" + "|".join(names), element).lower()
            if is_month:
                self.fields["month"] = names.index(found) + 1

    def number(self, element: str) -> None:
        field, pattern, lowest, highest = _NUMBERS[element]
        number = int(self.take(pattern, element))
        if not lowest <= number <= highest:
            raise self.failure(f"{field} out of range")
        if element == "06":
            number += 1900 if number >= 69 else 2000
        self.fields[field] = number

    def fraction(self, pattern: str, element: str) -> None:
        if digits := self.take(pattern, element)[1:10]:
            self.fields["nanosecond"] = int(digits.ljust(9, "0"))

    def offset(self, element: str) -> None:
        pattern = "[+-]" + re.sub(r"\d", r"\\d", element[1:])
        found = self.take("Z|" + pattern if element[0] == "Z" else pattern, element)
        hours, minutes, seconds = [*map(int, re.findall(r"\d\d", found)), 0, 0, 0][:3]
        if hours > 24 or minutes > 60 or seconds > 60:
            raise self.failure("time zone offset out of range")
        if found == "Z":
            self.abbreviation = "UTC"
        else:
            sign = -1 if found[0] == "-" else 1
            self.fields["offset"] = sign * (hours * 3600 + minutes * 60 + seconds)

    def days(self) -> int:
        year = self.fields.get("year", 0)
        month, day = self.fields.get("month", 1), self.fields.get("day", 1)
        if "day-of-year" not in self.fields:
            days = days_from_civil(year, month, day)
            if civil_from_days(days)[1].day != day:
                raise self.failure("day out of range")
            return days
        days = days_from_civil(year, 1, self.fields["day-of-year"])
        found_year, found = civil_from_days(days)
        for field, value in (("year", found_year), ("month", found.month), ("day", found.day)):
            if self.fields.get(field, value) != value:
                raise self.failure(f"day-of-year does not match {field}")
        return days

    def result(self, zone: Zone) -> Time:
        hour, minute, second, nanosecond = (
            self.fields.get(field, 0) for field in ("hour", "minute", "second", "nanosecond")
        )
        if self.half_day == "PM" and hour < 12:
            hour += 12
        elif self.half_day == "AM" and hour == 12:
            hour = 0
        unix, zone = self.locate(
            self.days() * DAY_SECONDS + hour * 3600 + minute * 60 + second, zone
        )
        return Time(unix * SECOND + nanosecond, zone)

    def locate(self, wall: int, zone: Zone) -> tuple[int, Zone]:
        name = self.abbreviation
        if name == "UTC":
            return wall, UTC
        if (offset := self.fields.get("offset")) is not None:
            known_name, known_offset, _ = zone.at(wall - offset)
            is_known = offset == known_offset and name in ("", known_name)
            return wall - offset, zone if is_known else Zone(name, offset)
        if not name:
            return zone.unix_of(wall), zone
        for days in (0, 182):  # The name may be that of the other half of the year.
            known_name, offset, _ = zone.at(wall + days * DAY_SECONDS)
            if known_name == name:
                return wall - offset, zone
        return wall, Zone(name, int(name[3:] or 0) * 3600 if name.startswith("GMT") else 0)
