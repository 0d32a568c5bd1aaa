"""The metrics that workflows declare."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping

from cachetools import FIFOCache

from tiphys.controller.observability.registry import Family, Modifier
from tiphys.ports.listener import MetricSample

MOST_FAMILIES = 1000
MOST_SERIES = 20_000
# Finding a deleted workflow's series takes a pass over all, so it waits for a scrape or this many.
MOST_DELETED = 1000
_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_LABEL = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
_HISTOGRAM_SUFFIXES = ("_bucket", "_sum", "_count")


class CustomMetrics:
    def __init__(self, reserved: Collection[str], clock: Callable[[], float]) -> None:
        self._modifiers: Mapping[str, Modifier] = {}
        self._ttl = 0.0  # Seconds after its last change at which a series goes. 0 for never.
        self._reserved = reserved
        self._clock = clock
        self._families = FIFOCache[str, Family](MOST_FAMILIES)
        # By workflow UID: its real-time gauges that are still counting.
        self._counting: dict[str, dict[tuple[str, frozenset[tuple[str, str]]], Family]] = {}
        self._deleted: set[str] = set()
        self._lock = threading.Lock()  # Scrapes have a thread of their own.

    def configure(self, ttl: float, modifiers: Mapping[str, Modifier]) -> None:
        self._ttl, self._modifiers = ttl, modifiers
        for name, family in self._families.items():
            family.modify(modifiers.get(name, Modifier()))

    def drop_gauges(self) -> None:
        """Another replica gives them from now on."""
        with self._lock:
            for name in [name for name, each in self._families.items() if each.kind == "gauge"]:
                del self._families[name]
        self._counting.clear()

    def emit(self, uid: str, sample: MetricSample) -> str:
        """Record a sample, or say why it cannot be: one bad line would spoil the whole scrape."""
        if problem := self._problem(sample):
            return problem
        family = self._families.get(sample.name)
        if family is None:
            family = Family(sample.name, sample.kind, sample.help, sample.buckets, self._clock)
            family.modify(self._modifiers.get(sample.name, Modifier()))
        with self._lock:
            self._families[sample.name] = family  # Moves it to the end of the queue.
        before = len(family)
        owner = uid if sample.is_real_time else ""
        if sample.kind == "histogram":
            family.observe(sample.labels, sample.value)
        elif sample.kind == "counter" or sample.operation == "Add":
            family.add(sample.labels, sample.value)
        elif sample.operation == "Sub":
            family.add(sample.labels, -sample.value)
        else:
            family.set(sample.labels, sample.value, sample.since, owner)
        key = (sample.name, frozenset(sample.labels.items()))
        if sample.since is not None:
            self._counting.setdefault(uid, {})[key] = family
        else:
            self._counting.get(uid, {}).pop(key, None)
        if len(family) > before:
            with self._lock:
                while sum(map(len, self._families.values())) > MOST_SERIES:
                    self._families.popitem()
        return ""

    def forget(self, uid: str) -> None:
        """The workflow is no longer driven here, so nothing would ever stop its clocks."""
        for (_, labels), family in self._counting.pop(uid, {}).items():
            family.remove(dict(labels), uid)

    def note_deleted(self, uid: str) -> None:
        """As in Argo, its real-time gauges go with it."""
        with self._lock:
            self._deleted.add(uid)
        if len(self._deleted) >= MOST_DELETED:
            self._sweep()

    def _sweep(self) -> None:
        with self._lock:
            deleted, self._deleted = self._deleted, set()
        for family in self._all_families() if deleted else ():
            family.remove_those_of(deleted)

    def families(self) -> Iterator[Family]:
        self._sweep()
        for family in self._all_families():
            if self._ttl:
                family.clear(unchanged_since=self._clock() - self._ttl)
            yield family

    def _all_families(self) -> list[Family]:
        with self._lock:
            return list(self._families.values())

    def _problem(self, sample: MetricSample) -> str:
        if not _NAME.fullmatch(sample.name):
            return "its name is not valid"
        for label in sample.labels:
            if not _LABEL.fullmatch(label) or (label == "le" and sample.kind == "histogram"):
                return f"{label!r} is not a valid label"
        if sample.kind == "counter" and not sample.value >= 0:
            return "a counter cannot go down"
        if sample.name in self._reserved:
            return "the controller has a metric of that name"
        if (known := self._families.get(sample.name)) is not None and known.kind != sample.kind:
            return f"it is already a {known.kind}"
        for suffix in _HISTOGRAM_SUFFIXES:
            if sample.kind == "histogram" and sample.name + suffix in self._families:
                return f"there is already a metric {sample.name + suffix}"
            stem = self._families.get(sample.name.removesuffix(suffix))
            if sample.name.endswith(suffix) and stem is not None and stem.kind == "histogram":
                return f"it is a part of the histogram {stem.name}"
        return ""
