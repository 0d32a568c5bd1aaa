"""The routes behind a workflow's page. They serve our own UI, and change with it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

import msgspec
from aiohttp import web
from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.operations.graph import attempts_of
from tiphys.operations.requests import RERUN, Refused, RetryOptions
from tiphys.operations.steering import has_ended
from tiphys.ports.runner import LogLine
from tiphys.server import limits
from tiphys.server.http.replies import chunked_reply, stream_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.index.summaries import without_bulk
from tiphys.server.routes.artifacts import open_for_caller
from tiphys.server.ui_api.deltas import Deltas
from tiphys.server.ui_api.previews import Preview, preview_of
from tiphys.server.ui_api.retrying import starts_in, steps_reopened
from tiphys.service.artifacts import ArtifactReader, find_artifact
from tiphys.service.backend import LATEST, LogEntry, LogOptions
from tiphys.service.logs import WorkflowLogs
from tiphys.service.service import Service
from tiphys.service.templates import template_of_node
from tiphys.service.why import explain_stored
from tiphys.spec import keys, locations
from tiphys.spec.names import pod_name
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType
from tiphys.spec.types.template import Template, container_names
from tiphys.spec.yaml.writing import to_yaml

routes = Routes()

OWN = "/tiphys/v1"
_ONE = f"{OWN}/workflows/{{namespace}}/{{name}}"
_PERSISTED = "Persisted"
# Between updates a stream rests at least this long, and so many times as long as the last took.
_REST_SECONDS = 0.2
_REST_RATIO = 4
_LONGEST_REST_SECONDS = 3


async def _load(call: Call, name: str = "") -> Workflow:
    """The workflow that the address names. One from the archive is labelled as in a list."""
    namespace, name, uid = call.namespace, name or call.name, call.query.get("uid", "")
    if name == LATEST:
        return await call.backend.get(Workflow, namespace, name)
    with suppress(NotFound):
        workflow = await call.caller.store.get(Workflow, namespace, name)
        if uid in ("", workflow.metadata.uid):
            return workflow
    try:
        if uid:
            workflow = await call.backend.get_archived(uid)
        else:
            workflow = await call.backend.get(Workflow, namespace, name)
    except Refused:  # There is no archive.
        raise NotFound(f"there is no workflow {name} with the UID {uid}") from None
    if workflow.metadata.namespace != namespace:
        raise NotFound(f"the namespace {namespace} has no workflow with the UID {uid}")
    if has_ended(workflow):  # Otherwise it was created just now.
        workflow.metadata.labels[keys.ARCHIVING_STATUS] = _PERSISTED
    return workflow


def _node_in(workflow: Workflow, call: Call) -> Node:
    if (node := workflow.status.nodes.get(call.path["node"])) is None:
        raise NotFound(f"workflow {workflow.metadata.name} has no node {call.path['node']}")
    return node


@routes.add("GET", f"{_ONE}/stream")
async def stream(call: Call) -> web.StreamResponse:
    clock = asyncio.get_running_loop().time

    async def messages() -> AsyncGenerator[Any, None]:
        deltas, index = Deltas(), call.site.index
        workflow = await _load(call)
        yield deltas.message_for(workflow)
        key = (workflow.metadata.namespace, workflow.metadata.name)
        version: str | None = workflow.metadata.resource_version
        del workflow
        # The index only says when to look. What is sent is read with the caller's own rights.
        async with aclosing(index.changes(key)) as changes:
            async for _ in changes:
                entry, seen = index.find(*key), version
                if (version := entry.version if entry else None) == seen:
                    continue
                began = clock()
                try:
                    message = deltas.message_for(await _load(call, key[1]))
                except NotFound:
                    deltas, message = Deltas(), {"deleted": True}
                if message:
                    yield message
                rest = max((clock() - began) * _REST_RATIO, _REST_SECONDS)
                await asyncio.sleep(min(rest, _LONGEST_REST_SECONDS))

    return await stream_reply(call.request, messages(), open_after=limits.HEARTBEAT_SECONDS)


@routes.add("GET", f"{_ONE}/manifest")
async def manifest(call: Call) -> Any:
    """All but the nodes, with the template that it was made from."""
    workflow = await _load(call)
    stored = workflow.status.stored_workflow_template_spec
    workflow = without_bulk(workflow)
    workflow.status.stored_workflow_template_spec = stored
    workflow.status.task_results_completion_status = {}
    return to_yaml({"apiVersion": workflow.api_version} | msgspec.to_builtins(workflow))


@routes.add("GET", f"{_ONE}/retry-starts")
async def retry_starts(call: Call) -> Any:
    return starts_in(await _load(call))


@routes.add("GET", f"{_ONE}/retry-plan")
async def retry_plan(call: Call) -> list[str]:
    """The steps that a retry would run again."""
    options = RetryOptions(
        from_nodes=call.query.getall("from", []),
        parameters=call.query.getall("parameter", []),
        affected_steps=RERUN,
    )
    assert isinstance(call.backend, Service)
    workflow, is_archived = await _load(call), bool(call.query.get("uid"))
    return steps_reopened(workflow, await call.backend.as_retried(workflow, options, is_archived))


@routes.add("GET", f"{_ONE}/why")
async def why(call: Call) -> Any:
    node = call.query.get("node", "")
    return await explain_stored(call.backend, await _load(call), node, lines=0)


@routes.add("GET", f"{_ONE}/nodes/{{node}}")
async def node_detail(call: Call) -> Any:
    workflow = await _load(call)
    node = _node_in(workflow, call)
    template = template_of_node(workflow, node)
    detail: dict[str, Any] = {"node": structs.replace(node, children=None, outbound_nodes=None)}
    shown: dict[str, Any] = {}
    if template is not None:
        shown["template"] = template
    detail["yaml"] = to_yaml(msgspec.to_builtins(shown | {"status": detail["node"]}))
    if (pod := _pod_of(workflow, node)) is not None:
        names = [node.display_name] if node.type == NodeType.CONTAINER else []
        names += container_names(template or Template())
        detail |= {"pod": pod_name(workflow.metadata, pod), "containers": [*dict.fromkeys(names)]}
    return detail


def _pod_of(workflow: Workflow, node: Node) -> Node | None:
    """The pod that has a node's log: its own, its set's, or its last attempt's."""
    nodes = workflow.status.nodes
    if node.type == NodeType.CONTAINER:
        node = nodes.get(node.boundary_id, node)
    elif node.type == NodeType.RETRY and (attempts := attempts_of(nodes, node)):
        node = attempts[-1]
    return node if node.type == NodeType.POD else None


async def _open(
    call: Call, workflow: Workflow, node: Node, name: str, *, is_input: bool = False, path: str = ""
) -> ArtifactReader:
    artifact = find_artifact(node, name, is_input=is_input, path=path)
    return await open_for_caller(call, workflow, node, artifact)


@routes.add("GET", f"{_ONE}/nodes/{{node}}/{{side}}/{{artifact}}")
async def artifact_preview(call: Call) -> Preview:
    if (side := call.path["side"]) not in ("inputs", "outputs"):
        raise Refused(f"{side!r} should be inputs or outputs")
    workflow, name, is_input = await _load(call), call.path["artifact"], side == "inputs"
    node = _node_in(workflow, call)
    key = locations.key_of(find_artifact(node, name, is_input=is_input))
    return await preview_of(
        lambda path: _open(call, workflow, node, name, is_input=is_input, path=path),
        key.rpartition("/")[2] or name,
        call.query.get("file", ""),
    )


class _NoPods:
    """Those of an archived workflow are gone, and a later one may have taken their names."""

    def read_log(self, *args: Any, **options: Any) -> AsyncIterator[LogLine]:
        raise NotFound("the pod is gone")

    read_previous_log = read_log


@routes.add("GET", f"{_ONE}/log")
async def log(call: Call) -> web.StreamResponse:
    """As Argo's route, but for any archived workflow too, and as a plain file with `download`."""
    await call.caller.require("get", "pods/log", call.namespace)
    is_download = call.flag("download")
    options = LogOptions(
        pod=call.query.get("pod", ""),
        container=call.query.get("container") or "main",
        follow=not is_download,
    )

    async def read_output(workflow: Workflow, node: Node, name: str) -> AsyncGenerator[bytes, None]:
        async for chunk in (await _open(call, workflow, node, name)).chunks():
            yield chunk

    if call.query.get("uid"):
        entries = WorkflowLogs(_NoPods(), read_output, options).read(await _load(call))
    else:
        entries = call.backend.logs(call.namespace, call.name, options)
    if not is_download:
        return await stream_reply(call.request, entries, open_after=1)
    file = quote(f"{options.pod or call.name}.log", safe="")
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{file}"',
    }
    lines = _as_text(entries, with_pods=not options.pod)
    return await chunked_reply(call.request, web.StreamResponse(headers=headers), lines)


async def _as_text(
    entries: AsyncGenerator[LogEntry, None], *, with_pods: bool
) -> AsyncGenerator[bytes, None]:
    async with aclosing(entries):
        async for entry in entries:
            line = f"{entry.pod}: {entry.text}\n" if with_pods else f"{entry.text}\n"
            yield line.encode(errors="replace")
