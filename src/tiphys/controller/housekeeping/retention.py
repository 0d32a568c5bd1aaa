"""Deleting finished workflows: by their `ttlStrategy`, and by the `retentionPolicy`."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable

from tiphys.base.errors import NotFound
from tiphys.controller.housekeeping.index import Delete, Entry
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.operations.retention import due_for_deletion, recorded_expiry
from tiphys.ports.listener import TTL_QUEUE, Listener
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.ttl import expiry_of
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

log = logging.getLogger(__name__)

_ALL: Key = ("", "")
_PAGE_SIZE = 25  # The store may have to fetch each of them whole.
_SETTINGS_SECONDS = 10


class Retention:
    def __init__(
        self,
        store: Store,
        delete: Delete,
        settings: Settings,
        is_needed: Callable[[Entry], bool],
        namespace: str | None,
        listener: Listener,
        clock: Callable[[], float],
        workers: int,
    ) -> None:
        self._store, self._settings, self._is_needed = store, settings, is_needed
        self._delete, self._namespace, self._clock = delete, namespace, clock
        self._finished: dict[Key, Entry] = {}
        self._expiries: dict[Key, float] = {}
        self._unread: set[Key] = set()  # Their metadata does not say when they expire.
        self._surplus: set[Key] = set()
        self._deletions = WorkQueue(
            "Deleting workflow",
            self._delete_if_due,
            listener,
            clock,
            workers=workers,
            name=TTL_QUEUE,
        )
        self._reading = WorkQueue("Reading TTLs", self._read_expiries, listener, clock, workers=1)
        self._counting = WorkQueue("Retention", self._find_surplus, listener, clock, workers=1)

    def see(self, entry: Entry, meta: ObjectMeta, before: Entry | None) -> None:
        key = entry.key
        if not entry.outcome:
            self.forget(entry)
            return
        self._finished[key] = entry
        if before is None or not before.outcome:
            expiry = recorded_expiry(meta)
            if expiry is not None:
                self._expiries[key] = expiry
            # One that finished before our eyes would have the annotation if it had a TTL.
            is_unread = expiry is None and before is None
        else:
            is_unread = before.generation != entry.generation  # Its TTL may have been edited.
        if is_unread:
            self._expiries.pop(key, None)
            self._unread.add(key)
            self._reading.add(_ALL)
        self._schedule(key)
        self._counting.add(_ALL)

    def forget(self, entry: Entry) -> None:
        key = entry.key
        if self._finished.pop(key, None):
            self._expiries.pop(key, None)
            self._unread.discard(key)
            self._surplus.discard(key)
            self._deletions.cancel(key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for queue in (self._deletions, self._reading, self._counting):
                tasks.create_task(queue.run())

    def _due(self, key: Key) -> float:
        return -math.inf if key in self._surplus else self._expiries.get(key, math.inf)

    def _schedule(self, key: Key) -> None:
        if (due := self._due(key)) < math.inf:
            self._deletions.add_at(key, due)

    async def _delete_if_due(self, key: Key) -> float | None:
        entry, now = self._finished.get(key), self._clock()
        if entry is None or not entry.is_done or self._due(key) > now:
            return None
        if self._is_needed(entry):
            return now + 1
        reason = "ttlStrategy" if self._expiries.get(key, math.inf) <= now else "retentionPolicy"
        await self._delete(entry)
        log.info("Deleted workflow %s/%s under its %s", *key, reason)
        return None

    async def _find_surplus(self, _: Key) -> float:
        surplus: list[Key] = []
        if any(config.retention_policy for config in await self._settings.in_use()):
            groups: dict[str, list[Entry]] = {}
            for entry in self._finished.values():
                if entry.is_done:
                    groups.setdefault(self._settings.group_of(entry.namespace), []).append(entry)
            for done in groups.values():
                config = await self._settings.of(ObjectMeta(namespace=done[0].namespace))
                expiries = ((entry, self._expiries.get(entry.key)) for entry in done)
                due = due_for_deletion(expiries, config.retention_policy, self._clock())
                surplus += (entry.key for entry in due)
        earlier, self._surplus = self._surplus, set(surplus)
        for key in sorted(earlier ^ self._surplus):
            self._schedule(key)
        await asyncio.sleep(1)  # So that a burst of endings is counted once.
        return self._clock() + _SETTINGS_SECONDS

    async def _read_expiries(self, _: Key) -> None:
        if len(self._unread) > _PAGE_SIZE:
            await self._read_in_pages()
        faults = []
        for key in sorted(self._unread):
            try:
                with contextlib.suppress(NotFound):
                    self._learn(await self._store.get(Workflow, *key))
            except Exception as error:
                faults.append(error)
        if faults:
            raise faults[0]

    async def _read_in_pages(self) -> None:
        loop, after = asyncio.get_running_loop(), ""
        while self._unread:
            began = loop.time()
            page = await self._store.list(
                Workflow,
                self._namespace,
                selector=f"{keys.COMPLETED}=true",
                limit=_PAGE_SIZE,
                after=after,
            )
            for summary in page.items:
                self._learn(summary)
            if not (after := page.next):
                return
            await asyncio.sleep(loop.time() - began)  # New work gets at least half of the time.

    def _learn(self, workflow: Workflow) -> None:
        meta = workflow.metadata
        key = (meta.namespace, meta.name)
        if key not in self._unread:
            return
        entry = self._finished[key]
        if meta.uid != entry.uid or meta.generation < entry.generation:
            return
        self._unread.remove(key)
        with contextlib.suppress(ValueError):  # A finish time that is no time.
            if (expiry := expiry_of(workflow)) is not None:
                self._expiries[key] = expiry
                self._schedule(key)
