"""From the columns of many runs to the rows of a grid: their order, trends and failures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low

from msgspec import Struct

from tiphys.server.history.folding import Cell, Column, Layout

_TREND_POINTS = 24
_MOST_FAILING = 5


class Row(Struct, rename="camel"):
    step: str
    label: str  # Its path below the step that holds it.
    depth: int
    cells: list[Cell | None]
    median: int | None  # Of the runs in which it succeeded.
    trend: list[int]  # The medians of equal shares of those, oldest first.
    failures: int


class Failing(Struct, rename="camel"):
    step: str
    runs: int  # Those that have the step.
    failures: int
    retried: int  # The runs in which it failed and was tried again.


class Grid:
    """The columns are newest first."""

    def __init__(self, columns: Iterable[Column | None]) -> None:
        self._columns = [column for column in columns if column]
        self._layouts = Counter(column.layout for column in self._columns)
        self._failures = Counter(step for column in self._columns for step in column.failed)
        self._retried = Counter(step for column in self._columns for step in column.retried)
        self._places = {step: number for number, step in enumerate(_merged(self._layouts))}
        self.steps = sorted(self._places, key=self._place_in_tree)

    def rows(self, steps: list[str], shown: Sequence[Column | None]) -> list[Row]:
        cells = [column.cells(steps) if column else [None] * len(steps) for column in shown]
        return [self._row(step, [each[at] for each in cells]) for at, step in enumerate(steps)]

    def failing(self) -> tuple[list[Failing], int]:
        """The steps that fail most, and how many fail at all."""
        failures, retried = self._failures, self._retried
        steps = sorted(failures | retried, key=lambda s: (-failures[s], -retried[s], s))
        worst = [
            Failing(step, self._runs_with(step), failures[step], retried[step])
            for step in steps[:_MOST_FAILING]
        ]
        return worst, len(steps)

    def _runs_with(self, step: str) -> int:
        return sum(runs for layout, runs in self._layouts.items() if step in layout.position)

    def _row(self, step: str, cells: list[Cell | None]) -> Row:
        found = (column.seconds_to_succeed(step) for column in reversed(self._columns))
        times = [seconds for seconds in found if seconds is not None]
        count, points = len(times), min(len(times), _TREND_POINTS)
        trend = [
            median_low(times[number * count // points : (number + 1) * count // points])
            for number in range(points)
        ]
        holders = self._holders(step)
        label = step[len(holders[-1]) + 1 :] if holders else step
        median = median_low(times) if times else None
        return Row(step, label, len(holders), cells, median, trend, self._failures[step])

    def _holders(self, step: str) -> list[str]:
        starts = (step[:at] for at, letter in enumerate(step) if letter == ".")
        return [start for start in starts if start in self._places] if "." in step else []

    def _place_in_tree(self, step: str) -> list[int]:
        return [self._places[each] for each in (*self._holders(step), step)]


def _merged(layouts: Iterable[Layout]) -> list[str]:
    """The first layout, with each step that only others have behind the one that it followed."""
    following: dict[str | None, str | None] = {None: None}
    for layout in layouts:
        before = None
        for step in layout.steps:
            if step not in following:
                following[step], following[before] = following[before], step
            before = step
    steps: list[str] = []
    while (following_step := following[steps[-1] if steps else None]) is not None:
        steps.append(following_step)
    return steps
