"""The backend behind `--server`: Argo's REST API, as a Tiphys or an Argo server offers it."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec

from tiphys.base.errors import Forbidden
from tiphys.client import streams as remote_streams
from tiphys.client.http import Connection, path_of
from tiphys.operations.fields import parse_terms
from tiphys.operations.requests import (
    REFUSE,
    RERUN,
    NodeValues,
    Refused,
    ResubmitOptions,
    RetryOptions,
    SubmitOptions,
)
from tiphys.ports.store import Page
from tiphys.service.backend import (
    ArtifactRequest,
    Backend,
    LogEntry,
    LogOptions,
    Query,
    WorkflowEvent,
)
from tiphys.service.options import Options
from tiphys.service.selection import Selection
from tiphys.spec import keys
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.yaml.decoding import decode

R = TypeVar("R", bound=Resource)

# Each kind's collection, and the key that holds it in a request.
_KINDS: dict[type[Resource], tuple[str, str]] = {
    Workflow: ("workflows", "workflow"),
    WorkflowTemplate: ("workflow-templates", "template"),
    ClusterWorkflowTemplate: ("cluster-workflow-templates", "template"),
    CronWorkflow: ("cron-workflows", "cronWorkflow"),
}
_ARCHIVE = "api/v1/archived-workflows"
_BULK = ("nodes", "compressedNodes", "storedTemplates", "storedWorkflowTemplateSpec")
_SUMMARIES = "-" + ",".join(f"items.status.{name}" for name in _BULK)
# What Argo's field selectors know. The rest is applied here.
_SELECTABLE = ("metadata.name", "metadata.namespace", "spec.startedAt")


@asynccontextmanager
async def open_remote_backend(options: Options) -> AsyncIterator[Backend]:
    if options.instance_id:
        raise Refused("an instance ID does not go with --server, which has its own")
    server = Connection(options)
    try:
        namespace = options.namespace
        if not namespace:
            namespace = msgspec.json.decode(await server.get("api/v1/info")).get("managedNamespace")
        yield RemoteBackend(server, namespace or "default")
    finally:
        await server.close()


class RemoteBackend:
    def __init__(self, server: Connection, namespace: str) -> None:
        self.namespace = namespace
        self._server = server

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        return _read(await self._server.get(_path(kind, namespace, name)), kind)

    async def get_try(self, namespace: str, name: str) -> Workflow:
        if "@" not in name[1:]:
            return await self.get(Workflow, namespace, name)
        if not await self._is_tiphys():
            raise Refused("Argo keeps no earlier tries of a workflow")
        path = path_of("tiphys", "v1", "tries", namespace, name)
        return _read(await self._server.get(path), Workflow)

    async def list_page(self, kind: type[R], query: Query) -> Page[R]:
        parameters: dict[str, object] = {}
        if kind is Workflow:
            # Unless it counts, Argo gives a next page only if the archive has one.
            counting = _workflow_filters(query, "ext.showRemainingItemCount=true")
            parameters = counting | {"archived": "false"}
        return await self._page(kind, _path(kind, query.namespace or ""), query, parameters)

    async def lint(self, resource: R) -> R:
        return await self._write("POST", resource, "lint") if type(resource) in _KINDS else resource

    async def create(self, resource: R, *, dry_run: bool = False) -> R:
        if dry_run and not isinstance(resource, Workflow):
            return await self.lint(resource)  # Argo would store it, whatever createOptions say.
        return await self._write("POST", resource, **({"serverDryRun": True} if dry_run else {}))

    async def update(self, resource: R) -> R:
        kind, metadata = type(resource), resource.metadata
        if kind is Workflow or not metadata.name:
            raise Refused("only a template or a CronWorkflow with a name can be updated")
        if kind in _KINDS:  # Argo insists on a version, and does not keep its own label.
            stored = await self.get(kind, metadata.namespace or self.namespace, metadata.name)
            metadata.resource_version = (
                metadata.resource_version or stored.metadata.resource_version
            )
            if instance_id := stored.metadata.labels.get(keys.INSTANCE_ID):
                metadata.labels[keys.INSTANCE_ID] = instance_id
        return await self._write("PUT", resource, metadata.name)

    async def delete(
        self,
        kind: type[Resource],
        namespace: str,
        name: str,
        *,
        force: bool = False,
        orphan: bool = False,
    ) -> None:
        query = {"force": force, "deleteOptions.propagationPolicy": "Orphan" * orphan}
        await self._server.send("DELETE", _path(kind, namespace, name), None, query)

    async def submit_from(
        self, kind: type[Resource], namespace: str, name: str, options: SubmitOptions
    ) -> Workflow:
        body = {"resourceKind": kind.__name__, "resourceName": name, "submitOptions": options}
        path = _path(Workflow, namespace, "submit")
        return _read(await self._server.send("POST", path, body), Workflow)

    async def suspend(self, namespace: str, name: str) -> Workflow:
        return await self._act(namespace, name, "suspend", {})

    async def resume(self, namespace: str, name: str, node_selector: str = "") -> Workflow:
        return await self._act(namespace, name, "resume", {"nodeFieldSelector": node_selector})

    async def stop(
        self, namespace: str, name: str, node_selector: str = "", message: str = ""
    ) -> Workflow:
        body = {"nodeFieldSelector": node_selector, "message": message}
        return await self._act(namespace, name, "stop", body)

    async def terminate(self, namespace: str, name: str) -> Workflow:
        return await self._act(namespace, name, "terminate", {})

    async def set_nodes(
        self, namespace: str, name: str, node_selector: str, values: NodeValues
    ) -> Workflow:
        body = {
            "nodeFieldSelector": node_selector,
            "phase": values.phase,
            "message": values.message,
            "outputParameters": msgspec.json.encode(values.output_parameters).decode(),
        }
        return await self._act(namespace, name, "set", body)

    async def retry(self, namespace: str, name: str, options: RetryOptions) -> Workflow:
        await self._check_for_argo(options, lambda: self.get(Workflow, namespace, name))
        return await self._act(namespace, name, "retry", options)

    async def resubmit(self, namespace: str, name: str, options: ResubmitOptions) -> Workflow:
        await self._check_for_argo(options, lambda: self.get(Workflow, namespace, name))
        return await self._act(namespace, name, "resubmit", options)

    async def set_cron_suspended(self, namespace: str, name: str, suspended: bool) -> CronWorkflow:
        path = _path(CronWorkflow, namespace, name, "suspend" if suspended else "resume")
        return _read(await self._server.send("PUT", path, {}), CronWorkflow)

    def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        return remote_streams.watch(self._server, query)

    def logs(
        self, namespace: str, name: str, options: LogOptions
    ) -> AsyncGenerator[LogEntry, None]:
        return remote_streams.logs(self._server, _path(Workflow, namespace, name, "log"), options)

    def read_artifact(self, request: ArtifactRequest) -> AsyncGenerator[bytes, None]:
        return remote_streams.read_artifact(self._server, request)

    async def list_artifact(self, request: ArtifactRequest) -> list[str]:
        return await remote_streams.list_artifact(self._server, request)

    async def list_archived(self, query: Query) -> Page[Workflow]:
        parameters = _workflow_filters(query) | {"namespace": query.namespace, "stablePages": True}
        return await self._page(Workflow, _ARCHIVE, query, parameters)

    async def get_archived(self, uid: str) -> Workflow:
        return _read(await self._server.get(f"{_ARCHIVE}/{path_of(uid)}"), Workflow)

    async def delete_archived(self, uid: str) -> None:
        await self._server.send("DELETE", f"{_ARCHIVE}/{path_of(uid)}", None)

    async def retry_archived(self, uid: str, options: RetryOptions) -> Workflow:
        await self._check_for_argo(options, lambda: self.get_archived(uid))
        return await self._act_on_archived(uid, "retry", options)

    async def resubmit_archived(self, uid: str, options: ResubmitOptions) -> Workflow:
        await self._check_for_argo(options, lambda: self.get_archived(uid))
        return await self._act_on_archived(uid, "resubmit", options)

    async def archived_label_keys(self) -> list[str]:
        return await self._labels("keys", {})

    async def archived_label_values(self, key: str) -> list[str]:
        return await self._labels("values", {"listOptions.labelSelector": key})

    async def _labels(self, what: str, query: dict[str, str]) -> list[str]:
        path = f"{_ARCHIVE}-label-{what}"
        try:
            answer = await self._server.get(path, query)
        except Forbidden:
            answer = await self._server.get(path, query | {"namespace": self.namespace})
        return list(msgspec.json.decode(answer).get("items") or ())

    async def _page(
        self, kind: type[R], path: str, query: Query, parameters: Mapping[str, object]
    ) -> Page[R]:
        selection = Selection.of(query)
        paging = {
            "listOptions.labelSelector": query.selector,
            "listOptions.limit": query.limit,
            "listOptions.continue": query.after,
        }
        answer = msgspec.json.decode(await self._server.get(path, {**paging, **parameters}))
        items = (decode(item, kind, strict=False) for item in answer.get("items") or ())
        rest = (answer.get("metadata") or {}).get("continue", "")
        return Page(list(filter(selection.matches_fields, items)), rest)

    async def _write(self, method: str, resource: R, *below: str, **more: Any) -> R:
        kind, namespace = type(resource), resource.metadata.namespace or self.namespace
        if kind in _KINDS:
            path, key = _path(kind, namespace, *below), _KINDS[kind][1]
        elif await self._is_tiphys():
            plural = f"{kind.__name__.lower()}s"
            path, key = path_of("tiphys", "v1", "objects", namespace, plural), "object"
        else:
            raise Refused(f"Argo's API cannot store a {kind.__name__}. Use kubectl or --kube.")
        return _read(await self._server.send(method, path, {key: resource, **more}), kind)

    async def _act(self, namespace: str, name: str, verb: str, body: Any) -> Workflow:
        path = _path(Workflow, namespace, name, verb)
        return _read(await self._server.send("PUT", path, body), Workflow)

    async def _act_on_archived(self, uid: str, verb: str, options: Any) -> Workflow:
        # Argo creates the workflow in the namespace that the request names.
        namespace = (await self.get_archived(uid)).metadata.namespace
        body = msgspec.to_builtins(options) | {"namespace": namespace}
        path = f"{_ARCHIVE}/{path_of(uid, verb)}"
        return _read(await self._server.send("PUT", path, body), Workflow)

    async def _check_for_argo(
        self, options: RetryOptions | ResubmitOptions, get: Callable[[], Awaitable[Workflow]]
    ) -> None:
        """Argo's server passes over the fields that are ours, so they are refused or met here."""
        if options.affected_steps == RERUN:
            lack = "run the affected steps again"
        elif isinstance(options, RetryOptions):
            lack = "retry with --from or --file" * options.is_rerun
        else:
            lack = "resubmit with another priority" * (options.priority is not None)
        keeps_steps = isinstance(options, RetryOptions) or options.memoized
        may_mix = keeps_steps and options.parameters and options.affected_steps == REFUSE
        if not (lack or may_mix) or await self._is_tiphys():
            return
        if lack:
            raise Refused(f"Argo's API cannot {lack}")
        from tiphys.operations.retry import retry

        trial = RetryOptions(parameters=options.parameters, affected_steps=REFUSE)
        retry(await get(), time.time(), options if isinstance(options, RetryOptions) else trial)

    async def _is_tiphys(self) -> bool:
        return b"tiphys" in await self._server.get("api/v1/version")


def _path(kind: type[Resource], namespace: str, *below: str) -> str:
    if kind not in _KINDS:
        raise Refused(f"Argo's API does not serve the kind {kind.__name__}")
    if "" in below:
        raise Refused("a name cannot be empty")
    return path_of("api", "v1", _KINDS[kind][0], *([namespace] if kind.namespaced else []), *below)


def _read(content: bytes, kind: type[R]) -> R:
    return decode(content, kind, strict=False)


def _workflow_filters(query: Query, *more: str) -> dict[str, object]:
    parameters: dict[str, object] = {"fields": _SUMMARIES}
    terms = parse_terms(query.field_selector)
    sent = [f"{t.field}{t.operator}{t.value}" for t in terms if t.field in _SELECTABLE]
    sent = [text for text in sent if "," not in text and not text.startswith("metadata.namespace!")]
    has_name = any(term.field == "metadata.name" for term in terms)
    if query.name_prefix and "," not in query.name_prefix and not has_name:
        sent.append(f"metadata.name={query.name_prefix}")
        parameters["nameFilter"] = "Prefix"
    for field, operator, value in terms:
        if (field, operator) == ("metadata.creationTimestamp", ">"):
            parameters["createdAfter"] = value
        elif (field, operator) == ("spec.finishedAt", "<"):
            parameters["finishedBefore"] = value
    return parameters | {"listOptions.fieldSelector": ",".join([*sent, *more])}
