"""What the web UI's other pages need, and Argo's API lacks. These routes change with the UI."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web

from tiphys.base.errors import Forbidden, NotFound, PortError
from tiphys.operations.requests import Refused
from tiphys.server.http.replies import stream_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.workflows import selection_of
from tiphys.server.ui_api.locks import Lock, concerns_steps, gather_locks, hide_namespace, locks_of
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.backend import Query, list_all
from tiphys.service.selection import Selection
from tiphys.spec.schedule import InvalidSchedule, timetable_of
from tiphys.spec.types.kinds import ConfigMap, CronWorkflow, Workflow
from tiphys.spec.types.status import COMPLETED

routes = Routes()

_TICK_SECONDS = 0.5
_NEXT_RUNS = 5
_MOST_READ_WHOLE = 200


@routes.add("GET", f"{OWN}/changes/{{namespace}}", optional=("namespace",))
async def changes(call: Call) -> web.StreamResponse:
    """A tick at once, and then one when workflows have changed. The page asks for what it shows."""
    namespace = selection_of(call).namespace
    await call.caller.require("list", "workflows", namespace)
    rest = min(call.number("every") or _TICK_SECONDS, 60)

    async def ticks() -> AsyncGenerator[Any, None]:
        is_first = True
        async with aclosing(call.site.index.changes()) as batches:
            async for keys in batches:
                if is_first or any(namespace in ("", place) for place, _ in keys):
                    await call.caller.require("list", "workflows", namespace)
                    yield {}
                is_first = False
                await asyncio.sleep(rest)

    return await stream_reply(call.request, ticks())


@routes.add("GET", f"{OWN}/next-runs/{{namespace}}", optional=("namespace",))
async def next_runs(call: Call) -> dict[str, list[int]]:
    """By "namespace/name", each cron workflow's next time, or several for the one with `name`."""
    if name := call.query.get("name"):
        crons = [await call.backend.get(CronWorkflow, call.namespace, name)]
    else:
        query = Query(namespace=call.namespace or call.site.managed_namespace or None)
        crons = [cron async for cron in list_all(call.backend, CronWorkflow, query)]
    return {
        f"{cron.metadata.namespace}/{cron.metadata.name}": _times(cron, _NEXT_RUNS if name else 1)
        for cron in crons
    }


def _times(cron: CronWorkflow, most: int) -> list[int]:
    times: list[int] = []
    if not cron.spec.suspend and cron.status.phase != "Stopped":
        with suppress(InvalidSchedule):  # Its status says so.
            timetable, now = timetable_of(cron), time.time()
            while len(times) < most and (due := timetable.next_after(times[-1] if times else now)):
                times.append(due)
    return times


@routes.add("GET", f"{OWN}/locks/{{namespace}}", optional=("namespace",))
async def locks(call: Call) -> list[Lock]:
    selection, index = selection_of(call), call.site.index
    await call.caller.require("list", "workflows", selection.namespace)
    await index.settle()
    unfinished = [e for e in index.newest_first() if e.phase not in COMPLETED]
    unfinished.sort(key=lambda entry: entry.arrival)
    # A lock may be held or awaited from any namespace.
    wanted: set[str] = set()
    users: list[tuple[Workflow, set[str]]] = []
    for entry in filter(Selection("", call.site.scoped("")).matches, unfinished):
        summary = msgspec.json.decode(entry.summary(), type=Workflow)
        if names := locks_of(summary):
            users.append((summary, names))
            wanted |= names if selection.matches(entry) else set()
    workflows, reads = [], 0
    for workflow in (summary for summary, names in users if names & wanted):
        if concerns_steps(workflow) and (reads := reads + 1) <= _MOST_READ_WHOLE:
            with suppress(NotFound):
                metadata = workflow.metadata
                workflow = await call.site.store.get(Workflow, metadata.namespace, metadata.name)
        workflows.append(workflow)
    found = [lock for lock in gather_locks(workflows) if lock.name in wanted]
    for namespace in {workflow.metadata.namespace for workflow in workflows}:
        try:
            await call.caller.require("list", "workflows", namespace)
        except Forbidden:
            hide_namespace(found, namespace)
    for lock in found:
        if not lock.is_mutex:
            lock.limit = await _configured_limit(call, lock.name) or lock.limit
    return found


async def _configured_limit(call: Call, lock: str) -> int:
    """0 unless it is in a ConfigMap or a database that the caller may read."""
    match lock.split("/"):
        case [namespace, "ConfigMap", name, key]:
            with suppress(PortError, KeyError, ValueError):
                return int((await call.caller.store.get(ConfigMap, namespace, name)).data[key])
        case [namespace, "Database", key]:
            with suppress(PortError, Refused):
                await call.caller.require("get", "workflows", namespace)
                return await (await call.site.limits()).get(namespace, key)
    return 0
