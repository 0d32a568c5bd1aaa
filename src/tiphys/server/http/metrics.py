"""The server's metrics, for Prometheus: its own, and those that Argo's server has.

Argo answers REST through gRPC, so its `grpc_server_*` metrics count the calls of both protocols.
"""

from collections.abc import Callable, Iterable

from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    Summary,
    disable_created_metrics,
    generate_latest,
)

from tiphys.server.http.routing import API, Route
from tiphys.server.routes.messages import StreamOf

_CALL = ("grpc_type", "grpc_service", "grpc_method")
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_GRPC_CODES = {
    200: "OK",
    400: "InvalidArgument",
    401: "Unauthenticated",
    403: "PermissionDenied",
    404: "NotFound",
    408: "DeadlineExceeded",
    409: "AlreadyExists",
    413: "ResourceExhausted",
    429: "ResourceExhausted",
    499: "Canceled",
    500: "Internal",
    501: "Unimplemented",
    503: "Unavailable",
}


class RequestCounts:
    def __init__(self, routes: Iterable[Route], open_streams: Callable[[], int]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._calls = {r.operation: _call_of(r) for r in routes if r.path.startswith(API)}
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._seconds = Summary(
            "tiphys_server_request_seconds",
            "How long requests took.",
            ("operation", "status"),
            registry=registry,
        )
        self._started = Counter("grpc_server_started", "Calls begun.", _CALL, registry=registry)
        self._handled = Counter(
            "grpc_server_handled", "Calls ended.", (*_CALL, "grpc_code"), registry=registry
        )
        self._handling = Histogram(
            "grpc_server_handling_seconds",
            "How long calls took.",
            _CALL,
            registry=registry,
            buckets=_BUCKETS,
        )
        self._scraping = Gauge(
            "promhttp_metric_handler_requests_in_flight", "Scrapes under way.", registry=registry
        )
        self._scrapes = Counter(
            "promhttp_metric_handler_requests", "Scrapes ended.", ("code",), registry=registry
        )
        streams = Gauge("tiphys_server_open_streams", "Watches and logs.", registry=registry)
        streams.set_function(open_streams)
        # A rate needs a series to exist before its first event.
        for status in (200, 500, 503):
            self._scrapes.labels(status)
        for call in self._calls.values():
            self._started.labels(*call)
            self._handling.labels(*call)

    def begin(self, route: str) -> None:
        if call := self._calls.get(route.partition(".")[0]):
            self._started.labels(*call).inc()

    def observe(self, route: str, status: int, seconds: float) -> None:
        operation = route.partition(".")[0]
        self._seconds.labels(operation, status).observe(seconds)
        if call := self._calls.get(operation):
            self._handled.labels(*call, _GRPC_CODES.get(status, "Unknown")).inc()
            self._handling.labels(*call).observe(seconds)

    def render(self) -> bytes:
        status = 500
        try:
            with self._scraping.track_inprogress():
                page, status = generate_latest(self._registry), 200
            return page
        finally:
            self._scrapes.labels(status).inc()


def _call_of(route: Route) -> tuple[str, str, str]:
    service, _, method = route.operation.partition("_")
    package = service.removesuffix("Service").lower().replace("archivedworkflow", "workflowarchive")
    kind = "server_stream" if isinstance(route.reply, StreamOf) else "unary"
    return kind, f"{package}.{service}", method


REQUESTS = web.AppKey("requests", RequestCounts)
