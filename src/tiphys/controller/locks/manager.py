"""Between the workflows and the lock table: semaphore sizes, and who holds what after a restart."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cached_property
from random import Random
from typing import Any

from msgspec import structs

from tiphys.base.backoff import persist
from tiphys.base.errors import NotFound, PortError, Unusable
from tiphys.controller.locks.holdings import Holdings
from tiphys.engine.locks import holder_of, parallelism_locks, stored_holdings, stored_waiters
from tiphys.ports.given import Given
from tiphys.ports.locks import Claim, LockAnswer, LockTable, workflow_of
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec import locks
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.spec.types.status import Phase

_NO_LIMIT = 2**31 - 1


class LockManager:
    def __init__(
        self,
        store: Store,
        given: Given,
        open_table: Callable[[], LockTable],
        settings: Settings,
        random: Random,
    ) -> None:
        self._random = random
        self._store, self._given = store, given
        self._open_table = open_table
        self._settings = settings
        self._users: set[str] = set()  # The workflows that the table may know of.
        self._sized: dict[tuple[str, str], set[str]] = {}  # Semaphores, by their ConfigMap.
        self._slots: dict[str, ObjectMeta] = {}  # Each with a namespace whose settings size it.
        self._watchers: dict[str, asyncio.Task[None]] = {}  # By the kind of lock.
        self._reading = asyncio.Lock()
        # Nothing is granted until every stored holder has been heard.
        self.restored = asyncio.Event()

    @cached_property
    def _table(self) -> LockTable:
        return self._open_table()

    def restore(self, workflow: Workflow, config: Config) -> Holdings:
        """Make the table agree with a workflow that has just been read."""
        own = holder_of(workflow)
        holdings = stored_holdings(workflow)
        slots = parallelism_locks(config, workflow.metadata.namespace)
        if slots and workflow.status.phase == Phase.RUNNING:
            holdings.setdefault(own, []).extend(slots)
        waiters = stored_waiters(workflow)
        is_waiting = workflow.status.phase == Phase.PENDING
        claimed = Holdings(holdings)
        if not (holdings or waiters or is_waiting or own in self._users):
            return claimed
        self._users.add(own)
        self._table.keep_only(own, {own, *holdings, *waiters})
        for holder, names in holdings.items():
            self._table.request(Claim(holder, tuple(names)), claimed.hear, held=True)
        return claimed

    async def acquire(
        self, workflow: ObjectMeta, claim: Claim, answer: Callable[[LockAnswer], None]
    ) -> None:
        await self.restored.wait()
        sizes = []
        try:
            for lock in claim.locks:
                if (size := await self._given_size(lock, workflow)) is None:
                    await self._learn_size(lock, workflow)
                else:
                    sizes.append((lock, size))
        except PortError as error:
            answer(LockAnswer(claim.holder, error=str(error)))
            return
        self._users.add(workflow_of(claim.holder))
        self._table.request(structs.replace(claim, sizes=tuple(sizes)), answer)

    def release(self, holder: str) -> None:
        self._table.release(holder)

    def forget(self, namespace: str, name: str) -> None:
        """The workflow has finished, or is gone."""
        workflow = f"{namespace}/{name}"
        if workflow in self._users:
            self._users.remove(workflow)
            self._table.keep_only(workflow, ())

    async def close(self) -> None:
        while self._watchers:
            _, watcher = self._watchers.popitem()
            watcher.cancel()
            await asyncio.wait([watcher])
        self._sized.clear()
        self._slots.clear()
        self._users.clear()
        if (table := self.__dict__.pop("_table", None)) is not None:
            await table.close()

    async def _given_size(self, lock: str, workflow: ObjectMeta) -> int | None:
        """The size that the run's own ConfigMaps give the lock, which no other run may take up."""
        namespace, kind, rest = locks.split_lock(lock)
        if kind == "Parallelism":
            own = _slots_in(await self._settings.of(workflow), lock)
            shared = await self._settings.of(ObjectMeta(namespace=workflow.namespace))
            return None if own == _slots_in(shared, lock) else own
        name, _, key = rest.partition("/")
        if kind == "ConfigMap" and (
            source := await self._given.find(workflow, ConfigMap, namespace, name)
        ):
            return _size_in(source, key)
        return None

    async def _learn_size(self, lock: str, workflow: ObjectMeta) -> None:
        namespace, kind, rest = locks.split_lock(lock)
        if kind == "Parallelism":
            self._slots[lock] = ObjectMeta(namespace=workflow.namespace)
            await self._size_slot(lock)
            self._watch(kind, self._follow_slots)
        if kind != "ConfigMap":
            return
        source = (namespace, rest.partition("/")[0])
        async with self._reading:
            if lock not in self._sized.get(source, ()):
                await self._read_size(lock)
                self._sized.setdefault(source, set()).add(lock)
        self._watch(kind, self._follow_sizes)

    def _watch(self, kind: str, follow: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def watch() -> None:
            with suppress(Unusable):  # The watch of workflows meets it too, and reports it.
                await follow()

        if kind not in self._watchers:
            self._watchers[kind] = asyncio.create_task(watch())

    async def _size_slot(self, lock: str) -> None:
        config = await self._settings.of(self._slots[lock])
        self._table.set_limit(lock, _slots_in(config, lock))

    async def _read_size(self, lock: str) -> None:
        namespace, _, rest = locks.split_lock(lock)
        name, _, key = rest.partition("/")
        try:
            source = await persist(
                lambda: self._store.get(ConfigMap, namespace, name), self._random
            )
        except NotFound:
            raise PortError(
                f"the semaphore's ConfigMap {namespace}/{name} does not exist"
            ) from None
        self._table.set_limit(lock, _size_in(source, key))

    async def _follow_slots(self) -> None:
        async for _ in self._settings.changes():
            for lock in list(self._slots):
                with suppress(PortError):  # The last good size stays in force.
                    await self._size_slot(lock)

    async def _follow_sizes(self) -> None:
        async for change in self._store.watch(ConfigMap):
            if change is None or change.deleted:
                continue
            async with self._reading:
                source = (change.metadata.namespace, change.metadata.name)
                for lock in sorted(self._sized.get(source, ())):
                    try:
                        await self._read_size(lock)
                    except PortError:
                        continue  # The last good size stays in force.


def _slots_in(config: Config, lock: str) -> int:
    is_global = lock == locks.CONTROLLER_PARALLELISM
    limit = config.parallelism if is_global else config.parallelism_in(locks.split_lock(lock)[0])
    return limit if limit > 0 else _NO_LIMIT


def _size_in(source: ConfigMap, key: str) -> int:
    name, text = source.metadata.name, source.data.get(key, "").strip()
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise PortError(f"the key '{key}' of ConfigMap {name} must hold the semaphore's size")
    return int(text)
