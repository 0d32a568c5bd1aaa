"""The store as the controller uses it: one instance's objects, saved without being read again."""

import logging
import time
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from typing import Any, TypeVar, cast

import msgspec
from cachetools import LRUCache

from tiphys.base.errors import Conflict, Unavailable
from tiphys.kube.client.apis import WORKFLOWS
from tiphys.kube.client.client import KubeClient, RawList
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.store.store import KubeStore
from tiphys.kube.store.stored_form import is_applied, read_object, spec_of
from tiphys.kube.store.workflow_writer import Packing, WorkflowWriter
from tiphys.ports.store import Change, is_older
from tiphys.spec import keys
from tiphys.spec.causes import other_cause, set_cause
from tiphys.spec.selectors import within_instance
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import CronWorkflow, Resource, Workflow
from tiphys.spec.types.status import COMPLETED, Phase

R = TypeVar("R", bound=Resource)
log = logging.getLogger(__name__)

# For the specs of unfinished workflows. One that does not fit costs a read when it is next saved.
_CACHE_BYTES = 32 * 2**20
_ENTRY_BYTES = 1000


class _CachedWriter(msgspec.Struct):
    version: str
    writer: WorkflowWriter


def _size_of(cached: _CachedWriter) -> int:
    return cached.writer.spec_size + _ENTRY_BYTES


class ControllerStore(KubeStore):
    def __init__(
        self,
        client: KubeClient,
        *,
        namespace: str | None = None,
        instance_id: str = "",
        packing: Packing | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(client, watched=namespace, packing=packing)
        self._instance_id = instance_id
        self._clock = clock
        self._writers = LRUCache[str, _CachedWriter](_CACHE_BYTES, _size_of)  # By UID.

    async def create(self, resource: R) -> R:
        if self._instance_id and isinstance(resource, Workflow):
            resource.metadata.labels[keys.INSTANCE_ID] = self._instance_id
        return await super().create(resource)

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """A malformed workflow is first ended with the reason, so the engine never meets one."""
        if kind is not Workflow:
            return await super().get(kind, namespace, name)
        body = await self._client.get(WORKFLOWS, namespace, name)
        workflow, problem = read_object(body, Workflow)
        if problem:
            await self._end_malformed(workflow, problem)
            return cast(R, workflow)
        offloaded_as = workflow.status.offload_node_status_version
        await self._load_offloaded(workflow)
        if workflow.status.offload_node_status_version:
            # Taken as it is, it would look as though none of its steps had run.
            raise Unavailable(f"the nodes of {name} are offloaded, but not in `persistence`")
        if workflow.metadata.labels.get(keys.COMPLETED) != "true":
            spec, is_tracked = spec_of(body), is_applied(body)
            writer = WorkflowWriter(self._packing, spec, offloaded_as, is_tracked=is_tracked)
            self._cache(workflow, writer)
        return cast(R, workflow)

    async def save(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        # It is put back only after a write that succeeded, since encoding advances the writer.
        cached = self._writers.pop(workflow.metadata.uid, None)
        if cached is not None and cached.version == workflow.metadata.resource_version:
            writer = cached.writer
            await self._write(workflow, writer, changed_nodes)
        else:
            writer = await self._writer_for(workflow)
            await self._write(workflow, writer, None)
        if workflow.metadata.labels.get(keys.COMPLETED) != "true":
            self._cache(workflow, writer)

    async def watch(
        self, kind: type[R], *, selector: str = ""
    ) -> AsyncGenerator[Change | None, None]:
        async with aclosing(super().watch(kind, selector=selector)) as changes:
            async for change in changes:
                if change is not None and change.deleted:
                    self._writers.pop(change.metadata.uid, None)
                yield change

    async def _page(
        self, kind: type[R], namespace: str | None, selector: str, limit: int, after: str
    ) -> RawList:
        return await super()._page(kind, namespace or self._watched, selector, limit, after)

    def _previews(self, kind: type[Resource], selector: str) -> bool:
        # The controller reads each workflow that it hears of, so old news does it no harm.
        return kind is Workflow and bool(selector)

    def _narrow(self, kind: type[Resource], selector: str) -> str:
        if kind not in (Workflow, CronWorkflow):
            return selector
        return within_instance(selector, self._instance_id)

    def _cache(self, workflow: Workflow, writer: WorkflowWriter) -> None:
        uid, version = workflow.metadata.uid, workflow.metadata.resource_version
        known = self._writers.get(uid)
        if known is not None and (known.version == version or is_older(version, known.version)):
            return
        self._writers[uid] = _CachedWriter(version, writer)

    async def _end_malformed(self, workflow: Workflow, problem: str) -> None:
        """Patch in the outcome and nothing else, so that its author can see what they wrote."""
        metadata, status = workflow.metadata, workflow.status
        patch: dict[str, Any] = {}
        if status.phase not in COMPLETED:
            status.phase = Phase.FAILED
            set_cause(status, other_cause(f"invalid spec: {problem}"))
            status.finished_at = to_timestamp(self._clock())
            status.started_at = status.started_at or status.finished_at
            patch["status"] = status
        elif metadata.labels.get(keys.COMPLETED) == "true":
            return
        patch["metadata"] = {
            "resourceVersion": metadata.resource_version,
            "labels": {keys.PHASE: status.phase, keys.COMPLETED: "true"},
        }
        try:
            reply = await self._client.patch(
                WORKFLOWS, metadata.namespace, metadata.name, patch, metadata_only=True
            )
        except Conflict as error:
            raise Unavailable(str(error)) from None
        workflow.metadata = read_metadata(reply)
        where = {"namespace": metadata.namespace, "workflow": metadata.name}
        log.warning("Ended a malformed workflow: %s", problem, extra=where)
