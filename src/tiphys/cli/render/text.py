"""Plain text for people: tables, colours, durations, and users' text made safe for a terminal."""

import os
import time
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import IO, Any

import click

from tiphys.expressions.durations import in_words
from tiphys.spec.problems import printable as printable
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import Timestamp


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def coloured(text: str, colour: str) -> str:
    if colour in ("bold", "dim"):
        return click.style(text, bold=True) if colour == "bold" else click.style(text, dim=True)
    return click.style(text, fg=colour) if colour else text


def table(rows: Iterable[Sequence[str]], gap: int = 3) -> str:
    """Rows in aligned columns, without a final line end."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) + gap for column in zip_longest(*cells, fillvalue="")]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def fields(pairs: Iterable[tuple[str, object]]) -> str:
    """Labelled values, one to a line, as `argo get` lays them out."""
    return "\n".join(printable(f"{label:<20} {value}").rstrip() for label, value in pairs)


def elapsed(start: Timestamp | None, end: Timestamp | None = None) -> float:
    """The seconds between two times, or from the first until now."""
    if not start:
        return 0
    return max(0, (to_seconds(end) if end else time.time()) - to_seconds(start))


def short_duration(seconds: float) -> str:
    """Such as "3m"."""
    count, unit = in_words(seconds, parts=1).split()
    return count + unit[0]


def moment(timestamp: Timestamp | None) -> str:
    """Such as "Mon Jan 02 15:04:05 +0000 (3 minutes ago)"."""
    if not timestamp:
        return "N/A"
    seconds = to_seconds(timestamp)
    age = time.time() - seconds
    relative = f"{in_words(abs(age), parts=1)} {'ago' if age > 0 else 'from now'}"
    clock = time.strftime("%a %b %d %H:%M:%S %z", time.localtime(seconds))
    return f"{clock} ({'now' if abs(age) < 1 else relative})"
