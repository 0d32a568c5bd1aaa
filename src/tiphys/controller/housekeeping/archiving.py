"""Copying finished workflows to the archive, and removing them from it after `archiveTTL`."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from tiphys.base.errors import Conflict, NotFound, PortError
from tiphys.controller.housekeeping.index import Entry, entry_of
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.listener import ARCHIVE_QUEUE, Listener
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.selectors import from_object
from tiphys.spec.ttl import parse_ttl
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

log = logging.getLogger(__name__)

_EXPIRY_SECONDS = 60


class Archiving:
    def __init__(
        self,
        store: Store,
        archive: Callable[[], WorkflowArchive | None],
        settings: Settings,
        namespace: str | None,
        listener: Listener,
        clock: Callable[[], float],
        workers: int = 1,
    ) -> None:
        self._store, self._archive, self._settings = store, archive, settings
        self._namespace, self._clock = namespace, clock
        self._copying = WorkQueue(
            "Archiving", self.copy_now, listener, clock, workers=workers, name=ARCHIVE_QUEUE
        )
        self._expiring = WorkQueue("archiveTTL", self._expire, listener, clock, workers=1)
        self._last_copy_failed = False

    def see(self, entry: Entry) -> None:
        if entry.awaits_archive:
            self._copying.add(entry.key)

    async def run(self) -> None:
        self._expiring.add(("", ""))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._copying.run())
            tasks.create_task(self._expiring.run())

    async def copy_now(self, key: Key) -> float | None:
        if (archive := self._archive()) is None:
            # The settings may be gone by mistake, so the workflow stays until they are back.
            return self._clock() + _EXPIRY_SECONDS
        if self._last_copy_failed:
            # In an outage, find out before reading one large workflow after another.
            with contextlib.suppress(NotFound):
                await archive.get("")
        with contextlib.suppress(NotFound):
            workflow = await self._store.get(Workflow, *key)
            if entry_of(workflow.metadata).awaits_archive:
                await self._copy_and_mark(archive, workflow)
        return None

    async def _copy_and_mark(self, archive: WorkflowArchive, workflow: Workflow) -> None:
        meta = workflow.metadata
        persistence = (await self._settings.of(meta)).persistence or {}
        selector = from_object(persistence.get("archiveLabelSelector"))
        is_wanted = selector.matches(meta.labels)
        if is_wanted:
            if workflow.status.offload_node_status_version and not workflow.status.nodes:
                raise PortError("its offloaded nodes cannot be read")
            self._last_copy_failed = True
            await archive.put(workflow)
            self._last_copy_failed = False

        def mark(current: Workflow) -> None:
            if current.metadata.resource_version != meta.resource_version:
                raise Conflict(f"workflow {meta.name} changed while it was being archived")
            if is_wanted:
                current.metadata.labels[keys.ARCHIVING_STATUS] = keys.ARCHIVED
            else:
                del current.metadata.labels[keys.ARCHIVING_STATUS]

        await self._store.edit(Workflow, meta.namespace, meta.name, mark)

    async def expire_now(self) -> None:
        ttls = [ttl for ttl in map(_ttl_of, await self._settings.in_use()) if ttl > 0]
        if not ttls or (archive := self._archive()) is None:
            return
        for namespace in await archive.namespaces_finished_before(self._clock() - min(ttls)):
            ttl = _ttl_of(await self._settings.of(ObjectMeta(namespace=namespace)))
            if ttl > 0 and self._namespace in (None, "", namespace):
                count = await archive.delete_finished_before(self._clock() - ttl, namespace)
                if count:
                    log.info("Removed %d workflows from the archive under archiveTTL", count)

    async def _expire(self, _: Key) -> float:
        await self.expire_now()
        return self._clock() + _EXPIRY_SECONDS


def _ttl_of(config: Config) -> float:
    persistence = config.persistence or {}
    return parse_ttl(str(persistence.get("archiveTTL") or "")) if persistence.get("archive") else 0
