"""Settings that a template and a whole workflow share: retries, locks, caching and metrics."""

from msgspec import field

from tiphys.spec.types.base import (
    Empty,
    Frozen,
    IntOrString,
    KeySelector,
    NameReference,
    written_list,
)


class Backoff(Frozen, frozen=True):
    duration: str = ""
    factor: IntOrString | None = None
    cap: str = ""
    max_duration: str = ""


class RetryAffinity(Frozen, frozen=True):
    node_anti_affinity: Empty | None = None


class RetryStrategy(Frozen, frozen=True):
    limit: IntOrString | None = None
    retry_policy: str = ""
    expression: str = ""
    backoff: Backoff | None = None
    affinity: RetryAffinity | None = None


class Mutex(Frozen, frozen=True):
    name: str = ""
    namespace: str = ""
    database: bool = False


class SemaphoreDatabaseRef(Frozen, frozen=True):
    key: str = ""


class Semaphore(Frozen, frozen=True):
    config_map_key_ref: KeySelector | None = None
    database: SemaphoreDatabaseRef | None = None
    namespace: str = ""


class Synchronization(Frozen, frozen=True):
    """Reading folds the 3.x spellings `mutex` and `semaphore` into these lists."""

    mutexes: list[Mutex] = []
    semaphores: list[Semaphore] = []


class Cache(Frozen, frozen=True):
    config_map: NameReference | None = None


class Memoize(Frozen, frozen=True):
    key: str = field(default_factory=str)
    max_age: str = field(default_factory=str)
    cache: Cache | None = None


class MetricLabel(Frozen, frozen=True):
    key: str = ""
    value: str = field(default_factory=str)


class Counter(Frozen, frozen=True):
    value: str = field(default_factory=str)


class Gauge(Frozen, frozen=True):
    value: str = field(default_factory=str)
    realtime: bool = field(default_factory=bool)
    operation: str = ""


class Histogram(Frozen, frozen=True):
    value: str = field(default_factory=str)
    buckets: list[float] = field(default_factory=written_list)


class Prometheus(Frozen, frozen=True):
    name: str = ""
    help: str = field(default_factory=str)
    labels: list[MetricLabel] = []
    when: str = ""
    counter: Counter | None = None
    gauge: Gauge | None = None
    histogram: Histogram | None = None


class Metrics(Frozen, frozen=True):
    prometheus: list[Prometheus] = field(default_factory=written_list)
