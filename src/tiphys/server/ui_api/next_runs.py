"""Whether and when cron workflows will run, by the controller's own rules."""

import asyncio
import copy
import hashlib
import time
from functools import partial

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from tiphys.controller.cron import status as cron_status
from tiphys.controller.cron import validity
from tiphys.server.http.routing import Call, Routes
from tiphys.server.sites.site import Site
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.backend import Query, list_all
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import CronWorkflow
from tiphys.spec.types.workflow_spec import WorkflowSpec

routes = Routes()

_NEXT_RUNS = 5
# By a hash of all that validation reads. An open list asks again every few seconds.
_problems = LRUCache[bytes, str](10_000)


class Outlook(Struct, rename="camel"):
    hold: str  # Why no tick starts a run, as `cron_status.hold_of` has it.
    faults: list[str]
    times: list[int]
    provisos: list[str]  # What may yet keep one of those times from starting a run.


@routes.add("GET", f"{OWN}/next-runs/{{namespace}}", optional=("namespace",))
async def next_runs(call: Call) -> dict[str, Outlook]:
    """By "namespace/name", with each one's next time, or several for the one with `name`."""
    if name := call.query.get("name"):
        crons = [await call.backend.get(CronWorkflow, call.namespace, name)]
    else:
        query = Query(namespace=call.namespace or call.site.managed_namespace or None)
        crons = [cron async for cron in list_all(call.backend, CronWorkflow, query)]
    checker, outlooks = _Checker(call.site), {}
    for cron in crons:
        key = f"{cron.metadata.namespace}/{cron.metadata.name}"
        outlooks[key] = await _outlook_of(cron, checker, _NEXT_RUNS if name else 1)
        await asyncio.sleep(0)
    return outlooks


class _Checker:
    """The controller checks a spec only as a tick is due, so the status may be out of date."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._configs: dict[str, Config] = {}
        self._templates: dict[tuple[str, str, bool], WorkflowSpec | None] = {}

    async def problem_of(self, cron: CronWorkflow) -> str:
        if (namespace := cron.metadata.namespace) not in self._configs:
            self._configs[namespace] = await self._site.config_in(namespace)
        config = self._configs[namespace]
        templates = await validity.templates_of(cron, config, partial(self._fetch, namespace))
        read = (cron.metadata.name, cron.spec, config.workflow_defaults, list(templates.items()))
        key = hashlib.sha256(msgspec.json.encode(read)).digest()
        if key not in _problems:
            _problems[key] = validity.problem_of(cron, config, templates)
        return _problems[key]

    async def _fetch(self, namespace: str, name: str, cluster_scope: bool) -> WorkflowSpec | None:
        if (key := (namespace, name, cluster_scope)) not in self._templates:
            self._templates[key] = await validity.stored_template(self._site.store, *key)
        return self._templates[key]


async def _outlook_of(stored: CronWorkflow, checker: _Checker, most: int) -> Outlook:
    metadata, status = copy.deepcopy((stored.metadata, stored.status))
    cron = msgspec.structs.replace(stored, metadata=metadata, status=status)
    timetable, problem = validity.read_timetable(cron)
    cron_status.note_problem(cron, problem or await checker.problem_of(cron))
    hold, now = cron_status.hold_of(cron), time.time()
    times: list[int] = []
    while not hold and len(times) < most:
        if not (due := timetable.next_after(times[-1] if times else now)):
            break
        times.append(due)
    faults = [each.message for each in status.conditions if each.status == "True" and each.message]
    return Outlook(hold, faults, times, _provisos(cron) if times else [])


def _provisos(cron: CronWorkflow) -> list[str]:
    spec, found = cron.spec, []
    if spec.when:
        found.append(f"A run starts only if this holds at its time: {spec.when}")
    if spec.stop_strategy and spec.stop_strategy.expression:
        found.append(f"None starts once this holds: {spec.stop_strategy.expression}")
    if spec.concurrency_policy == "Forbid" and cron.status.active:
        found.append("None starts until the present run has ended.")
    return found
