"""The pages that Prometheus scrapes, on the ports that the settings name."""

from collections.abc import Callable
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from tiphys.base.errors import PortError
from tiphys.controller.observability.health_server import Answer, PageServer
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.registry import CONTENT_TYPE
from tiphys.controller.observability.settings import MetricsSettings, Page

_Render = Callable[[], bytes]


class MetricsPages:
    def __init__(self, metrics: Metrics, fixed_port: int | None) -> None:
        self._metrics = metrics
        self._is_fixed = fixed_port is not None
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)
        usual = MetricsSettings()
        first = PageServer(usual.port if fixed_port is None else fixed_port, {})
        self.port = first.port
        self._servers = {first.port: first}
        self.configure(usual, usual)

    def configure(self, settings: MetricsSettings, telemetry: Page) -> None:
        """Raises PortError, and changes nothing, if a new port cannot be had."""
        port = self.port if self._is_fixed or not settings.port else settings.port
        is_apart = telemetry.enabled and telemetry.port not in (0, settings.port)
        process_port = telemetry.port if is_apart else port
        self._listen_on({port, process_port})
        self.port = port
        parts: dict[int, dict[str, list[_Render]]] = {number: {} for number in self._servers}
        for page, number, render in (
            (settings, port, self._metrics.render),
            (telemetry, process_port, partial(generate_latest, self._process)),
        ):
            if page.enabled:
                parts[number].setdefault(page.path, []).append(render)
        for number, server in self._servers.items():
            server.pages = {path: partial(_answer, each) for path, each in parts[number].items()}
            server.secure = (settings if number == port else telemetry).secure
        self._metrics.configure(settings)

    def close(self) -> None:
        self._listen_on(set())

    def _listen_on(self, ports: set[int]) -> None:
        before = set(self._servers)
        try:
            for port in ports - before:
                self._servers[port] = PageServer(port, {})
        except PortError:
            self._listen_on(before)
            raise
        for port in before - ports:
            self._servers.pop(port).close()


def _answer(parts: list[_Render]) -> Answer:
    return Answer(200, b"".join(render() for render in parts), CONTENT_TYPE)
