"""A template's history, and reports. ui/src/history/runs.tsx reads these answers."""

from typing import Any

from tiphys.operations.requests import Refused
from tiphys.server import limits
from tiphys.server.history.columns import Columns
from tiphys.server.history.folding import Column
from tiphys.server.history.grid import Grid
from tiphys.server.history.runs import Found, newest_runs, resources_of
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.workflows import selection_of
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.selection import Selection
from tiphys.spec import keys
from tiphys.spec.object_names import is_label_value

routes = Routes()

_USUAL_RUNS = 1000
_SHOWN_RUNS = 50
_SHOWN_STEPS = 100
_LATEST_TIME = 253_402_300_799  # The last second with a year of four digits.
_TEMPLATES = ("WorkflowTemplate", "ClusterWorkflowTemplate")


@routes.add("GET", f"{OWN}/history/{{kind}}/{{namespace}}/{{name}}", optional=("namespace",))
async def history(call: Call) -> Any:
    """Every run, and a page of the grid. Its trends and failures are of all the runs."""
    namespace = selection_of(call).namespace
    for verb in ("list", "get"):
        await call.caller.require(verb, "workflows", namespace)
    found, has_older = await _runs_of(call, namespace)
    reader = Columns(call.site, found)
    await reader.read()
    columns, grid = reader.columns, Grid(reader.columns)
    search = call.query.get("search", "").strip().lower()
    steps = [step for step in grid.steps if search in step.lower()]
    offset = min(call.number("offset") or 0, max(len(steps) - 1, 0) // _SHOWN_STEPS * _SHOWN_STEPS)
    # By a UID and not a number, so that a link shows the same runs when there are newer ones.
    uids = [each.run.uid for each in found[: len(columns)]]
    first = uids.index(newest) if (newest := call.query.get("run", "")) in uids else 0
    shown, step = columns[first : first + _SHOWN_RUNS], call.query.get("step", "")
    failing, failing_count = grid.failing()
    return {
        **_extent(reader, has_older),
        "runs": [each.run for each in found],
        "window": {"first": first, "count": len(shown), "size": _SHOWN_RUNS},
        "steps": {"offset": offset, "count": len(steps), "size": _SHOWN_STEPS},
        "rows": grid.rows(steps[offset : offset + _SHOWN_STEPS], shown),
        "failing": failing,
        "failingCount": failing_count,
        "chosen": _in_every_run(step, columns) if step else None,
    }


@routes.add("GET", f"{OWN}/report/{{namespace}}", optional=("namespace",))
async def report(call: Call) -> Any:
    """The runs that a list's filters select, each with the resources that it took."""
    selection = selection_of(call)
    await call.caller.require("list", "workflows", selection.namespace)
    found, has_older = await _newest(call, [selection])
    # One machine has no `resourcesDuration`. It measures each step instead.
    reader = Columns(call.site, () if call.site.is_cluster else found)
    await reader.read()
    return {
        **_extent(reader, has_older),
        "runs": [each.run for each in found],
        "requested": await resources_of(call.site, found),
        "measured": None if call.site.is_cluster else list(map(_usage_in, reader.columns)),
    }


def _in_every_run(step: str, columns: list[Column | None]) -> Any:
    return {"step": step, "cells": [column and column.cells([step])[0] for column in columns]}


def _usage_in(column: Column | None) -> dict[str, float | None]:
    return {"cpu": column.cpu_seconds, "memory": column.peak_memory_bytes} if column else {}


def _extent(reader: Columns, has_older: bool) -> dict[str, int]:
    return {
        "hasOlder": has_older,
        "covered": len(reader.columns),
        "unread": reader.unread,
        "unreadable": reader.unreadable,
    }


async def _newest(call: Call, selections: list[Selection]) -> tuple[list[Found], bool]:
    most, before = call.number("runs"), call.number("before")
    if most is not None and not 1 <= most <= limits.HISTORY_RUNS:
        raise Refused(f"runs must be from 1 to {limits.HISTORY_RUNS:,}")
    if before is not None and before > _LATEST_TIME:
        raise Refused("before must be a time in Unix seconds")
    return await newest_runs(call.site, selections, most or _USUAL_RUNS, before)


async def _runs_of(call: Call, namespace: str) -> tuple[list[Found], bool]:
    kind, name = call.path["kind"], call.name
    if kind == "CronWorkflow":
        labels = [(keys.CRON_WORKFLOW, name), (keys.BACKFILL, name)]
    elif kind in _TEMPLATES:
        labels = [keys.template_label(name, is_cluster_wide=kind != "WorkflowTemplate")]
    else:
        raise Refused(f"{kind!r} has no history. Use {', '.join(_TEMPLATES)} or CronWorkflow.")
    if not is_label_value(labels[0][1]):
        raise Refused(f"{name!r} is not a valid name")
    selections = [Selection(namespace, call.site.scoped("=".join(label))) for label in labels]
    return await _newest(call, selections)
