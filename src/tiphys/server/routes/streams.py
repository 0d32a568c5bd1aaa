"""Watches and logs."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from typing import Any

from aiohttp import web

from tiphys.server import limits
from tiphys.server.http.fields import Fields
from tiphys.server.http.replies import stream_reply
from tiphys.server.http.routing import API, Call, Routes
from tiphys.server.index.watching import WorkflowWatch
from tiphys.server.routes import messages
from tiphys.server.routes.workflows import ONE, selection_of
from tiphys.service.backend import LATEST, LogOptions
from tiphys.service.selection import timestamp_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow

routes = Routes()

WATCHING = (
    "listOptions.labelSelector",
    "listOptions.fieldSelector",
    "listOptions.resourceVersion",
    "listOptions.timeoutSeconds:integer",
)
LOG_OPTIONS = (
    "container",
    "follow:boolean",
    "previous:boolean",
    "tailLines:integer",
    "sinceSeconds:integer",
    "sinceTime.seconds:integer",
    "timestamps:boolean",
    "limitBytes:integer",
)
_LOGGING = (*(f"logOptions.{o}" for o in LOG_OPTIONS), "separateTimes:boolean", "grep", "selector")
FIRST_RESULT_SECONDS = 1


@routes.add(
    "GET",
    f"{API}/workflow-events/{{namespace}}",
    operation="WorkflowService_WatchWorkflows",
    optional=("namespace",),
    query=(*WATCHING, "fields"),
    reply=messages.StreamOf(messages.WorkflowWatchEvent),
)
async def watch_workflows(call: Call) -> web.StreamResponse:
    selection = selection_of(call)
    is_one = bool(selection.only_name and selection.namespace)
    if is_one and selection.name == LATEST:
        latest = await call.backend.get(Workflow, selection.namespace, LATEST)
        selection.name = latest.metadata.name
    name = selection.name if is_one else ""
    check = partial(call.caller.require, "watch", "workflows", selection.namespace, name)
    await check()
    await call.site.index.settle()
    if is_one and not call.site.index.find(selection.namespace, name):
        # Argo's CLI would wait for ever for one that does not exist. Ours may yet be told of it.
        await call.backend.get(Workflow, selection.namespace, name)
    text = call.query.get("fields", "")
    fields = Fields(text.replace("result.object.", ""))
    watch = WorkflowWatch(call.site, selection, check, with_nodes=fields.keeps("status.nodes"))

    async def results() -> AsyncGenerator[Any, None]:
        since = call.query.get("listOptions.resourceVersion", "")
        async with aclosing(watch.events(since)) as events:
            async for happened, workflow in events:
                yield {"type": happened, "object": fields.apply(workflow)}

    return await stream_reply(call.request, until_timeout(call, results()))


@routes.add(
    "GET",
    f"{API}/stream/events/{{namespace}}",
    operation="WorkflowService_WatchEvents",
    optional=("namespace",),
    query=WATCHING,
    reply=messages.StreamOf(None),
)
async def watch_events(call: Call) -> web.StreamResponse:
    await call.caller.require("watch", "events", call.namespace)

    async def results() -> AsyncGenerator[Any, None]:
        labels = call.query.get("listOptions.labelSelector", "")
        fields = call.query.get("listOptions.fieldSelector", "")
        async with aclosing(call.caller.events(call.namespace, labels, fields)) as events:
            async for event in events:
                yield event
        await asyncio.Event().wait()  # A browser would reconnect at once if it ended.

    return await stream_reply(call.request, until_timeout(call, results()))


def until_timeout(call: Call, results: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    if not (seconds := call.number("listOptions.timeoutSeconds")):
        return results
    end = asyncio.get_running_loop().time() + seconds

    async def limited() -> AsyncGenerator[Any, None]:
        async with aclosing(results):
            while True:
                try:
                    async with asyncio.timeout_at(end):
                        result = await anext(results)
                except (TimeoutError, StopAsyncIteration):
                    return
                yield result

    return limited()


@routes.add(
    "GET",
    f"{ONE}/log",
    operation="WorkflowService_WorkflowLogs",
    query=("podName", *_LOGGING),
    reply=messages.StreamOf(messages.LogEntry),
)
@routes.add(
    "GET",
    f"{ONE}/{{podName}}/log",
    operation="WorkflowService_PodLogs",
    optional=("podName",),
    query=_LOGGING,
    reply=messages.StreamOf(messages.LogEntry),
)
async def logs(call: Call) -> web.StreamResponse:
    options = _log_options(call)
    with_times, most = call.flag("logOptions.timestamps"), call.number("logOptions.limitBytes")
    apart = call.flag("separateTimes")  # Ours. A line may itself begin with a time.
    for resource in ("pods/log", "pods"):
        await call.caller.require("get", resource, call.namespace)

    async def results() -> AsyncGenerator[Any, None]:
        sent: dict[str, int] = {}
        async with aclosing(call.backend.logs(call.namespace, call.name, options)) as entries:
            async for entry in entries:
                text = entry.text
                if with_times and not apart and entry.time is not None:
                    moment = datetime.fromtimestamp(entry.time, UTC)
                    text = f"{moment:%Y-%m-%dT%H:%M:%S.%f}000Z {text}"
                if most:
                    if (room := most - sent.get(entry.pod, 0)) <= 0:
                        continue
                    sent[entry.pod] = most - room + len(text.encode()) + 1
                    text = text.encode()[:room].decode(errors="ignore")
                if apart:
                    yield {"content": text, "podName": entry.pod, "time": entry.time}
                else:
                    yield messages.LogEntry(text, entry.pod)

    if options.follow:  # The stream opens before its first line, and then a status is too late.
        await call.backend.get_try(call.namespace, call.name)
    wait = FIRST_RESULT_SECONDS if options.follow else limits.HEARTBEAT_SECONDS
    return await stream_reply(call.request, results(), open_after=wait)


def since_of(call: Call, options: str) -> float | None:
    """When a log is to begin, in whichever way the options of that name say it."""
    if (seconds := call.number(f"{options}.sinceSeconds")) is not None:
        return time.time() - seconds
    if moment := call.query.get(f"{options}.sinceTime"):
        return to_seconds(timestamp_of(moment, f"{options}.sinceTime"))
    return call.number(f"{options}.sinceTime.seconds")


def _log_options(call: Call) -> LogOptions:
    return LogOptions(
        pod=call.path.get("podName") or call.query.get("podName", ""),
        container=call.query.get("logOptions.container") or "main",
        follow=call.flag("logOptions.follow"),
        previous=call.flag("logOptions.previous"),
        tail=call.number("logOptions.tailLines"),
        since=since_of(call, "logOptions"),
        grep=call.query.get("grep", ""),
        selector=call.query.get("selector", ""),
    )
