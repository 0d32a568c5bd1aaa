"""The controller: a task for each unfinished workflow."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from random import Random

from tiphys.base.call_limiter import CallLimiter
from tiphys.base.errors import Unusable
from tiphys.controller.context import ControllerContext
from tiphys.controller.locks.manager import LockManager
from tiphys.controller.locks.memory_table import MemoryLockTable
from tiphys.controller.lookups import Lookups
from tiphys.controller.reconciler import Reconciler
from tiphys.expressions.host import THIS_MACHINE, Host
from tiphys.ports.given import Given
from tiphys.ports.listener import Listener
from tiphys.ports.locks import LockTable
from tiphys.ports.ownership import Ownership
from tiphys.ports.runner import Runner
from tiphys.ports.settings import Settings
from tiphys.ports.store import Change, Store
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.stores.given import NothingGiven
from tiphys.stores.shared_watch import SharedWatch

_UNFINISHED = f"{keys.COMPLETED}!=true"
# How often to see whether the process that owned a workflow has died.
_OWNER_CHECK_INTERVAL = 1.0

_Key = tuple[str, str]


class Controller:
    def __init__(
        self,
        store: Store,
        runner: Runner,
        settings: Settings,
        *,
        locks: Callable[[], LockTable] | None = None,
        listener: Listener | None = None,
        ownership: Ownership | None = None,
        given: Given | None = None,
        namespace: str | None = None,
        own_namespace: str | None = None,
        clock: Callable[[], float] = time.time,
        random: Random | None = None,
        former_leader_may_act: Callable[[], bool] = lambda: False,
        host: Host = THIS_MACHINE,
        lazy_save_delay: float = 1.0,
    ) -> None:
        """`namespace` limits what it drives. `own_namespace` holds the caches of all workflows.

        `random` spreads out retries, while expressions draw from `host`. A change that nothing
        waits for, such as Pending to Running, is stored within `lazy_save_delay` seconds.
        """
        listener = listener or Listener()
        random = random or Random()
        given = given or NothingGiven()
        desk = LockManager(
            store, given, locks or partial(MemoryLockTable, listener), settings, random
        )
        lookups = Lookups(store, given, own_namespace, clock, random)
        self._around = ControllerContext(
            store,
            runner,
            settings,
            desk,
            lookups,
            listener,
            clock,
            random,
            former_leader_may_act,
            host,
            lazy_save_delay,
        )
        self._ownership = ownership
        self._namespace = namespace
        self._loading = CallLimiter()
        self._unfinished = SharedWatch(store, _UNFINISHED)
        self._reconcilers: dict[_Key, Reconciler] = {}
        self._owned_elsewhere: set[_Key] = set()
        self._unheard: set[_Key] = set()  # Found at the start, and may hold locks.
        self._is_listed = False
        self._users = 0

    async def run(self) -> None:
        """Drive every unfinished workflow, until cancelled."""
        self._users += 1
        try:
            async with asyncio.TaskGroup() as tasks:
                if self._ownership is not None:
                    tasks.create_task(self._adopt_orphans(tasks))
                async for change in self._around.store.watch(Workflow, selector=_UNFINISHED):
                    if change is None:
                        self._is_listed = True
                        self._heard_from(None)
                    elif self._namespace in (None, "", change.metadata.namespace):
                        self._notice(tasks, change)
        finally:
            await self._leave()

    async def drive(self, namespace: str, name: str) -> Workflow | None:
        """Drive one workflow that the caller owns to its end. None if it is deleted."""
        reconciler = Reconciler(self._around, namespace, name, self._loading)

        async def watch() -> None:
            try:
                async with aclosing(self._unfinished.changes_of(namespace, name)) as changes:
                    async for change in changes:
                        if change is not None:
                            reconciler.notice(change)
            except Unusable as error:
                self._around.listener.fault(None, error)

        self._users += 1
        self._around.locks.restored.set()  # The table is shared, and knows the other holders.
        watcher = asyncio.create_task(watch())
        try:
            await asyncio.sleep(0)  # A shared watch tells only of what follows, so join it first.
            return await reconciler.keep()
        finally:
            watcher.cancel()
            await asyncio.wait([watcher])
            await self._leave()

    def _notice(self, tasks: asyncio.TaskGroup, change: Change) -> None:
        key = (change.metadata.namespace, change.metadata.name)
        if reconciler := self._reconcilers.get(key):
            reconciler.notice(change)
        elif change.deleted:
            self._owned_elsewhere.discard(key)
        else:
            self._take(tasks, key)

    def _take(self, tasks: asyncio.TaskGroup, key: _Key) -> None:
        if self._ownership is not None and not self._ownership.try_claim(*key):
            self._owned_elsewhere.add(key)
            return
        self._owned_elsewhere.discard(key)
        if not self._is_listed:
            self._unheard.add(key)
        self._reconcilers[key] = self._new_reconciler(key)
        tasks.create_task(self._keep(key))

    def _new_reconciler(self, key: _Key) -> Reconciler:
        return Reconciler(self._around, *key, self._loading, partial(self._heard_from, key))

    async def _keep(self, key: _Key) -> None:
        try:
            await self._reconcilers[key].keep()
            # It may have been retried, or made anew, while we were clearing up after it.
            while self._reconcilers[key].has_successor():
                self._reconcilers[key] = self._new_reconciler(key)
                await self._reconcilers[key].keep()
        finally:
            del self._reconcilers[key]
            if self._ownership is not None:
                self._ownership.release(*key)

    def _heard_from(self, key: _Key | None) -> None:
        if key is not None:
            self._unheard.discard(key)
        if self._is_listed and not self._unheard:
            self._around.locks.restored.set()

    async def _adopt_orphans(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await asyncio.sleep(_OWNER_CHECK_INTERVAL)
            for key in sorted(self._owned_elsewhere):
                self._take(tasks, key)

    async def _leave(self) -> None:
        self._users -= 1
        if not self._users:
            await self._around.locks.close()
