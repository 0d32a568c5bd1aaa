"""What the web UI's other pages need, and Argo's API lacks. These routes change with the UI."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web
from msgspec import Struct

from tiphys.ports.errors import NotFound, PortError
from tiphys.server.replies import stream_reply
from tiphys.server.routes.workflows import selection_of
from tiphys.server.routing import Call, Routes
from tiphys.server.ui_locks import Lock, concerns_steps, gather_locks
from tiphys.server.ui_workflow import OWN
from tiphys.service.backend import Query, list_all
from tiphys.service.templates import templates_for
from tiphys.spec.kinds import ConfigMap, CronWorkflow, Workflow
from tiphys.spec.problems import Position, Problem, line_order
from tiphys.spec.reading import Reading
from tiphys.spec.schedule import InvalidSchedule, timetable_of
from tiphys.spec.status import COMPLETED
from tiphys.spec.validation.references import spec_of
from tiphys.spec.validation.validate import validate

routes = Routes()

_TICK_SECONDS = 0.5
_NEXT_RUNS = 5
_LINTED_BYTES = 2 * 2**20  # More than Kubernetes stores in one object.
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


class Draft(Struct):
    text: str = ""
    namespace: str = ""


@routes.add("POST", f"{OWN}/lint")
async def lint(call: Call) -> Any:
    """The problems of YAML text, with their places, and if it has no error, what it says."""
    draft = call.read(await call.json(_LINTED_BYTES), Draft)
    reading = Reading()
    await asyncio.to_thread(reading.add_text, draft.text, "manifest")
    problems, resources = reading.problems, [each.resource for each in reading.documents]
    if not resources and not any(problem.is_error for problem in problems):
        problems.append(Problem("there is no workflow, template or cron workflow here"))
    defaults = (await call.site.config()).workflow_defaults
    for document in reading.documents:
        resource, problems = document.resource, problems + document.problems
        if spec_of(resource) is None:
            refusal = f"a {type(resource).__name__} cannot be created from this page"
            problems.append(document.locate(Problem(refusal, path=("kind",))))
            continue
        namespace = resource.metadata.namespace or draft.namespace or call.backend.namespace
        lookup = await templates_for(resource, namespace, call.backend.get, resources)
        found = validate(resource, lookup, defaults=defaults.spec if defaults else None)
        problems += document.place(found)
    return {
        "problems": [_placed(problem) for problem in sorted(problems, key=line_order)],
        "resources": [] if any(problem.is_error for problem in problems) else resources,
    }


def _placed(problem: Problem) -> dict[str, Any]:
    at = problem.position or Position("")
    place = {"line": at.line, "column": at.column, "width": at.width}
    return {"message": problem.describe(), "severity": problem.severity, **place}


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
    workflows, reads = [], 0
    for entry in filter(selection.matches, unfinished):
        workflow = msgspec.json.decode(entry.summary(), type=Workflow)
        if concerns_steps(workflow) and (reads := reads + 1) <= _MOST_READ_WHOLE:
            with suppress(NotFound):
                workflow = await call.site.store.get(Workflow, *entry.key)
        if workflow.status.synchronization:
            workflows.append(workflow)
    found = gather_locks(workflows)
    for lock in found:
        lock.limit = await _configured_limit(call, lock.name) or lock.limit
    return found


async def _configured_limit(call: Call, lock: str) -> int:
    """0 unless it is in a ConfigMap that the caller may read."""
    match lock.split("/"):
        case [namespace, "ConfigMap", name, key]:
            with suppress(PortError, KeyError, ValueError):
                return int((await call.caller.store.get(ConfigMap, namespace, name)).data[key])
    return 0
