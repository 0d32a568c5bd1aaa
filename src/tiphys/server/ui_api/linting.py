"""All that would be said against the editor's text, found before anything is stored."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy

from msgspec import Struct, structs

from tiphys.base.errors import Forbidden, NotFound
from tiphys.operations.admit import admit, problems_of
from tiphys.server.argo_events import KINDS as EVENTS_KINDS
from tiphys.server.argo_events import get_object
from tiphys.server.http.routing import Call
from tiphys.server.ui_api.editable import is_recorded
from tiphys.server.ui_api.event_linting import problems_of_events
from tiphys.service.templates import templates_for
from tiphys.spec import keys
from tiphys.spec.object_names import why_unstorable
from tiphys.spec.problems import WARNING, Problem
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    Resource,
    Secret,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.references import spec_of
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.reading import Document, Reading


class Place(Struct, frozen=True):
    kind: str
    namespace: str
    name: str


async def read_manifest(text: str, *, is_edit: bool) -> Reading:
    """A stored object may have come as JSON, with integers that reading YAML would round."""
    reading = Reading(more_kinds=EVENTS_KINDS, exact_integers=is_edit)
    await asyncio.to_thread(reading.add_text, text, "manifest")
    return reading


async def lint_text(
    call: Call, text: str, namespace: str, edited: Place | None
) -> tuple[list[Problem], Sequence[Resource]]:
    """The text is to replace the `edited` object, or else its documents are to be created."""
    reading = await read_manifest(text, is_edit=edited is not None)
    problems, resources = reading.problems, [each.resource for each in reading.documents]
    if not resources and not any(problem.is_error for problem in problems):
        problems.append(Problem("there is no workflow, template or cron workflow here"))
    if edited:
        problems += faults_of_edit(reading.documents, edited)
    places: set[Place] = set()
    for document in reading.documents:
        problems += document.problems
        if isinstance(document.resource, ConfigMap | Secret):
            refusal = f"a {type(document.resource).__name__} cannot be created from this page"
            problems.append(document.locate(Problem(refusal, path=("kind",))))
            continue
        placed = copy(document.resource)  # The page may yet choose another namespace.
        home = placed.metadata.namespace or namespace or call.backend.namespace
        admit(placed, home)
        found = await _problems_in(call, placed, home, resources)
        found += await problems_of_events(call, placed, resources)
        found += _unstored_keys(document.resource.metadata, is_edit=edited is not None)
        is_storable = not (edited or why_unstorable(placed))
        if is_storable and (fault := await _why_not_created(call, placed, places)):
            found.append(fault)
        problems += document.place(found)
    return problems, resources


def faults_of_edit(documents: list[Document], edited: Place) -> Iterator[Problem]:
    """What the text asks for that replacing the object would not do."""
    advice = "A copy can be made on the page for new objects."
    for other in documents[1:]:
        yield other.locate(Problem(f"this page edits only {edited.name}", path=("kind",)))
    for document in documents[:1]:
        resource, metadata = document.resource, document.resource.metadata
        namespace = (resource.namespaced and metadata.namespace) or edited.namespace
        for path, written, stored in (
            (("kind",), type(resource).__name__, edited.kind),
            (("metadata", "name"), metadata.name, edited.name),
            (("metadata", "namespace"), namespace, edited.namespace),
        ):
            if written != stored:
                yield document.locate(Problem(f"must stay {stored}", path=path, suggestion=advice))
        for field, value in (
            ("finalizers", metadata.finalizers),
            ("ownerReferences", metadata.owner_references),
        ):
            if value:
                path = ("metadata", field)
                yield document.locate(Problem("Save leaves these as they are", WARNING, path))


async def _problems_in(
    call: Call, placed: Resource, namespace: str, beside: Sequence[Resource]
) -> list[Problem]:
    defaults = (await call.site.config_in(namespace)).default_spec
    lookup = await templates_for(placed, namespace, call.backend.get, beside)
    problems = [_at_its_field(each, placed) for each in problems_of(placed, lookup, defaults)]
    is_template = isinstance(placed, WorkflowTemplate | ClusterWorkflowTemplate)
    if is_template and (spec := spec_of(placed)) and spec.entrypoint:
        known = {(problem.path, problem.culprit) for problem in problems}
        undeclared = _undeclared_parameters(spec, lookup, defaults)
        problems += (each for each in undeclared if (each.path, each.culprit) not in known)
    return problems


def _undeclared_parameters(
    spec: WorkflowSpec, lookup: Lookup, defaults: WorkflowSpec | None
) -> Iterator[Problem]:
    """A template may leave them to the workflows that use it, but its form cannot submit it."""
    run = Workflow(metadata=ObjectMeta(name="run"), spec=spec)
    for problem in validate(run, lookup, defaults=defaults, submitting=False):
        if problem.is_error and problem.culprit.startswith("workflow.parameters"):
            message = f"{problem.message}, unless the workflow that uses this template gives it"
            yield structs.replace(problem, severity=WARNING, message=message)


def _at_its_field(problem: Problem, resource: Resource) -> Problem:
    """Move a fault in the metadata to the line that has it."""
    if problem.path != ("metadata",):
        return problem
    written, good = resource.metadata, ObjectMeta(name="a", namespace="a")
    suspects: dict[tuple[str, ...], ObjectMeta] = {
        ("name" if written.name else "generateName",): structs.replace(
            good, name=written.name, generate_name=written.generate_name
        ),
        ("namespace",): structs.replace(good, namespace=written.namespace),
    }
    for key, value in written.labels.items():
        suspects["labels", key] = structs.replace(good, labels={key: value})
    for path, metadata in suspects.items():
        if why_unstorable(structs.replace(resource, metadata=metadata)):
            return structs.replace(problem, path=("metadata", *path))
    return problem


def _unstored_keys(metadata: ObjectMeta, *, is_edit: bool) -> Iterator[Problem]:
    is_dropped = is_recorded if is_edit else keys.is_state
    for field, pairs in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        for key in filter(is_dropped, pairs):
            message = "it records what happens to an object, so this value is not stored"
            yield Problem(message, WARNING, ("metadata", field, key))


async def _why_not_created(call: Call, placed: Resource, places: set[Place]) -> Problem | None:
    """`places` are those of the documents before it, and it adds its own."""
    kind, metadata = type(placed), placed.metadata
    try:
        await call.caller.require("create", f"{kind.__name__.lower()}s", metadata.namespace)
    except Forbidden as error:
        return Problem(str(error), path=("kind",))
    if not metadata.name:
        return None
    place, path = Place(kind.__name__, metadata.namespace, metadata.name), ("metadata", "name")
    if place in places:
        return Problem(f"the {place.kind} {place.name} is given twice", path=path)
    places.add(place)
    with suppress(NotFound, Forbidden):  # Not the backend: an archived workflow's name is free.
        await get_object(call, kind, place.namespace, place.name)
        return Problem(f"the {place.kind} {place.name} already exists", path=path)
    return None
