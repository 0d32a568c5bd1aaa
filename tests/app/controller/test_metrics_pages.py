import socket
from contextlib import closing
from urllib.error import HTTPError

import pytest

from tests.support.lab.replicas import fetch
from tests.support.servers import free_ports
from tiphys.app.controller.metrics_pages import MetricsPages
from tiphys.base.errors import PortError
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.settings import read_metrics_settings, read_telemetry_settings


@pytest.fixture
def pages():
    with closing(MetricsPages(Metrics(), 0)) as pages:
        yield pages


def configure(pages, **telemetry):
    settings = read_metrics_settings({"ignoreErrors": False, "metricsTTL": ""})
    pages.configure(settings, read_telemetry_settings(telemetry, settings))


def groups(port, path="/metrics"):
    text = fetch(f"http://127.0.0.1:{port}{path}")
    return [name for name in ("argo_workflows_", "process_") if f"\n{name}" in text]


def test_telemetry_config_moves_the_metrics_of_the_process(pages):
    assert groups(pages.port) == ["argo_workflows_", "process_"]
    (port,) = free_ports(1)
    configure(pages, enabled=True, port=port, path="/telemetry", secure=False)
    assert (groups(pages.port), groups(port, "/telemetry")) == (["argo_workflows_"], ["process_"])
    configure(pages, path="/telemetry")
    assert groups(pages.port, "/telemetry") == ["process_"]
    socket.create_server(("127.0.0.1", port)).close()
    configure(pages, enabled=False, path="/telemetry")
    assert groups(pages.port) == ["argo_workflows_"]
    with pytest.raises(HTTPError, match="404"):
        groups(pages.port, "/telemetry")


def test_settings_that_cannot_be_used_change_nothing(pages):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(PortError, match="cannot listen"),
    ):
        configure(pages, port=taken.getsockname()[1])
    with pytest.raises(PortError, match=r"telemetryConfig: .*`modifiers`"):
        configure(pages, modifiers={"version": {"disabled": True}})
    assert groups(pages.port) == ["argo_workflows_", "process_"]
