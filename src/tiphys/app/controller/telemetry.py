"""The controller's export to an OpenTelemetry collector, if its variables name one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tiphys.base import otlp
from tiphys.base.errors import PortError
from tiphys.controller.observability.metrics import Metrics

if TYPE_CHECKING:
    from tiphys.base.tracer import Tracer

log = logging.getLogger(__name__)

SERVICE = "workflows-controller"  # Argo's name, by which dashboards find it.
_POINTS_IN_A_REQUEST = 2000  # A collector takes at most 4 MiB in one gRPC message.


@contextmanager
def exporting(metrics: Metrics) -> Iterator["Tracer | None"]:
    """Raises PortError for variables that cannot be used."""
    shutdowns: list[Callable[[], object]] = []
    tracer = None
    try:
        if otlp.is_wanted("METRICS"):
            exporter = otlp.exporter("METRICS", max_export_batch_size=_POINTS_IN_A_REQUEST)
            from tiphys.controller.observability.otlp_metrics import export_metrics

            shutdowns.append(export_metrics(metrics, SERVICE, exporter))
            log.info("Sending metrics to an OpenTelemetry collector")
        if otlp.is_wanted("TRACES"):
            exporter = otlp.exporter("TRACES")
            from tiphys.base.tracer import Tracer

            tracer = Tracer(SERVICE, exporter)
            shutdowns.append(tracer.shutdown)
            log.info("Sending traces to an OpenTelemetry collector")
    except ValueError as error:
        raise PortError(f"an OTEL variable is invalid: {error}") from None
    try:
        yield tracer
    finally:
        otlp.shut_down(*shutdowns)
