"""The CronWorkflow controller.

A run's name comes from its tick, so creating it twice is harmless. A run is not deleted until its
tick and its outcome are recorded, so a crash cannot make it run again or count twice.
"""

import asyncio
import contextlib
import copy
import logging
from collections.abc import Callable
from functools import partial

from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.controller.cron import status as cron_status
from tiphys.controller.cron import validity
from tiphys.controller.cron.status import SPEC_ERROR
from tiphys.controller.cron.ticks import Ticker, record
from tiphys.controller.housekeeping.index import Delete, Entry, entry_of
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.ports.listener import CRON_QUEUE, Listener
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec.types.kinds import CronWorkflow, Workflow

log = logging.getLogger(__name__)

_LONGEST_RETRY_SECONDS = 5
_RECHECK_SECONDS = 30  # For an invalid one, whose missing template may come.


class _TrackedCron:
    """What we remember of one CronWorkflow."""

    def __init__(self, uid: str, ticker: Ticker) -> None:
        self.uid, self.ticker = uid, ticker
        self.counted: set[str] = set()  # The UIDs of its finished runs that its status covers.
        self.departed: dict[str, str] = {}  # By UID, the outcomes of runs deleted just now.
        self.checked: object = None  # The spec that `problem` is about.
        self.problem = ""


class CronController:
    def __init__(
        self,
        store: Store,
        assign_runner: Callable[[Workflow], None],
        delete: Delete,
        settings: Settings,
        namespace: str | None,
        listener: Listener,
        clock: Callable[[], float],
        workers: int,
        ticks_since: float,
    ) -> None:
        self._store, self._settings, self._namespace = store, settings, namespace
        self._assign_runner, self._delete = assign_runner, delete
        self._listener, self._clock, self._ticks_since = listener, clock, ticks_since
        self._runs: dict[Key, dict[str, Entry]] = {}  # By CronWorkflow, then by UID.
        self._tracked: dict[Key, _TrackedCron] = {}
        self._has_listed = False
        self._queue = WorkQueue(
            "CronWorkflow",
            self._reconcile,
            listener,
            clock,
            workers=workers,
            longest_retry=_LONGEST_RETRY_SECONDS,
            name=CRON_QUEUE,
        )

    def see(self, run: Entry) -> None:
        if run.cron:
            key = (run.namespace, run.cron)
            runs = self._runs.setdefault(key, {})
            before, runs[run.uid] = runs.get(run.uid), run
            if before is None or (before.outcome, before.is_done) != (run.outcome, run.is_done):
                self._wake(key)

    def forget(self, run: Entry, last_outcome: str) -> None:
        key = (run.namespace, run.cron)
        if self._runs.get(key, {}).pop(run.uid, None) is None:
            return
        if not self._runs[key]:
            del self._runs[key]
        if (tracked := self._tracked.get(key)) and run.uid not in tracked.counted:
            tracked.departed[run.uid] = last_outcome or run.outcome
            self._wake(key)

    def needs(self, run: Entry) -> bool:
        """Its CronWorkflow has yet to record this finished run."""
        tracked = self._tracked.get((run.namespace, run.cron))
        if tracked is None:
            return bool(run.cron) and not self._has_listed
        return run.uid not in tracked.counted

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            async for change in self._store.watch(CronWorkflow):
                if change is None:
                    self._has_listed = True
                elif not self._namespace or change.metadata.namespace == self._namespace:
                    meta = change.metadata
                    self._see_cron((meta.namespace, meta.name), meta.uid, change.deleted)

    def _wake(self, key: Key) -> None:
        if key in self._tracked:
            self._queue.add(key)

    def _see_cron(self, key: Key, uid: str, deleted: bool) -> None:
        tracked = self._tracked.get(key)
        if tracked and (deleted or tracked.uid != uid):
            del self._tracked[key]
            self._queue.cancel(key)
        if not deleted and key not in self._tracked:
            ticker = Ticker(self._store, self._assign_runner, self._listener, self._ticks_since)
            self._tracked[key] = _TrackedCron(uid, ticker)
        self._wake(key)

    async def _reconcile(self, key: Key) -> float | None:
        try:
            cron = await self._store.get(CronWorkflow, *key)
        except NotFound:
            return None
        tracked = self._tracked.get(key)
        if tracked is None or tracked.uid != cron.metadata.uid:
            return None  # The watch will tell of it.
        return await self._advance(key, cron, tracked)

    async def _advance(self, key: Key, cron: CronWorkflow, tracked: _TrackedCron) -> float | None:
        now, spec = self._clock(), cron.spec
        timetable, malformed = validity.read_timetable(cron)
        if malformed:
            tracked.problem, tracked.checked = malformed, None
        else:
            is_due = timetable.latest(cron_status.settled_until(cron), now) is not None
            if is_due or tracked.problem or tracked.checked != spec:
                tracked.problem, tracked.checked = await self._validate(cron), spec
        cron = await self._bring_up_to_date(key, cron, tracked, now)
        if cron.spec != spec:
            return now
        is_invalid = bool(cron_status.condition(cron, SPEC_ERROR))
        if cron_status.hold_of(cron):
            tracked.ticker.hold()
            wake = timetable.next_after(now) if is_invalid and not spec.suspend else None
            wake = wake and min(wake, int(now) + _RECHECK_SECONDS)
        else:
            await tracked.ticker.handle(cron, timetable, now)
            wake = timetable.next_after(now)
        runs = [run for run in self._runs.get(key, {}).values() if run.uid in tracked.counted]
        for run in cron_status.beyond_history(cron, runs):
            await self._delete(run)
        return wake

    async def _bring_up_to_date(
        self, key: Key, cron: CronWorkflow, tracked: _TrackedCron, now: float
    ) -> CronWorkflow:
        runs, departed = dict(self._runs.get(key, {})), dict(tracked.departed)
        outcomes = departed | {uid: run.outcome for uid, run in runs.items()}
        gone = await self._find_gone(cron, runs)

        def update(current: CronWorkflow) -> None:
            cron_status.note_runs(current, runs.values(), now)
            cron_status.note_endings(current, outcomes, gone)
            cron_status.note_schedule(current, now)
            cron_status.note_problem(current, tracked.problem)

        earlier_problem = cron_status.condition(cron, SPEC_ERROR)
        metadata, status = copy.deepcopy((cron.metadata, cron.status))
        update(trial := structs.replace(cron, metadata=metadata, status=status))
        if trial != cron:
            cron = await record(self._store, cron, update)
        tracked.counted = {uid for uid, run in runs.items() if run.outcome}
        for uid in departed:
            del tracked.departed[uid]
        if (problem := cron_status.condition(cron, SPEC_ERROR)) not in ("", earlier_problem):
            log.warning("CronWorkflow %s/%s is invalid: %s", *key, problem)
            self._listener.cron(cron.metadata, "spec-error", problem)
        return cron

    async def _find_gone(self, cron: CronWorkflow, runs: dict[str, Entry]) -> set[str]:
        """The watch may only be late with an active run, so ask the store."""
        gone = set()
        for reference in cron.status.active:
            uid, name = str(reference.get("uid")), str(reference.get("name"))
            if uid not in runs:
                gone.add(uid)
                with contextlib.suppress(NotFound):
                    run = await self._store.get(Workflow, cron.metadata.namespace, name)
                    if (
                        entry_of(run.metadata).cron == cron.metadata.name
                        and run.metadata.uid == uid
                    ):
                        gone.remove(uid)
        return gone

    async def _validate(self, cron: CronWorkflow) -> str:
        config = await self._settings.of(cron.metadata)
        fetch = partial(validity.stored_template, self._store, cron.metadata.namespace)
        return validity.problem_of(cron, config, await validity.templates_of(cron, config, fetch))
