"""Giving the workflows back to Argo while their steps run, and standing by while Argo has them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec

from tiphys.base.backoff import Backoff
from tiphys.base.errors import Conflict, PortError
from tiphys.base.log_throttle import LogThrottle
from tiphys.kube.client.apis import CRON_WORKFLOWS, PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_pages
from tiphys.kube.runner.runner import PodRunner
from tiphys.kube.store.persistence import Persistence
from tiphys.migration import record
from tiphys.migration.controller import tables
from tiphys.migration.controller.reporter import Reporter
from tiphys.migration.controller.switch import Role, Switch
from tiphys.operations.written import listed
from tiphys.pods.for_argo import held_pods, would_argo_misjudge

T = TypeVar("T")
log = logging.getLogger(__name__)

_POLL_SECONDS = 2
_ARCHIVE_POLL_SECONDS = 60
_QUIET_SECONDS = range(5, 20)  # Of each minute: its ticks have run, and the next are far off.
_ARGO_LAG_SECONDS = 5  # It may have been stopped before it got to a tick.
_HELD = "waiting for Argo's controller to take the workflow over"


class HandBack:
    def __init__(
        self, client: KubeClient, switch: Switch, persistence: Persistence, namespace: str | None
    ) -> None:
        self._client, self._switch, self._namespace = client, switch, namespace
        self._persistence = persistence
        self._give_tables = partial(
            tables.give_tables_to_argo, client, persistence, namespace, switch.instance_id
        )

    async def wait_until_we_may_lead(self) -> None:
        """The record says that we lead before we do, so that Argo is not let in unprepared."""
        switch = self._switch

        async def claim() -> None:
            await switch.read()  # The last leader may have handed back a moment ago.
            await switch.wait_for(Role.LEAD, Role.HAND_BACK)
            await switch.announce(record.LEADING)

        if switch.record is not None:
            await self._persist(claim)

    def since_argo_led(self) -> float:
        """In seconds, or 0. A tick that came in that time is ours to run."""
        led_at, self._switch.argo_led_at = self._switch.argo_led_at, None
        return (
            0 if led_at is None else asyncio.get_running_loop().time() - led_at + _ARGO_LAG_SECONDS
        )

    async def wait_until_due(self, runner: PodRunner) -> None:
        """It runs beside the leader's work, and returns when that should stop."""
        switch = self._switch
        while True:
            while switch.role is not Role.HAND_BACK:
                await self._persist(partial(switch.announce, record.LEADING))
                await switch.wait_for_news()
            log.info("Argo's controller is scaled up, so the workflows go back to it")
            if switch.argo_waits:
                await self._persist(partial(self._give_tables, only_finished=True))
                await self._wait_for_argo()
                runner.stop_sharing("the workflow is going back to Argo")
                # New steps are held only for the pods that began while we waited for the first.
                await self._wait_for_end_of(await self._persist(self._pods_to_wait_for))
                await self._wait_between_ticks()
                runner.hold_new_pods(_HELD)
                await self._wait_for_end_of(None)
            if switch.role is Role.HAND_BACK:
                return
            runner.hold_new_pods("")
            runner.stop_sharing("")

    async def complete(self) -> None:
        """The leader's work has stopped. If this does not end our role, that work must resume."""
        pods = await self._persist(self._pods_to_wait_for)
        if pods and self._switch.argo_waits:
            return  # One was created at the last moment.
        await self._persist(self._give_tables)
        await self._persist(self._reporter().claim_all)
        await self._persist(partial(self._switch.announce, record.STANDING_BY))
        log.info("Argo may now take the Lease")

    async def stand_by(self) -> None:
        log.info("Standing by while Argo's controller runs")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._reporter().run())
            await self._persist(self._give_tables)
            await self._persist(partial(self._switch.announce, record.STANDING_BY))
            while True:
                await asyncio.sleep(_ARCHIVE_POLL_SECONDS)
                await self._persist(partial(tables.copy_argos_archive, self._persistence))

    def _reporter(self) -> Reporter:
        return Reporter(self._client, self._persistence, self._namespace, self._switch.instance_id)

    async def _pods_to_wait_for(self) -> set[str]:
        selector, names = held_pods(self._switch.instance_id), set()
        async for page in list_pages(self._client, PODS, self._namespace, selector=selector):
            for pod in filter(would_argo_misjudge, map(bytes, page.items or ())):
                metadata = msgspec.json.decode(pod)["metadata"]
                names.add(f"{metadata['namespace']}/{metadata['name']}")
        return names

    async def _wait_for_argo(self) -> None:
        """Its image may be slow to come, or never come, and someone must lead meanwhile."""
        switch = self._switch
        while switch.role is Role.HAND_BACK and switch.argo and not switch.argo.is_ready:
            await self._persist(
                partial(switch.announce, record.LEADING, f"{switch.argo} to be ready")
            )
            await switch.wait_for_news()

    async def _wait_between_ticks(self) -> None:
        """Argo does not make up for a tick that came while it took over."""
        some = partial(self._client.list_page, CRON_WORKFLOWS, self._namespace, limit=1)
        if (await self._persist(some)).items and time.time() % 60 // 1 not in _QUIET_SECONDS:
            why = "this minute's CronWorkflows to start"
            await self._persist(partial(self._switch.announce, record.LEADING, why))
            await asyncio.sleep((_QUIET_SECONDS.start - time.time()) % 60)

    async def _wait_for_end_of(self, only: set[str] | None) -> None:
        while self._switch.role is Role.HAND_BACK and only != set():
            pods = await self._persist(self._pods_to_wait_for)
            if not (pods := pods if only is None else pods & only):
                return
            why = f"steps whose pods Argo cannot judge: {listed(sorted(pods))}"
            await self._persist(partial(self._switch.announce, record.LEADING, why))
            await asyncio.sleep(_POLL_SECONDS)

    async def _persist(self, work: Callable[[], Awaitable[T]]) -> T:
        """Whatever stands in the way is an operator's to mend, so the record names it."""
        backoff = Backoff(self._client.random, cap=10)
        log_throttle = LogThrottle(asyncio.get_running_loop().time)
        while True:
            try:
                return await work()
            except Conflict as error:
                await backoff.wait(error)
            except PortError as error:
                if log_throttle.is_due(str(error)):
                    log.warning("The switch is held up, and will be tried again: %s", error)
                    await self._tell_of(error)
                await backoff.wait(error)

    async def _tell_of(self, error: PortError) -> None:
        if known := self._switch.record:
            with suppress(PortError):
                await self._switch.announce(known.state, f"a fault to be mended: {error}")
