"""The routes behind a workflow's page. They serve our own UI, and change with it."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web
from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.explain.explain import explain
from tiphys.operations.graph import attempts_of
from tiphys.operations.requests import RERUN, Refused, RetryOptions
from tiphys.operations.steering import has_ended
from tiphys.server import limits
from tiphys.server.http.replies import stream_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.index.summaries import without_bulk
from tiphys.server.routes.artifacts import open_for_caller
from tiphys.server.ui_api.deltas import Deltas
from tiphys.server.ui_api.previews import Preview, preview_of
from tiphys.server.ui_api.retrying import starts_in, steps_reopened
from tiphys.service.artifacts import find_artifact
from tiphys.service.backend import LATEST
from tiphys.service.logs import containers_of
from tiphys.service.service import Service
from tiphys.service.templates import template_of_node
from tiphys.service.why import explain_stored
from tiphys.spec import keys, locations
from tiphys.spec.names import pod_name
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType
from tiphys.spec.yaml.writing import to_yaml

routes = Routes()

OWN = "/tiphys/v1"
_ONE = f"{OWN}/workflows/{{namespace}}/{{name}}"
# Between updates a stream rests at least this long, and so many times as long as the last took.
_REST_SECONDS = 0.2
_REST_RATIO = 4
_LONGEST_REST_SECONDS = 3


async def load_workflow(call: Call, name: str = "") -> Workflow:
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
        workflow.metadata.labels[keys.ARCHIVING_STATUS] = keys.PERSISTED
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
        workflow = await load_workflow(call)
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
                    message = deltas.message_for(await load_workflow(call, key[1]))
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
    workflow = await load_workflow(call)
    stored = workflow.status.stored_workflow_template_spec
    workflow = without_bulk(workflow)
    workflow.status.stored_workflow_template_spec = stored
    workflow.status.task_results_completion_status = {}
    return to_yaml({"apiVersion": workflow.api_version} | msgspec.to_builtins(workflow))


@routes.add("GET", f"{_ONE}/retry-starts")
async def retry_starts(call: Call) -> Any:
    return starts_in(await load_workflow(call))


@routes.add("GET", f"{_ONE}/retry-plan")
async def retry_plan(call: Call) -> list[str]:
    """The steps that a retry would run again."""
    options = RetryOptions(
        from_nodes=call.query.getall("from", []),
        parameters=call.query.getall("parameter", []),
        affected_steps=RERUN,
    )
    assert isinstance(call.backend, Service)
    workflow, is_archived = await load_workflow(call), bool(call.query.get("uid"))
    return steps_reopened(workflow, await call.backend.as_retried(workflow, options, is_archived))


@routes.add("GET", f"{_ONE}/why")
async def why(call: Call) -> Any:
    node = call.query.get("node", "")
    return await explain_stored(call.backend, await load_workflow(call), node, lines=0)


@routes.add("GET", f"{_ONE}/nodes/{{node}}")
async def node_detail(call: Call) -> Any:
    workflow = await load_workflow(call)
    node = _node_in(workflow, call)
    template = template_of_node(workflow, node)
    detail: dict[str, Any] = {"node": structs.replace(node, children=None, outbound_nodes=None)}
    shown: dict[str, Any] = {}
    if template is not None:
        shown["template"] = template
    detail["yaml"] = to_yaml(msgspec.to_builtins(shown | {"status": detail["node"]}))
    cause = None
    if node.phase in UNSUCCESSFUL:
        detail["cause"] = cause = explain(workflow, node.id, now=time.time()).causes[0]
    if (pod := _pod_of(workflow, node)) is not None:
        name, containers = pod_name(workflow.metadata, pod), containers_of(workflow, pod)
        first = "main" if "main" in containers else ""  # For a set, all of them.
        if node.type == NodeType.CONTAINER:
            first = node.name.removeprefix(f"{pod.name}.")
        elif cause is not None and cause.pod == name:
            first = cause.container
        containers += [first] if first and first not in containers else []
        detail |= {"pod": name, "containers": containers, "container": first, "worker": pod.worker}
    return detail


def _pod_of(workflow: Workflow, node: Node) -> Node | None:
    """The pod that has a node's log: its own, its set's, or its last attempt's."""
    nodes = workflow.status.nodes
    if node.type == NodeType.CONTAINER:
        node = nodes.get(node.boundary_id, node)
    elif node.type == NodeType.RETRY and (attempts := attempts_of(nodes, node)):
        node = attempts[-1]
    return node if node.type == NodeType.POD else None


@routes.add("GET", f"{_ONE}/nodes/{{node}}/{{side}}/{{artifact}}")
async def artifact_preview(call: Call) -> Preview:
    if (side := call.path["side"]) not in ("inputs", "outputs"):
        raise Refused(f"{side!r} should be inputs or outputs")
    workflow, name, is_input = await load_workflow(call), call.path["artifact"], side == "inputs"
    node = _node_in(workflow, call)
    artifact = find_artifact(node, name, is_input=is_input)
    reader = await open_for_caller(call, workflow, node, artifact)
    file = locations.key_of(artifact).rpartition("/")[2] or name
    return await preview_of(reader, file, call.query.get("file", ""))
