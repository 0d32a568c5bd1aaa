"""What a controller does besides driving workflows, all from one watch of their metadata."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

from tiphys.base.errors import NotFound
from tiphys.controller.cron.controller import CronController
from tiphys.controller.housekeeping.archiving import Archiving
from tiphys.controller.housekeeping.artifact_gc import collect_on_deletion
from tiphys.controller.housekeeping.cache_gc import collect_caches, read_cache_gc_settings
from tiphys.controller.housekeeping.index import Entry, entry_of
from tiphys.controller.housekeeping.retention import Retention
from tiphys.controller.housekeeping.workers import Workers
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.listener import Listener
from tiphys.ports.runner import Runner
from tiphys.ports.settings import Settings
from tiphys.ports.store import Change, Store
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow

_CHANGES_PER_SLICE = 200


async def run_housekeeping(
    store: Store,
    runner: Runner,
    settings: Settings,
    *,
    namespace: str | None = None,
    own_namespace: str | None = None,
    archive: WorkflowArchive | Callable[[], WorkflowArchive | None] | None = None,
    listener: Listener | None = None,
    clock: Callable[[], float] = time.time,
    share: Callable[[Change | None], None] = lambda change: None,
    assign_runner: Callable[[Workflow], None] = lambda workflow: None,
    workers: Workers | None = None,
    ticks_since: float | None = None,
) -> None:
    """Run cron, TTLs, retention, archiving, artifact GC and cache GC, for ever.

    `share` is given all that the watch of workflows says, which saves others a watch of their own.
    `assign_runner` is given each scheduled run before it is created. Ticks after `ticks_since`,
    which is by default now, count as having come while we were watching.
    """
    present_archive = archive if callable(archive) else lambda: archive
    await _Housekeeping(
        store,
        runner,
        settings,
        namespace,
        own_namespace,
        present_archive,
        listener or Listener(),
        clock,
        assign_runner,
        workers or Workers(),
        ticks_since or clock(),
    ).run(share)


class _Housekeeping:
    def __init__(
        self,
        store: Store,
        runner: Runner,
        settings: Settings,
        namespace: str | None,
        own_namespace: str | None,
        archive: Callable[[], WorkflowArchive | None],
        listener: Listener,
        clock: Callable[[], float],
        assign_runner: Callable[[Workflow], None],
        workers: Workers,
        ticks_since: float,
    ) -> None:
        self._store, self._runner, self._namespace, self._clock = store, runner, namespace, clock
        self._own_namespace = own_namespace
        self._entries: dict[Key, Entry] = {}
        self._cron = CronController(
            store,
            assign_runner,
            self._delete,
            settings,
            namespace,
            listener,
            clock,
            workers.cron,
            ticks_since,
        )
        self._retention = Retention(
            store, self._delete, settings, self._cron.needs, namespace, listener, clock, workers.ttl
        )
        self._archiving = Archiving(
            store, archive, settings, namespace, listener, clock, workers.archive
        )
        self._artifacts = WorkQueue(
            "Artifact GC of",
            self._collect_artifacts,
            listener,
            clock,
            longest_retry=15 * 60,  # Each attempt may cost a pod.
        )
        self._caches = WorkQueue("Cache GC", self._collect_caches, listener, clock, workers=1)
        self._cache_period, self._cache_idle = read_cache_gc_settings(os.environ)

    async def run(self, share: Callable[[Change | None], None]) -> None:
        if self._cache_period > 0:
            self._caches.add(("", ""))
        async with asyncio.TaskGroup() as tasks:
            for part in (self._archiving, self._artifacts, self._caches):
                tasks.create_task(part.run())
            count = 0
            async for change in self._store.watch(Workflow):
                share(change)
                if change is None:
                    # These two count workflows, so they wait until they have seen them all.
                    tasks.create_task(self._cron.run())
                    tasks.create_task(self._retention.run())
                elif not self._namespace or change.metadata.namespace == self._namespace:
                    self._see(change)
                if (count := count + 1) % _CHANGES_PER_SLICE == 0:
                    await asyncio.sleep(0)

    def _see(self, change: Change) -> None:
        entry = entry_of(change.metadata)
        before = self._entries.pop(entry.key, None)
        if before and (change.deleted or (before.uid, before.cron) != (entry.uid, entry.cron)):
            self._cron.forget(before, entry.outcome if entry.uid == before.uid else "")
            self._retention.forget(before)
            before = None
        if change.deleted:
            return
        self._entries[entry.key] = entry
        self._cron.see(entry)
        self._retention.see(entry, change.metadata, before)
        self._archiving.see(entry)
        if entry.is_deleting and keys.ARTIFACT_GC_FINALIZER in change.metadata.finalizers:
            self._artifacts.add_unless_failing(entry.key)

    async def _delete(self, entry: Entry) -> None:
        with contextlib.suppress(NotFound):
            await self._store.delete(Workflow, *entry.key, uid=entry.uid, version=entry.version)

    async def _collect_artifacts(self, key: Key) -> None:
        with contextlib.suppress(NotFound):
            await collect_on_deletion(self._store, self._runner, *key, self._own_namespace)

    async def _collect_caches(self, _: Key) -> float:
        await collect_caches(self._store, self._namespace, self._clock() - self._cache_idle)
        return self._clock() + self._cache_period
