"""A receiver of OTLP over gRPC and HTTP, alone or behind OpenTelemetry's own collector."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from tests.support.servers import free_ports, program, web_server

_REQUESTS = {
    "/v1/traces": trace_service_pb2.ExportTraceServiceRequest,
    "/v1/metrics": metrics_service_pb2.ExportMetricsServiceRequest,
}


def attributes_of(message):
    pairs = message.attributes
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in pairs}


class Collector:
    def __init__(self):
        self.endpoints = {}  # By protocol.
        self.spans = []
        self.metrics = {}  # The latest of each name.

    def variables(self, protocol):
        named = {} if protocol == "grpc" else {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoints[protocol]} | named

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def take(self, request):
        for group in getattr(request, "resource_metrics", ()):
            self.metrics |= {m.name: m for scope in group.scope_metrics for m in scope.metrics}
        for group in getattr(request, "resource_spans", ()):
            self.spans += [
                SimpleNamespace(
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    attributes=attributes_of(span),
                    service=attributes_of(group.resource)["service.name"],
                )
                for scope in group.scope_spans
                for span in scope.spans
            ]


@pytest.fixture(params=["receiver", pytest.param("otelcol", marks=pytest.mark.manual)])
def collector(request, tmp_path):
    collector = Collector()

    def answer(given):
        collector.take(_REQUESTS[given.path].FromString(given.body))
        return 200, {"Content-Type": "application/x-protobuf"}, b""

    with web_server(answer) as web:
        if request.param == "otelcol":
            front = _otelcol(web.url, tmp_path)
        else:
            front = _grpc_server(collector, web.url)
        with front as collector.endpoints:
            yield collector


@contextmanager
def _grpc_server(collector, web_url):
    def service(reply):
        return SimpleNamespace(Export=lambda request, _: collector.take(request) or reply())

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(
        service(trace_service_pb2.ExportTraceServiceResponse), server
    )
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(
        service(metrics_service_pb2.ExportMetricsServiceResponse), server
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield {"grpc": f"http://127.0.0.1:{port}", "http/protobuf": web_url}
    finally:
        server.stop(None).wait()


@contextmanager
def _otelcol(web_url, folder):
    ports = free_ports(2)
    by_grpc, by_http = (f"127.0.0.1:{port}" for port in ports)
    pipeline = {"receivers": ["otlp"], "exporters": ["otlp_http"]}
    protocols = {"grpc": {"endpoint": by_grpc}, "http": {"endpoint": by_http}}
    settings = {
        "receivers": {"otlp": {"protocols": protocols}},
        "exporters": {"otlp_http": {"endpoint": web_url, "compression": "none"}},
        "service": {
            "pipelines": {"traces": pipeline, "metrics": pipeline},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    (file := folder / "otelcol.json").write_text(json.dumps(settings))
    with program(["otelcol", f"--config=file:{file}"], folder / "otelcol.log", ports):
        yield {"grpc": f"http://{by_grpc}", "http/protobuf": f"http://{by_http}"}
