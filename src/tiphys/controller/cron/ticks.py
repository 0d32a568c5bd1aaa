"""Deciding what becomes of a CronWorkflow's ticks, and starting its runs."""

import contextlib
import itertools
import logging
from collections.abc import Callable
from functools import partial

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.controller.cron import status as cron_status
from tiphys.controller.cron.expressions import when_allows
from tiphys.controller.cron.status import SUBMISSION_ERROR
from tiphys.controller.housekeeping.index import entry_of
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.host import evaluating_at
from tiphys.operations.admit import admit
from tiphys.operations.requests import Refused
from tiphys.operations.steering import terminate
from tiphys.operations.submit import from_cron
from tiphys.ports.listener import Listener
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.schedule import Timetable
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import CronWorkflow, Workflow

log = logging.getLogger(__name__)

# A tick that came while we were watching may start this late, whatever its deadline.
GRACE_SECONDS = 30
_MISSES_TOLD = 100  # After one outage.


async def record(
    store: Store, cron: CronWorkflow, change: Callable[[CronWorkflow], None]
) -> CronWorkflow:
    meta = cron.metadata

    def change_the_same(current: CronWorkflow) -> None:
        if current.metadata.uid != meta.uid:
            raise Conflict(f"CronWorkflow {meta.name} was replaced")
        change(current)

    return await store.edit(CronWorkflow, meta.namespace, meta.name, change_the_same)


class Ticker:
    """The ticks of one CronWorkflow. What it remembers affects only lateness and reports."""

    def __init__(
        self,
        store: Store,
        assign_runner: Callable[[Workflow], None],
        listener: Listener,
        watching_since: float,
    ) -> None:
        self._assign_runner = assign_runner
        self._store, self._listener, self._watching_since = store, listener, watching_since
        # Ticks until then were held back on purpose. Only `startingDeadlineSeconds` revives one.
        self._held_until = 0.0
        self._is_held = False
        self._failing_tick = 0

    def hold(self) -> None:
        """It is suspended, stopped or invalid."""
        self._is_held = True

    async def handle(self, cron: CronWorkflow, timetable: Timetable, now: float) -> None:
        """Deal with the ticks until now. Only the latest can run."""
        if self._is_held:
            self._held_until, self._is_held = now, False
        settled = cron_status.settled_until(cron)
        tick = timetable.latest(settled, now)
        if tick is None:
            return
        allowance = cron.spec.starting_deadline_seconds or 0
        if tick > max(self._watching_since, self._held_until):
            allowance = max(allowance, GRACE_SECONDS)
        is_in_time = now < tick + allowance
        passed = timetable.latest(settled, tick - 1) if is_in_time else tick
        if passed is not None:
            failed = settled < self._failing_tick <= passed
            pass_over = partial(cron_status.pass_until, time=passed, as_failure=failed)
            await record(self._store, cron, pass_over)
            missed = timetable.between(max(settled, self._held_until), passed)
            for each in itertools.islice(missed, _MISSES_TOLD):
                self._tell(cron, "missed", f"The run for {to_timestamp(each)} was missed")
        if is_in_time:
            await self._run_if_allowed(cron, tick, now)

    async def _run_if_allowed(self, cron: CronWorkflow, tick: int, now: float) -> None:
        try:
            with evaluating_at(now):
                is_wanted, fault = when_allows(cron), ""
        except ExpressionError as error:
            is_wanted, fault = False, f"run policy error: {error}"
            self._tell(cron, "submission-error", fault)
        if not is_wanted:
            await record(self._store, cron, partial(_decline, tick, fault))
            return
        policy, active = cron.spec.concurrency_policy, cron.status.active
        if active and policy in ("Forbid", "Replace"):
            if tick > self._held_until and tick != self._failing_tick:
                self._listener.cron(cron.metadata, "policy", policy)
            if policy == "Forbid":
                self._held_until = now
                return
        try:
            if policy == "Replace":
                await self._terminate_active(cron)
            await self._start(cron, tick, now)
        except PortError as error:
            fault = f"Failed to submit Workflow: {error}"
            if tick != self._failing_tick:
                self._failing_tick = tick
                self._tell(cron, "submission-error", fault)
                note = partial(cron_status.set_condition, kind=SUBMISSION_ERROR, message=fault)
                await record(self._store, cron, note)
            raise

    async def _terminate_active(self, cron: CronWorkflow) -> None:
        uids = cron_status.active_uids(cron)

        def end(workflow: Workflow) -> None:
            if workflow.metadata.uid in uids:
                terminate(workflow)

        for reference in cron.status.active:
            with contextlib.suppress(NotFound, Refused):
                name = str(reference.get("name"))
                await self._store.edit(Workflow, cron.metadata.namespace, name, end)

    async def _start(self, cron: CronWorkflow, tick: int, now: float) -> None:
        workflow, labels = from_cron(cron, tick), cron.metadata.labels
        admit(workflow)
        meta = workflow.metadata
        meta.name, meta.generate_name = cron_status.run_name(cron, tick), ""
        creator = {key: labels[key] for key in keys.CREATOR_LABELS if key in labels}
        meta.labels = creator | meta.labels
        self._assign_runner(workflow)
        try:
            created = await self._store.create(workflow)
            self._listener.cron(cron.metadata, "triggered", meta.name)
            log.info("Started workflow %s/%s on its schedule", meta.namespace, meta.name)
        except AlreadyExists:  # By another leader, or by a create whose answer was lost.
            created = await self._store.get(Workflow, meta.namespace, meta.name)

        def note(current: CronWorkflow) -> None:
            if tick > cron_status.settled_until(current):
                cron_status.note_runs(current, [entry_of(created.metadata)], now)
                cron_status.pass_until(current, tick)  # In case another's workflow has the name.
            cron_status.set_condition(current, SUBMISSION_ERROR, "")

        await record(self._store, cron, note)

    def _tell(self, cron: CronWorkflow, event: str, detail: str) -> None:
        log.warning("CronWorkflow %s/%s: %s", cron.metadata.namespace, cron.metadata.name, detail)
        self._listener.cron(cron.metadata, event, detail)


def _decline(tick: int, fault: str, cron: CronWorkflow) -> None:
    cron_status.pass_until(cron, tick, as_failure=bool(fault))
    cron_status.set_condition(cron, SUBMISSION_ERROR, fault)
