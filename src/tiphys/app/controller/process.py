"""The controller's process: probes and metrics first, then a replica, until a signal."""

import asyncio
import logging
import signal
import sys
from contextlib import closing, suppress

from tiphys import __version__
from tiphys.app.controller.metrics_pages import MetricsPages
from tiphys.app.controller.settings import ControllerSettings
from tiphys.app.controller.telemetry import exporting
from tiphys.base import memory
from tiphys.base.batching_selector import GatheringSelector
from tiphys.controller.observability.health import Health
from tiphys.controller.observability.health_server import Answer, PageServer
from tiphys.controller.observability.metrics import LogCounter, Metrics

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
        closing(MetricsPages(metrics, settings.metrics_port)) as page,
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
    page: MetricsPages,
    selector: GatheringSelector,
) -> None:
    # Only now, with probes being answered: on a busy node these imports take seconds.
    from tiphys.app.controller.replica import Replica

    with exporting(metrics) as tracer:
        memory.tune_for_long_run()
        replica = Replica(settings, metrics, health, page.configure, tracer)
        selector.calls_in_flight = replica.calls_in_flight
        await _until_signal(asyncio.create_task(replica.run()))


async def _until_signal(running: asyncio.Task[None]) -> None:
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
