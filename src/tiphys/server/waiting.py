"""Which workflows wait for a person, and for what. The inbox and the list both ask here.

A workflow is read whole only if it may have a Suspend node, and then once for each version.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.explain.indexed_run import IndexedRun
from tiphys.explain.next_steps import NextStep, after_gate, after_suspension
from tiphys.explain.suspensions import awaits_person
from tiphys.operations.steering import awaits_resume, has_ended
from tiphys.operations.written import Written, listed
from tiphys.server import limits
from tiphys.server.index.summaries import Entry
from tiphys.server.sites.site import Site
from tiphys.service.selection import Selection
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node
from tiphys.spec.types.template import calls_in, with_inline
from tiphys.spec.types.values import Parameter

log = logging.getLogger(__name__)

_SHOWN_GATES = 20
_SHOWN_STEPS = 30
_LONGEST_VALUE = 2000


class Gate(Struct, rename="camel"):
    """A Suspend node, or with no `node_id`, the workflow's own `spec.suspend`."""

    node_id: str
    label: str
    since: str | None
    inputs: dict[str, str]
    asks: list[str]  # The outputs that are to be supplied.
    starts: list[NextStep]
    more_starts: int


class Waiting(Struct, rename="camel"):
    metadata: dict[str, object]
    parameters: dict[str, str]
    gates: list[Gate]
    more_gates: int


class _Known(NamedTuple):
    version: str
    # The start of the run, if the templates that it refers to are known to have no `suspend`.
    without_gates: str | None = None
    since: str = ""
    json: bytes = b""  # Its `Waiting`, if it waits.


_known = LRUCache[str, _Known](limits.INBOX_BYTES, lambda known: 300 + len(known.json))


async def candidates(site: Site, selection: Selection) -> list[Entry]:
    """The unfinished workflows that wait, or must be read to tell."""
    await site.index.settle()
    defaults = (await site.config()).default_spec
    # Otherwise a workflow may have templates that its summary does not show.
    is_spec_whole = site.is_cluster and not (defaults and defaults.templates)
    unfinished = (entry for entry in site.index.newest_first() if entry.phase not in COMPLETED)
    return [e for e in unfinished if selection.matches(e) and _may_wait(e, is_spec_whole)]


def _may_wait(entry: Entry, is_spec_whole: bool) -> bool:
    known = _known.get(entry.uid)
    if known and known.version == entry.version:
        return bool(known.json)
    summary = bytes(entry.summary())
    has_none = bool(known and entry.started_at and known.without_gates == entry.started_at)
    is_plain = is_spec_whole and b'emplateRef":' not in summary
    if b'"suspend":' in summary or (entry.started_at and not has_none and not is_plain):
        return True
    _known[entry.uid] = _Known(entry.version, entry.started_at if has_none else None)
    return False


async def waiting_among(site: Site, entries: Iterable[Entry]) -> list[tuple[Entry, msgspec.Raw]]:
    """Those that wait, the longest first, each with its `Waiting`."""
    found: list[tuple[Entry, _Known]] = []
    rest = iter(entries)

    async def look() -> None:
        for entry in rest:
            known = _known.get(entry.uid)
            if known is None or known.version != entry.version:
                known = await _read(site, entry)
                await asyncio.sleep(0)
            if known.json:
                found.append((entry, known))

    await asyncio.gather(*(look() for _ in range(limits.WHOLE_AT_ONCE)))
    found.sort(key=lambda pair: (pair[1].since, pair[0].position))
    return [(entry, msgspec.Raw(known.json)) for entry, known in found]


async def waiting_uids(site: Site, selection: Selection) -> list[str]:
    return [entry.uid for entry, _ in await waiting_among(site, await candidates(site, selection))]


async def _read(site: Site, entry: Entry) -> _Known:
    try:
        workflow = await site.store.get(Workflow, *entry.key)
    except Unavailable:
        raise
    except PortError as error:
        if not isinstance(error, NotFound):
            log.warning("Cannot tell whether %s waits: %s", entry.name, error)
        return _Known(entry.version)
    if workflow.metadata.uid != entry.uid:
        return _Known(entry.version)
    known = _Known(entry.version, None if _may_have_gates(workflow) else workflow.status.started_at)
    if waiting := waiting_in(workflow):
        since = min(gate.since or entry.created_at for gate in waiting.gates)
        known = known._replace(since=since, json=msgspec.json.encode(waiting))
    if len(known.json) < limits.INBOX_BYTES // 2:
        _known[entry.uid] = known
    return known


def _may_have_gates(workflow: Workflow) -> bool:
    written = Written(workflow)
    if workflow.spec.workflow_template_ref and not workflow.status.stored_workflow_template_spec:
        return True
    stored = workflow.status.stored_templates.values()
    templates = list(with_inline([*written.spec.templates, *stored]))
    calls = (call for template in templates for call in calls_in(template))
    # Argo stores a template only when it is first called, as we do if its name is computed.
    return any(template.suspend is not None for template in templates) or any(
        call.template_ref and written.called_by(call, "")[0] is None for call in calls
    )


def waiting_in(workflow: Workflow) -> Waiting | None:
    is_suspended = workflow.spec.suspend and not workflow.spec.shutdown
    suspended = list(filter(awaits_resume, workflow.status.nodes.values()))
    if has_ended(workflow) or not (is_suspended or suspended):
        return None
    survey = IndexedRun(workflow, 0, None)
    nodes = [node for node in suspended if awaits_person(survey.written, node)]
    nodes.sort(key=lambda node: (node.started_at or "", len(node.name), node.name))
    gates = [_gate(survey, node) for node in nodes[:_SHOWN_GATES]]
    if is_suspended:
        gates.insert(0, Gate("", "", None, {}, [], *_first(after_suspension(survey))))
    metadata = workflow.metadata
    shown = {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid}
    own = {k: v for k, v in metadata.annotations.items() if k.endswith(("/title", "/description"))}
    parameters = _values([*survey.spec.arguments.parameters, *workflow.spec.arguments.parameters])
    more = max(len(nodes) - _SHOWN_GATES, 0)
    return Waiting({**shown, "annotations": own}, parameters, gates, more) if gates else None


def _gate(survey: IndexedRun, node: Node) -> Gate:
    inputs = _values(node.inputs.parameters if node.inputs else ())
    outputs = node.outputs.parameters if node.outputs else ()
    asks = [each.name for each in outputs if each.value is None]
    starts = _first(after_gate(survey, node))
    return Gate(node.id, survey.path(node), node.started_at, inputs, asks, *starts)


def _first(steps: Iterator[NextStep]) -> tuple[list[NextStep], int]:
    shown = list(islice(steps, _SHOWN_STEPS))
    for step in shown:
        step.after = [listed(step.after)] if step.after else []
        step.arguments = {name: _cut(value) for name, value in step.arguments.items()}
    return shown, sum(1 for _ in steps)


def _values(parameters: Iterable[Parameter]) -> dict[str, str]:
    pairs = ((p.name, p.default if p.value is None else p.value) for p in parameters)
    return {name: _cut(value) for name, value in pairs if value is not None}


def _cut(value: str) -> str:
    rest = len(value) - _LONGEST_VALUE
    return f"{value[:_LONGEST_VALUE]}… and {rest:,} more characters" if rest > 0 else value
