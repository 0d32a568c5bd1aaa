"""The controller's process: probes and metrics first, then a replica, until a signal."""

import asyncio
import logging
import signal
import sys
from contextlib import closing, suppress

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from tiphys import __version__
from tiphys.app import memory
from tiphys.app.controller.settings import ControllerSettings
from tiphys.base.batching_selector import GatheringSelector
from tiphys.controller.observability.health import Health
from tiphys.controller.observability.health_server import Answer, PageServer
from tiphys.controller.observability.metrics import LogCounter, Metrics, MetricsSettings
from tiphys.controller.observability.registry import CONTENT_TYPE

log = logging.getLogger(__name__)

# How long the probe and election threads wait for a busy event loop, each time they need Python.
SWITCH_SECONDS = 0.002


def run_controller(settings: ControllerSettings) -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    metrics = Metrics()
    logging.getLogger().addHandler(LogCounter(metrics))
    health = Health(
        failed=lambda check: metrics.count("health_failures_total", check=check),
        lagged=lambda seconds: metrics.observe("event_loop_lag_seconds", seconds),
    )

    def probe() -> Answer:
        problem = health.problem()
        return Answer(500, f"{problem}\n".encode()) if problem else Answer(200, b"ok")

    with (
        closing(PageServer(settings.health_port, {"/healthz": probe})) as probes,
        closing(_MetricsPage(metrics, settings.metrics_port)) as page,
    ):
        ports = {"health_port": probes.port, "metrics_port": page.port}
        log.info("Starting", extra={"version": __version__, "id": settings.identity, **ports})
        selector = GatheringSelector()
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
            runner.run(_run_until_signal(settings, metrics, health, page, selector))
    log.info("Stopped")


async def _run_until_signal(
    settings: ControllerSettings,
    metrics: Metrics,
    health: Health,
    page: "_MetricsPage",
    selector: GatheringSelector,
) -> None:
    # Only now, with probes being answered: on a busy node these imports take seconds.
    from tiphys.app.controller.replica import Replica

    memory.tune_for_long_run()
    replica = Replica(settings, metrics, health, page.configure)
    selector.calls_in_flight = replica.calls_in_flight
    running = asyncio.create_task(replica.run())
    loop = asyncio.get_running_loop()

    def stop() -> None:
        running.cancel()
        for number in (signal.SIGTERM, signal.SIGINT):  # A second one ends the process at once.
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await running


class _MetricsPage:
    def __init__(self, metrics: Metrics, fixed_port: int | None) -> None:
        self._metrics = metrics
        self._fixed_port = fixed_port
        self._process = CollectorRegistry()
        ProcessCollector(registry=self._process)
        usual = MetricsSettings()
        port = usual.port if fixed_port is None else fixed_port
        self._server = PageServer(port, {usual.path: self._answer}, usual.secure)

    @property
    def port(self) -> int:
        return self._server.port

    def configure(self, settings: MetricsSettings) -> None:
        """Raises PortError, and changes nothing, if a new port cannot be had."""
        if self._fixed_port is None and settings.port not in (0, self.port):
            old, self._server = self._server, PageServer(settings.port, {})
            old.close()
        self._server.pages = {settings.path: self._answer} if settings.enabled else {}
        self._server.secure = settings.secure
        self._metrics.configure(settings)

    def close(self) -> None:
        self._server.close()

    def _answer(self) -> Answer:
        return Answer(200, self._metrics.render() + generate_latest(self._process), CONTENT_TYPE)
