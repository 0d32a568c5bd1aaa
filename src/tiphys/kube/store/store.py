"""The Store on Kubernetes: Argo's custom resources, read live and written conditionally."""

import logging
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from typing import Any, TypeVar

import msgspec

from tiphys.base.backoff import Backoff
from tiphys.base.errors import Conflict, NotFound, PortError
from tiphys.kube.client import apis
from tiphys.kube.client.client import KubeClient, RawList
from tiphys.kube.client.errors import Expired, Invalid
from tiphys.kube.client.listing import version_to_list_at
from tiphys.kube.client.watch import read_metadata, watch
from tiphys.kube.store.stored_form import (
    fields_of,
    read_object,
    read_summary,
    spec_of,
    with_changes,
)
from tiphys.kube.store.workflow_writer import Packing, WorkflowWriter
from tiphys.ports.store import Change, Page
from tiphys.spec.types import kinds
from tiphys.spec.types.kinds import Resource, Workflow

R = TypeVar("R", bound=Resource)
log = logging.getLogger(__name__)

APIS: dict[type[Resource], apis.Api] = {
    kinds.Workflow: apis.WORKFLOWS,
    kinds.WorkflowTemplate: apis.WORKFLOW_TEMPLATES,
    kinds.ClusterWorkflowTemplate: apis.CLUSTER_WORKFLOW_TEMPLATES,
    kinds.CronWorkflow: apis.CRON_WORKFLOWS,
    kinds.WorkflowEventBinding: apis.WORKFLOW_EVENT_BINDINGS,
    kinds.ConfigMap: apis.CONFIG_MAPS,
    kinds.Secret: apis.SECRETS,
}
# The server cannot leave nodes out of a list, and each workflow may be a megabyte.
WORKFLOWS_PER_PAGE = 100
EDIT_ATTEMPTS = 30
# Room above the size limit, so that a workflow that has reached it can still be ended or stopped.
EDIT_SLACK = 128 * 2**10


class Unreadable(Invalid):
    """The stored object does not have the shape of its kind."""


class KubeStore:
    """The store as a client or the server uses it. `ControllerStore` adds what a controller needs.

    Watches cover the namespace `watched`, or all. Unless `patient`, a watch raises a fault that
    will not pass, such as Forbidden, since someone is waiting for its answer.
    """

    def __init__(
        self,
        client: KubeClient,
        *,
        watched: str | None = None,
        packing: Packing | None = None,
        patient: bool = True,
    ) -> None:
        self._client = client
        self._watched = watched
        self._packing = packing or Packing()
        self._patient = patient

    async def create(self, resource: R) -> R:
        metadata = msgspec.structs.replace(resource.metadata, uid="", resource_version="")
        body: Any = msgspec.structs.replace(resource, metadata=metadata)
        if isinstance(body, Workflow):
            writer = WorkflowWriter(self._packing, msgspec.json.encode(body.spec))
            body = await writer.encode(body, None)
        kind = type(resource)
        try:
            stored = await self._client.create(APIS[kind], metadata.namespace, body)
        except NotFound as error:
            raise _explained(error, kind) from None
        return read_object(stored, kind)[0]

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """A malformed workflow comes as an outline with a SpecError, so that it can be shown."""
        resource, problem = read_object(await self._client.get(APIS[kind], namespace, name), kind)
        if isinstance(resource, Workflow):
            await self._load_offloaded(resource)
        elif problem:
            raise Unreadable(f"{kind.__name__} {name!r} is malformed: {problem}")
        return resource

    async def list(
        self,
        kind: type[R],
        namespace: str | None = None,
        *,
        selector: str = "",
        limit: int = 500,
        after: str = "",
    ) -> Page[R]:
        if kind is Workflow:
            limit = min(limit or WORKFLOWS_PER_PAGE, WORKFLOWS_PER_PAGE)
        try:
            page = await self._page(kind, namespace, selector, limit, after)
        except Expired as error:
            if not error.next:
                raise
            return Page([], error.next)  # A slow reader goes on from where it was.
        except NotFound as error:
            raise _explained(error, kind) from None
        items: Any = [
            read_summary(item) if kind is Workflow else read_object(bytes(item), kind)[0]
            for item in page.items or ()
        ]
        return Page(items, page.metadata.next)

    async def edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R:
        backoff = Backoff(self._client.random, first=0.01, cap=0.5)
        for _ in range(EDIT_ATTEMPTS):
            if edited := await self._try_edit(kind, namespace, name, change):
                return edited
            await backoff.wait()
        raise Conflict(f"{kind.__name__} {name!r} keeps changing. Try again.")

    async def delete(
        self,
        kind: type[R],
        namespace: str,
        name: str,
        *,
        uid: str = "",
        version: str = "",
        orphan: bool = False,
    ) -> None:
        await self._client.delete(
            APIS[kind], namespace, name, uid=uid, version=version, orphan=orphan
        )

    async def save(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        await self._write(workflow, await self._writer_for(workflow), None)

    async def watch(
        self, kind: type[R], *, selector: str = ""
    ) -> AsyncGenerator[Change | None, None]:
        stream = watch(
            self._client,
            APIS[kind],
            self._watched,
            selector=self._narrow(kind, selector),
            metadata_only=True,
            patient=self._patient,
            previews=self._previews(kind, selector),
        )
        async with aclosing(stream) as events:
            async for event in events:
                yield None if event is None else Change(event.metadata, event.deleted)

    def _previews(self, kind: type[Resource], selector: str) -> bool:
        return False

    def _narrow(self, kind: type[Resource], selector: str) -> str:
        return selector

    async def _page(
        self, kind: type[R], namespace: str | None, selector: str, limit: int, after: str
    ) -> RawList:
        api, selector = APIS[kind], self._narrow(kind, selector)
        # Unlike a walk through all pages, one page is quick unless it must be searched for.
        filters_many = kind is Workflow and selector and not after
        return await self._client.list_page(
            api,
            namespace,
            selector=selector,
            limit=limit,
            after=after,
            not_older_than=await version_to_list_at(self._client, api, namespace)
            if filters_many
            else "",
        )

    async def _load_offloaded(self, workflow: Workflow) -> None:
        """Afterwards `offload_node_status_version` is set only if the nodes are not to be had."""
        metadata, status = workflow.metadata, workflow.status
        if not status.offload_node_status_version:
            return
        if offload := self._packing.offload(False):
            status.nodes = await offload.load(metadata.uid, status.offload_node_status_version)
            status.offload_node_status_version = ""
        else:
            log.warning("The nodes of %s are in a database that is not in use here", metadata.name)

    async def _writer_for(self, workflow: Workflow) -> WorkflowWriter:
        metadata = workflow.metadata
        body = await self._client.get(apis.WORKFLOWS, metadata.namespace, metadata.name)
        if read_metadata(body).resource_version != metadata.resource_version:
            raise Conflict(f"workflow {metadata.name!r} has changed since it was read")
        return WorkflowWriter(self._packing, spec_of(body))

    async def _write(
        self, workflow: Workflow, writer: WorkflowWriter, changed: Collection[str] | None
    ) -> None:
        metadata = workflow.metadata
        body = await writer.encode(workflow, changed)
        try:
            reply = await self._client.replace(
                apis.WORKFLOWS, metadata.namespace, metadata.name, body, metadata_only=True
            )
        except Conflict as error:
            # The UID is a precondition, and that of a deleted object is empty.
            if str(error).endswith(f"precondition: {metadata.uid}, UID in object meta: "):
                raise NotFound(f"workflow {metadata.name!r} has been deleted") from None
            raise
        stored = read_metadata(reply)
        metadata.resource_version, metadata.generation = stored.resource_version, stored.generation

    async def _try_edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R | None:
        body = await self._client.get(APIS[kind], namespace, name)
        resource, problem = read_object(body, kind)
        if isinstance(resource, Workflow):
            await self._load_offloaded(resource)
        before = msgspec.to_builtins(resource)
        change(resource)
        after = msgspec.to_builtins(resource)
        if before == after:
            return resource
        fields: dict[str, Any] = dict(fields_of(body))
        if not fields:
            raise Unreadable(f"{kind.__name__} {name!r} is malformed: {problem}")
        # What `change` may have put there is no licence to overwrite another version.
        resource.metadata.resource_version = before["metadata"]["resourceVersion"]
        resource.metadata.uid = before["metadata"]["uid"]
        changed = {field for field in after if before[field] != after[field]} - {"metadata"}
        for field in changed - ({"status"} if kind is Workflow and not problem else set()):
            fields[field] = _carry_over(kind, field, fields, before[field], after[field], problem)
        request: Any = fields | {"metadata": resource.metadata}
        if isinstance(resource, Workflow) and "status" in changed and not problem:
            if resource.status.offload_node_status_version:
                raise PortError(
                    f"the nodes of {name!r} are in the controller's database. Use --server."
                )
            writer = WorkflowWriter(self._packing, msgspec.json.encode(fields["spec"]))
            request = await writer.encode(resource, None, slack=EDIT_SLACK)
        try:
            reply = await self._client.replace(
                APIS[kind], namespace, name, request, metadata_only=True
            )
        except Conflict:
            return None
        resource.metadata = read_metadata(reply)
        return resource


def _carry_over(
    kind: type[Resource], field: str, fields: dict[str, Any], before: Any, after: Any, problem: str
) -> Any:
    """The stored value of a top-level field with an edit applied, and the rest as it was."""
    stored = msgspec.json.decode(fields[field]) if field in fields else None
    merged = with_changes(stored, before, after)
    if problem:
        return merged
    # An old spelling such as `schedule` would outlive the removal of what it was read as.
    alone = {"kind": kind.__name__, "metadata": {}, field: merged}
    reread, _ = read_object(msgspec.json.encode(alone), kind)
    return merged if msgspec.to_builtins(reread)[field] == after else after


def _explained(error: NotFound, kind: type[Resource]) -> PortError:
    if "could not find the requested resource" in str(error) or str(error).startswith("HTTP 404"):
        return PortError(f"the cluster has no kind {kind.__name__}. `tiphys install` has the CRDs")
    return error
