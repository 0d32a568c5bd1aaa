"""The routes behind the UI's editor. They deal in text, since JavaScript rounds large numbers."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, structs

from tiphys.base.errors import Conflict, NotFound
from tiphys.server.argo_events import KINDS as EVENTS_KINDS
from tiphys.server.argo_events import EventsObject, get_object, update_object
from tiphys.server.http.routing import Call, Routes
from tiphys.server.ui_api.differences import difference, merge
from tiphys.server.ui_api.editable import Base, as_saved, base_of, is_alike, is_suspended, text_of
from tiphys.server.ui_api.linting import Place, faults_of_edit, lint_text, read_manifest
from tiphys.server.ui_api.workflow import OWN
from tiphys.spec.problems import Position, Problem, line_order, raise_errors
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    WorkflowEventBinding,
    WorkflowTemplate,
)

routes = Routes()

_TEXT = f"{OWN}/text/{{kind}}/{{namespace}}/{{name}}"
_TEXT_BYTES = 2 * 2**20  # More than Kubernetes stores in one object.
_SAVE_TRIES = 5
_OWN_KINDS = (WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow, WorkflowEventBinding)
_KINDS: dict[str, type[Resource]] = {**{kind.__name__: kind for kind in _OWN_KINDS}, **EVENTS_KINDS}


class Draft(Struct):
    text: str = ""
    base: Base = Base()


class Linted(Struct):
    text: str = ""
    namespace: str = ""
    edited: Place | None = None


class Comparison(Struct, rename="camel"):
    """A draft beside an object that was changed meanwhile, and the two ways to go on with it."""

    theirs: list[str]  # From the draft's base to the stored object.
    mine: list[str]  # From the stored object to what saving the draft would store.
    replacing: Base  # With it, the draft is saved over exactly this version.
    merged: Draft | None


@routes.add("POST", f"{OWN}/lint")
async def lint(call: Call) -> Any:
    """The problems of YAML text, with their places, and if it has no error, what it says."""
    asked = call.read(await call.json(_TEXT_BYTES), Linted)
    problems, resources = await lint_text(call, asked.text, asked.namespace, asked.edited)
    is_valid = not any(problem.is_error for problem in problems)
    return {
        "problems": [_placed(problem) for problem in sorted(problems, key=line_order)],
        "resources": [_encoded(resource) for resource in resources if is_valid],
    }


def _placed(problem: Problem) -> dict[str, Any]:
    at = problem.position or Position("")
    place = {"line": at.line, "column": at.column, "width": at.width}
    return {"message": problem.describe(), "severity": problem.severity, **place}


def _encoded(resource: Resource) -> dict[str, Any]:
    json = msgspec.json.encode(resource).decode()
    return {"kind": type(resource).__name__, "metadata": resource.metadata, "json": json}


@routes.add("GET", _TEXT, optional=("namespace",))
async def read(call: Call) -> Draft:
    base = base_of(await _stored(call))
    return Draft(base.text, base)


@routes.add("PUT", _TEXT, optional=("namespace",))
async def save(call: Call) -> Base:
    """Its answer is the base for the next save of the same text."""
    draft, edited = await _edit_in(call)
    call.caller.intend("Update")
    for _ in range(_SAVE_TRIES):
        stored = await _stored(call)
        saved, now = as_saved(edited, stored, draft.base), base_of(stored)
        # The second holds, too, when an earlier save's answer was lost.
        if draft.text == now.text or is_alike(saved, stored):
            return _next_base(stored, edited)
        if now.digest != draft.base.digest:
            break
        with suppress(Conflict):  # The controller may just have recorded something.
            return _next_base(await update_object(call, saved), edited)
    raise Conflict(f"{call.name} has been changed since you opened it, so nothing was saved.")


@routes.add("POST", f"{_TEXT}/comparison", optional=("namespace",))
async def compare(call: Call) -> Comparison:
    draft, edited = await _edit_in(call)
    return await asyncio.to_thread(_compared, draft, edited, await _stored(call))


def _compared(draft: Draft, edited: Resource, stored: Resource) -> Comparison:
    now = base_of(stored)
    merged = merge(draft.base.text, draft.text, now.text)
    return Comparison(
        theirs=difference(draft.base.text, now.text),
        mine=difference(now.text, text_of(as_saved(edited, stored, draft.base))),
        replacing=structs.replace(now, is_suspended=draft.base.is_suspended),
        merged=None if merged is None else Draft(merged, now),
    )


def _next_base(stored: Resource, edited: Resource) -> Base:
    """Its text is as the editor's, which may not show what the Suspend button did."""
    return Base(base_of(stored).digest, is_suspended(edited), text_of(edited))


async def _edit_in(call: Call) -> tuple[Draft, Resource]:
    draft = call.read(await call.json(2 * _TEXT_BYTES), Draft)  # Its base holds a text too.
    documents = (await read_manifest(draft.text, is_edit=True)).checked("manifest")
    kind = _kind(call)
    place = Place(kind.__name__, call.namespace if kind.namespaced else "", call.name)
    raise_errors(list(faults_of_edit(documents, place)))
    edited = documents[0].resource
    edited.metadata.namespace = place.namespace
    return draft, edited


def _kind(call: Call) -> type[Resource]:
    if (kind := _KINDS.get(call.path["kind"])) is None:
        raise NotFound(f"a {call.path['kind']} cannot be edited")
    return kind


async def _stored(call: Call) -> Resource:
    if issubclass(kind := _kind(call), EventsObject):
        return await get_object(call, kind, call.namespace, call.name)
    return await call.backend.get(kind, call.namespace, call.name)
