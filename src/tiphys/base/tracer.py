"""Hands spans that have ended to OpenTelemetry's SDK, under the IDs that their makers chose."""

import os
from collections.abc import Mapping

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from tiphys.base import otlp
from tiphys.base.span_ids import SpanId

# One save may end thousands of nodes, and past its own limit of 2,048 the SDK drops spans.
_QUEUED_SPANS = 30_000


class _GivenIds(IdGenerator):
    ids: SpanId

    def generate_trace_id(self) -> int:
        return int(self.ids.trace, 16)

    def generate_span_id(self) -> int:
        return int(self.ids.span, 16)


class Tracer:
    """For one thread. Spans are sent in batches, from another."""

    def __init__(self, service: str, exporter: SpanExporter) -> None:
        self._chosen = _GivenIds()
        provider = TracerProvider(
            resource=otlp.resource(service), id_generator=self._chosen, shutdown_on_exit=False
        )
        room = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else _QUEUED_SPANS
        provider.add_span_processor(BatchSpanProcessor(exporter, room))
        self._sampler, self._tracer = provider.sampler, provider.get_tracer(service)
        self.shutdown = provider.shutdown

    def sample(self, ids: SpanId) -> SpanId:
        """`OTEL_TRACES_SAMPLER` decides by the trace's ID, so every process decides alike."""
        result = self._sampler.should_sample(Context(), int(ids.trace, 16), "")
        return SpanId(ids.trace, ids.span, result.decision is Decision.RECORD_AND_SAMPLE)

    def record(
        self,
        name: str,
        ids: SpanId,
        parent: SpanId | None,
        start: float,
        end: float,
        attributes: Mapping[str, str | bool] | None = None,
        error: str | None = None,
    ) -> None:
        """The span's status is OK if `error` is empty, and unset if it is None."""
        if not ids.is_sampled:
            return
        context = Context()
        if parent is not None:
            flags = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            above = trace.SpanContext(int(parent.trace, 16), int(parent.span, 16), False, flags)
            context = trace.set_span_in_context(trace.NonRecordingSpan(above), context)
        self._chosen.ids = ids
        span = self._tracer.start_span(
            name, context, attributes=attributes, start_time=int(start * 1e9)
        )
        if error is not None:
            span.set_status(trace.StatusCode.ERROR if error else trace.StatusCode.OK, error or None)
        span.end(int(max(start, end) * 1e9))
