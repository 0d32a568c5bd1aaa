"""A server's watches, logs and artifacts. A stream that breaks is taken up where it was."""

import asyncio
import html
import logging
import math
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Any
from urllib.parse import unquote

import msgspec

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.client.http import Connection, path_of
from tiphys.service.backend import ArtifactRequest, LogEntry, LogOptions, Query, WorkflowEvent
from tiphys.service.selection import Selection
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.yaml.decoding import decode

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_OUTAGE_SECONDS = 120
_STAMPED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d)) (.*)", re.DOTALL)


class _Reconnection:
    """A server that has answered once is given time to restart."""

    def __init__(self) -> None:
        self._answered = False
        self._failing_since: float | None = None

    def note_answer(self) -> None:
        self._answered, self._failing_since = True, None

    async def wait_after(self, error: Unavailable) -> None:
        if not self._answered:
            raise error
        if self._failing_since is None:
            self._failing_since = time.monotonic()
            log.info("The stream broke off, and will be opened again: %s", error)
        if time.monotonic() - self._failing_since > _OUTAGE_SECONDS:
            raise error
        await asyncio.sleep(_PAUSE_SECONDS)


async def watch(server: Connection, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
    # Argo passes the selector on to Kubernetes, which knows little but the name.
    selection, reconnection = Selection.of(query), _Reconnection()
    parameters = {
        "listOptions.labelSelector": query.selector,
        "listOptions.fieldSelector": f"metadata.name={selection.only_name}"
        if selection.only_name
        else "",
    }
    path = path_of("api", "v1", "workflow-events", query.namespace or "")
    told: dict[str, ObjectMeta] = {}
    while True:
        try:
            async with aclosing(server.results(path, parameters)) as results:
                async for result in results:
                    reconnection.note_answer()
                    if result and (event := _news(result, selection, told)):
                        yield event
            await asyncio.sleep(_PAUSE_SECONDS)
        except NotFound:
            if not selection.only_name:
                raise
            while told:
                yield WorkflowEvent("DELETED", Workflow(metadata=told.popitem()[1]))
            await asyncio.sleep(_PAUSE_SECONDS)
        except Unavailable as error:
            await reconnection.wait_after(error)


def _news(result: Any, selection: Selection, told: dict[str, ObjectMeta]) -> WorkflowEvent | None:
    workflow = decode(result.get("object") or {}, Workflow, strict=False)
    metadata = workflow.metadata
    before = told.pop(metadata.uid, None)
    if result.get("type") == "DELETED" or not selection.matches_fields(workflow):
        return WorkflowEvent("DELETED", workflow) if before else None
    told[metadata.uid] = metadata
    if before and before.resource_version == metadata.resource_version:
        return None
    return WorkflowEvent("MODIFIED" if before else "ADDED", workflow)


async def logs(
    server: Connection, path: str, options: LogOptions
) -> AsyncGenerator[LogEntry, None]:
    is_stamped = not options.grep  # Argo would match the pattern against the time too.
    parameters = {
        "podName": options.pod,
        "grep": options.grep,
        "selector": options.selector,
        "logOptions.container": options.container,
        "logOptions.follow": options.follow,
        "logOptions.previous": options.previous,
        "logOptions.tailLines": options.tail,
        "logOptions.timestamps": is_stamped,
        "separateTimes": True,
    }
    given, reconnection = Counter[str](), _Reconnection()
    while True:
        seen = Counter[str]()
        if options.since is not None:
            parameters["logOptions.sinceSeconds"] = max(math.ceil(time.time() - options.since), 1)
        try:
            async with aclosing(server.results(path, parameters)) as results:
                async for result in results:
                    reconnection.note_answer()
                    if result:
                        entry = _entry_of(result, is_stamped)
                        seen[entry.pod] += 1
                        if seen[entry.pod] > given[entry.pod]:
                            given[entry.pod] += 1
                            yield entry
            return
        except Unavailable as error:
            if options.tail is not None or options.since is not None:
                raise  # Lines cannot be counted off from a start that moves.
            await reconnection.wait_after(error)


def _entry_of(result: Any, is_stamped: bool) -> LogEntry:
    pod, text = result.get("podName", ""), result.get("content", "")
    if "time" not in result and is_stamped and (parts := _STAMPED.fullmatch(text)):
        return LogEntry(pod, parts[2], datetime.fromisoformat(parts[1]).timestamp())
    return LogEntry(pod, text, result.get("time"))


async def read_artifact(
    server: Connection, request: ArtifactRequest
) -> AsyncGenerator[bytes, None]:
    async with server.open("GET", _artifact_path(request)) as response:
        if response.status != 200:
            raise PortError(f"the artifact {request.name} is a folder, and not one file")
        async for chunk in response.content.iter_any():
            yield chunk


async def list_artifact(server: Connection, request: ArtifactRequest) -> list[str]:
    path = _artifact_path(request)
    async with server.open("GET", path, {"list": True}) as response:
        if response.status == 200:  # Argo knows no `list`, and sends the file.
            is_listing = "Content-Disposition" not in response.headers
            return list(msgspec.json.decode(await response.read())["items"]) if is_listing else []
    return await _crawl(server, f"{path}/")


async def _crawl(server: Connection, folder: str) -> list[str]:
    """Argo shows a folder only as a page of links."""
    async with server.open("GET", folder) as response:
        if response.status != 200:
            raise PortError("Argo's server does not list a folder that has an index.html")
        page = await response.text()
    files = []
    for link in map(html.unescape, re.findall(r'<a href="\./([^"]+)">', page)):
        name = unquote(link)
        if name.endswith("/"):
            inner = await _crawl(server, f"{folder}{path_of(name[:-1])}/")
            files += [name + each for each in inner]
        else:
            files.append(name)
    return files


def _artifact_path(request: ArtifactRequest) -> str:
    uid = request.archived_uid
    return path_of(
        "artifact-files",
        request.namespace,
        *(("archived-workflows", uid) if uid else ("workflows", request.workflow)),
        request.node_id,
        "inputs" if request.is_input else "outputs",
        request.name,
        *filter(None, request.path.split("/")),
    )
