"""A workflow's log for a browser, as a stream or as a file."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any
from urllib.parse import quote

from aiohttp import web
from msgspec import Struct

from tiphys.base.errors import NotFound
from tiphys.operations.written import path_of
from tiphys.ports.runner import LogLine
from tiphys.server.http.replies import chunked_reply, stream_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.artifacts import open_for_caller
from tiphys.server.ui_api.workflow import OWN, load_workflow
from tiphys.service.artifacts import find_artifact
from tiphys.service.backend import LogEntry, LogOptions
from tiphys.service.logs import WorkflowLogs
from tiphys.spec.names import pod_name
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType

routes = Routes()


class _Line(Struct, rename="camel", omit_defaults=True):
    pod: str
    text: str
    container: str = "main"
    is_unfinished: bool = False  # The container's next line takes its place.


class _NoPods:
    """Those of an archived workflow are gone, and a later one may have taken their names."""

    def read_log(self, *args: Any, **options: Any) -> AsyncIterator[LogLine]:
        raise NotFound("the pod is gone")

    read_previous_log = read_log


@routes.add("GET", f"{OWN}/workflows/{{namespace}}/{{name}}/log")
async def log(call: Call) -> web.StreamResponse:
    """As Argo's route, but for any archived workflow too, and as a plain file with `download`.

    Without `container` it has the lines of them all.
    """
    await call.caller.require("get", "pods/log", call.namespace)
    is_download, container = call.flag("download"), call.query.get("container", "")
    options = LogOptions(
        pod=call.query.get("pod", ""),
        container=container or "main",
        every_container=not container,
        follow=not is_download,
        unfinished=not is_download,
    )

    async def read_output(workflow: Workflow, node: Node, name: str) -> AsyncGenerator[bytes, None]:
        reader = await open_for_caller(call, workflow, node, find_artifact(node, name))
        async for chunk in reader.chunks():
            yield chunk

    steps = _paths_by_pod(await load_workflow(call)) if is_download and not options.pod else None
    if call.query.get("uid"):
        entries = WorkflowLogs(_NoPods(), read_output, options).read(await load_workflow(call))
    else:
        entries = call.backend.logs(call.namespace, call.name, options)
    name = options.pod or call.name
    return await log_reply(call, name, entries, steps, with_containers=not container)


async def log_reply(
    call: Call,
    name: str,
    entries: AsyncGenerator[LogEntry, None],
    steps: Mapping[str, str] | None,
    *,
    with_containers: bool = False,
) -> web.StreamResponse:
    """A stream, or with `download` a file. `steps` has what to call a pod, unless there is one."""
    if not call.flag("download"):
        return await stream_reply(call.request, _as_lines(entries), open_after=1)
    file = quote(f"{name}.log", safe="")
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{file}"',
    }
    chunks = _as_file(entries, steps, with_containers=with_containers)
    return await chunked_reply(call.request, web.StreamResponse(headers=headers), chunks)


def _paths_by_pod(workflow: Workflow) -> dict[str, str]:
    pods = (node for node in workflow.status.nodes.values() if node.type == NodeType.POD)
    return {pod_name(workflow.metadata, node): path_of(workflow, node) for node in pods}


async def _as_lines(entries: AsyncGenerator[LogEntry, None]) -> AsyncGenerator[_Line, None]:
    async with aclosing(entries):
        async for entry in entries:
            yield _Line(entry.pod, entry.text, entry.container, entry.is_unfinished)


async def _as_file(
    entries: AsyncGenerator[LogEntry, None],
    steps: Mapping[str, str] | None,
    *,
    with_containers: bool,
) -> AsyncGenerator[bytes, None]:
    """Each line has the bytes that were written, after its step and container if those vary."""
    async with aclosing(entries):
        async for entry in entries:
            source = [] if steps is None else [steps.get(entry.pod, entry.pod)]
            source += [entry.container] if with_containers and entry.container != "main" else []
            prefix = f"{'.'.join(source)}: " if source else ""
            line = entry.raw or entry.text.encode(errors="replace")
            yield prefix.encode(errors="replace") + line + b"\n"
