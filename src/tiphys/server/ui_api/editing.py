"""The routes behind the UI's editor. They deal in text, since JavaScript rounds large numbers."""

import asyncio
from copy import copy
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct, structs

from tiphys.base.errors import Conflict, NotFound
from tiphys.operations.admit import admit, problems_of
from tiphys.operations.requests import Refused
from tiphys.server.http.routing import Call, Routes
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.templates import templates_for
from tiphys.spec import keys
from tiphys.spec.problems import Position, Problem, line_order
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    WorkflowTemplate,
)
from tiphys.spec.validation.references import spec_of
from tiphys.spec.yaml.reading import Reading, read_text
from tiphys.spec.yaml.writing import to_yaml

routes = Routes()

_TEXT = f"{OWN}/text/{{kind}}/{{namespace}}/{{name}}"
_BODY_BYTES = 2 * 2**20  # More than Kubernetes stores in one object.
_KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow)
}
# Labels and annotations that the controller and the server write. An edit leaves them as they are.
_KEPT = (
    keys.OWN,
    "cronworkflows.argoproj.io/last-used-schedule",
    *(keys.ARGO + word for word in ("creator", "actor", "action")),
)


class Base(Struct, frozen=True, rename="camel"):
    """What an edit began from. A version would not do: a cron workflow's changes with each run."""

    digest: str = ""
    is_suspended: bool = False  # A cron workflow's own button changes this beside the editor.


class Draft(Struct):
    text: str = ""
    namespace: str = ""
    base: Base = Base()


@routes.add("POST", f"{OWN}/lint")
async def lint(call: Call) -> Any:
    """The problems of YAML text, with their places, and if it has no error, what it says."""
    draft = call.read(await call.json(_BODY_BYTES), Draft)
    reading = Reading()
    await asyncio.to_thread(reading.add_text, draft.text, "manifest")
    problems, resources = reading.problems, [each.resource for each in reading.documents]
    if not resources and not any(problem.is_error for problem in problems):
        problems.append(Problem("there is no workflow, template or cron workflow here"))
    for document in reading.documents:
        resource, problems = document.resource, problems + document.problems
        if spec_of(resource) is None:
            refusal = f"a {type(resource).__name__} cannot be created from this page"
            problems.append(document.locate(Problem(refusal, path=("kind",))))
            continue
        namespace = resource.metadata.namespace or draft.namespace or call.backend.namespace
        defaults = (await call.site.config_in(namespace)).workflow_defaults
        lookup = await templates_for(resource, namespace, call.backend.get, resources)
        placed = copy(resource)  # The page may yet choose another namespace.
        admit(placed, namespace)
        problems += document.place(problems_of(placed, lookup, defaults.spec if defaults else None))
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
    stored = await _stored(call)
    return Draft(text=_text_of(stored), base=_base_of(stored))


@routes.add("PUT", _TEXT, optional=("namespace",))
async def save(call: Call) -> Base:
    """Its answer is the base for the next save of the same text."""
    draft = call.read(await call.json(_BODY_BYTES), Draft)
    first, *others = await asyncio.to_thread(read_text, draft.text, "manifest")
    stored, edited = await _stored(call), first.resource
    old, new = stored.metadata, edited.metadata
    is_elsewhere = stored.namespaced and new.namespace not in ("", old.namespace)
    if others or type(edited) is not type(stored) or new.name != old.name or is_elsewhere:
        raise Refused(f"This page edits only {old.name}. Keep its kind, name and namespace.")
    if _base_of(stored).digest != draft.base.digest:
        raise Conflict(
            f"{old.name} has been changed since you opened it. "
            "Copy your text, and discard your changes to see it as it is now."
        )
    is_suspended = _is_suspended(edited)
    if isinstance(edited, CronWorkflow) and is_suspended == draft.base.is_suspended:
        assert isinstance(stored, CronWorkflow)
        edited.spec = structs.replace(edited.spec, suspend=stored.spec.suspend)
    new.namespace, new.resource_version = old.namespace, old.resource_version
    new.labels = _editable(new.labels) | _kept(old.labels)
    new.annotations = _editable(new.annotations) | _kept(old.annotations)
    call.caller.intend("Update")
    return Base(_base_of(await call.backend.update(edited)).digest, is_suspended)


async def _stored(call: Call) -> Resource:
    if (kind := _KINDS.get(call.path["kind"])) is None:
        raise NotFound(f"a {call.path['kind']} cannot be edited")
    return await call.backend.get(kind, call.namespace, call.name)


def _text_of(resource: Resource) -> str:
    metadata = resource.metadata
    shown = {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "labels": _editable(metadata.labels),
        "annotations": _editable(metadata.annotations),
    }
    return to_yaml(
        {
            "apiVersion": API_VERSION,
            "kind": type(resource).__name__,
            "metadata": {key: value for key, value in shown.items() if value},
            "spec": msgspec.to_builtins(resource)["spec"],
        }
    )


def _base_of(resource: Resource) -> Base:
    metadata, spec = resource.metadata, msgspec.to_builtins(resource)["spec"]
    if isinstance(resource, CronWorkflow):
        spec.pop("suspend", None)
    content = (_editable(metadata.labels), _editable(metadata.annotations), spec)
    digest = sha256(msgspec.json.encode(content, order="sorted")).hexdigest()
    return Base(digest, _is_suspended(resource))


def _is_suspended(resource: Resource) -> bool:
    return isinstance(resource, CronWorkflow) and bool(resource.spec.suspend)


def _editable(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if not key.startswith(_KEPT)}


def _kept(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if key.startswith(_KEPT)}
