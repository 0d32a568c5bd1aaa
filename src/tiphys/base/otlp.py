"""OpenTelemetry's variables, read as Argo reads them. Its SDK is imported only if they are set."""

import importlib
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from tiphys import __version__
from tiphys.base.errors import PortError

log = logging.getLogger(__name__)

Signal: TypeAlias = Literal["TRACES", "METRICS"]

# A collector that is down must not hold up the end of a controller or of a step.
FLUSH_SECONDS = 5
# Argo's default is gRPC, although the SDKs' is HTTP.
_TRANSPORTS = {"": "grpc", "grpc": "grpc", "http/protobuf": "http"}
_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}


def is_wanted(signal: Signal) -> bool:
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    return bool(_setting(signal, "ENDPOINT")) and not is_disabled


def exporter(signal: Signal, **options: Any) -> Any:
    """It reads the other `OTEL_EXPORTER_OTLP_*` variables itself."""
    if (protocol := _setting(signal, "PROTOCOL")) not in _TRANSPORTS:
        raise PortError(f"the OTLP protocol must be grpc or http/protobuf, not {protocol!r}")
    module, name = _EXPORTERS[signal]
    path = f"opentelemetry.exporter.otlp.proto.{_TRANSPORTS[protocol]}.{module}"
    try:
        return getattr(importlib.import_module(path), name)(**options)
    except ImportError:
        raise PortError("OpenTelemetry needs its SDK: pip install 'tiphys[otel]'") from None
    except (ValueError, OSError) as error:
        raise PortError(f"an OTEL_EXPORTER_OTLP variable is invalid: {error}") from None


def resource(service: str) -> Any:
    """What sends the signals. `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` override it."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    own = {
        "service.name": service,
        "service.version": __version__,
        "host.name": socket.gethostname(),
    }
    return Resource.create(own).merge(OTELResourceDetector().detect())


def shut_down(*shutdowns: Callable[[], object]) -> None:
    """Send what is left. The SDK would go on trying for half a minute."""
    give_up = time.monotonic() + FLUSH_SECONDS
    threads = [threading.Thread(target=each, daemon=True) for each in shutdowns]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(give_up - time.monotonic())
    if any(thread.is_alive() for thread in threads):
        log.warning("The OpenTelemetry collector did not take the last of the data in time")


def _setting(signal: Signal, name: str) -> str:
    variables = (f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, map(os.environ.get, variables)), "")
