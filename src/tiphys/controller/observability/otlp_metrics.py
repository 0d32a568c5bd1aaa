"""The families that Prometheus scrapes, as OpenTelemetry's SDK exports them."""

import time
from collections.abc import Callable, Iterable

from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from tiphys.base import otlp
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.registry import Family, Labels, Series


def export_metrics(
    metrics: Metrics, service: str, exporter: export.MetricExporter
) -> Callable[[], None]:
    """Send them every `OTEL_METRIC_EXPORT_INTERVAL`, and once more when the result is called."""
    reader = export.PeriodicExportingMetricReader(
        exporter, metric_producers=[Producer(metrics, service)]
    )
    return MeterProvider([reader], otlp.resource(service), shutdown_on_exit=False).shutdown


class Producer(export.MetricProducer):
    def __init__(self, metrics: Metrics, scope: str) -> None:
        self._metrics = metrics
        self._scope = InstrumentationScope(scope)
        self._sent: dict[str, dict[Labels, Series]] = {}
        self._sent_at = 0.0

    def produce(self, timeout_millis: float = 0) -> Iterable[export.ScopeMetrics]:
        is_delta = self._metrics.settings.temporality == "Delta"
        sent, found = {}, []
        snapshots = [(family, *family.snapshot()) for family in self._metrics.families()]
        now = time.time()
        for family, bounds, shown in snapshots:
            sent[family.name] = shown
            if is_delta and family.kind != "gauge":
                shown = self._changes(shown, self._sent.get(family.name, {}))
            if shown:
                found.append(_metric(family, bounds, shown, is_delta, now))
        self._sent, self._sent_at = sent, now
        return [export.ScopeMetrics(self._scope, found, "")]

    def _changes(
        self, present: dict[Labels, Series], sent: dict[Labels, Series]
    ) -> dict[Labels, Series]:
        changes = {}
        for labels, series in present.items():
            before = sent.get(labels)
            if before is None or series.began > before.changed:  # It has begun from nothing since.
                changes[labels] = series
                continue
            # A sum over hidden labels falls when one of its series expires.
            counts = [max(a - b, 0) for a, b in zip(series.counts, before.counts, strict=True)]
            value = series.value - before.value
            if any(counts) if counts else value > 0:
                changes[labels] = Series(value, counts, began=self._sent_at)
        return changes


def _metric(
    family: Family, bounds: list[float], shown: dict[Labels, Series], is_delta: bool, now: float
) -> export.Metric:
    kinds = export.AggregationTemporality
    temporality = kinds.DELTA if is_delta else kinds.CUMULATIVE
    rows = [((dict(key), int(s.began * 1e9), int(now * 1e9)), s) for key, s in shown.items()]
    data: export.DataT
    if family.kind == "histogram":
        buckets = [
            export.HistogramDataPoint(*head, sum(s.counts), s.value, s.counts, bounds, None, None)
            for head, s in rows
        ]
        data = export.Histogram(buckets, temporality)
    else:
        points = [export.NumberDataPoint(*head, series.value) for head, series in rows]
        is_gauge = family.kind == "gauge"
        data = export.Gauge(points) if is_gauge else export.Sum(points, temporality, True)
    return export.Metric(family.name, family.help, family.unit, data)
