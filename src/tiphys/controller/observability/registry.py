"""Metric families, and Prometheus's text format for them.

prometheus-client cannot hold these. It adds `_total` to every counter, which Argo's names lack, and
it fixes a family's label names, which a workflow's own metrics vary.
"""

import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TypeAlias

from cachetools import FIFOCache
from msgspec import Struct

PREFIX = "argo_workflows_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# Labels hold names that users choose. Past this many series, the one longest unchanged goes.
MOST_SERIES = 5000

Labels: TypeAlias = tuple[tuple[str, str], ...]


class Modifier(Struct, frozen=True, rename="camel"):
    """An entry of `metricsConfig.modifiers`."""

    disabled: bool = False
    disabled_attributes: list[str] = []
    histogram_buckets: list[float] = []


class Series(Struct):
    value: float = 0  # For a histogram, the sum.
    counts: list[int] = []  # For a histogram: by bucket, and then those above the last.
    since: float | None = None  # The value is the time since then.
    began: float = 0
    changed: float = 0
    owner: str = ""  # For a real-time gauge, the UID of the workflow that set it last.


class Family:
    """The series of one name. Any thread may use it."""

    def __init__(
        self,
        name: str,
        kind: str,
        help: str,
        buckets: Sequence[float] = (),
        clock: Callable[[], float] = time.time,
        unit: str = "",
    ) -> None:
        self.name = name
        self.kind = kind
        self.help = help
        self.unit = unit
        self._buckets = buckets
        self._bounds = _finite_sorted(buckets)
        self._clock = clock
        self._modifier = Modifier()
        self._series = FIFOCache[Labels, Series](MOST_SERIES)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._series)

    def modify(self, modifier: Modifier) -> None:
        with self._lock:
            self._modifier = modifier
            if (
                bounds := _finite_sorted(modifier.histogram_buckets or self._buckets)
            ) != self._bounds:
                self._bounds = bounds
                self._series.clear()

    def add(self, labels: Mapping[str, str], amount: float = 1) -> None:
        with self._lock:
            self._touch(labels).value += amount

    def set(
        self, labels: Mapping[str, str], value: float, since: float | None = None, owner: str = ""
    ) -> None:
        with self._lock:
            series = self._touch(labels)
            series.value, series.since, series.owner = value, since, owner

    def observe(self, labels: Mapping[str, str], value: float) -> None:
        with self._lock:
            series = self._touch(labels)
            series.counts = series.counts or [0] * (len(self._bounds) + 1)
            series.counts[bisect_left(self._bounds, value)] += 1
            series.value += value

    def remove(self, labels: Mapping[str, str], owner: str = "") -> None:
        with self._lock:
            if (series := self._series.get(_key(labels))) is not None and series.owner == owner:
                del self._series[_key(labels)]

    def remove_those_of(self, owners: Container[str]) -> None:
        with self._lock:
            for labels, series in list(self._series.items()):
                if series.owner in owners:
                    del self._series[labels]

    def clear(self, unchanged_since: float = math.inf) -> None:
        """Drop every series, or those that have stood still since a time."""
        with self._lock:
            for labels, series in list(self._series.items()):
                changed = series.changed if series.since is None else self._clock()
                if changed <= unchanged_since:
                    del self._series[labels]

    def lines(self) -> Iterator[str]:
        bounds, merged = self.snapshot()
        if not merged:
            return
        name = PREFIX + self.name
        yield f"# HELP {name} {_escape(self.help)}"
        yield f"# TYPE {name} {self.kind}"
        for labels, series in merged.items():
            if self.kind != "histogram":
                yield _line(name, labels, series.value)
                continue
            for bound, count in zip([*bounds, math.inf], accumulate(series.counts), strict=True):
                yield _line(f"{name}_bucket", (*labels, ("le", _number(bound))), count)
            yield _line(f"{name}_sum", labels, series.value)
            yield _line(f"{name}_count", labels, sum(series.counts))

    def snapshot(self) -> tuple[list[float], dict[Labels, Series]]:
        """The present values, summed over the labels that are turned off."""
        merged: dict[Labels, Series] = {}
        now = self._clock()
        with self._lock:
            hidden = self._modifier.disabled_attributes
            for labels, series in () if self._modifier.disabled else self._series.items():
                shown = tuple(pair for pair in labels if pair[0] not in hidden)
                total = merged.setdefault(shown, Series(counts=[0] * len(series.counts)))
                since = series.since
                total.value += series.value if since is None else max(now - since, 0.0)
                total.changed = max(total.changed, series.changed)
                total.began = min(total.began or series.began, series.began)
                total.counts = [a + b for a, b in zip(total.counts, series.counts, strict=True)]
            return self._bounds, merged

    def _touch(self, labels: Mapping[str, str]) -> Series:
        key = _key(labels)
        # Setting it again moves it to the end of the queue, which a scrape's reads do not.
        series = self._series[key] = self._series.get(key) or Series()
        series.changed = self._clock()
        series.began = series.began or series.changed
        return series


def _key(labels: Mapping[str, str]) -> Labels:
    return _in_order(tuple(labels.items()))


@lru_cache(maxsize=256)
def _in_order(labels: Labels) -> Labels:
    # To Prometheus an empty label is an absent one, and it refuses a series given twice.
    return tuple(sorted(pair for pair in labels if pair[1]))


def _finite_sorted(bounds: Sequence[float]) -> list[float]:
    return sorted({bound for bound in bounds if math.isfinite(bound)})


def _line(name: str, labels: Labels, value: float) -> str:
    pairs = ",".join(f'{key}="{_quote(text)}"' for key, text in labels)
    return f"{name}{{{pairs}}} {_number(value)}" if pairs else f"{name} {_number(value)}"


def _number(value: float) -> str:
    if math.isfinite(value):
        return repr(value).removesuffix(".0")
    return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n")


def _quote(text: str) -> str:
    return _escape(text).replace('"', '\\"')
