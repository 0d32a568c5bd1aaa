"""Which steps ask to share pods, which of them cannot, and the record of where they ran."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import structs

from tiphys.spec import keys
from tiphys.spec.types.base import Mutable
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec

PLACEMENTS_FORMAT = 1
ALL_TEMPLATES = "*"

# They act on a container, which in a worker outlives the step.
PER_CONTAINER = ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "stdin", "tty")
_PER_STEP = ("name", "command", "args", "env", "source")
_OF_POD = (
    "metadata",
    "volumes",
    "podSpecPatch",
    "serviceAccountName",
    "securityContext",
    "nodeSelector",
    "affinity",
    "tolerations",
    "schedulerName",
    "priorityClassName",
    "hostAliases",
)
_TAG_OF_STEP = re.compile(rb"\{\{[^}]*\b(inputs\.|pod\.name|node\.name|retries|lastRetry)")


class Use(Mutable):
    """What one run's workers have done. Times are in seconds."""

    workers: int = 0
    steps: int = 0
    ready: float = 0  # For how long they were there to take steps,
    busy: float = 0  # and how much of that they had one.
    saved: float = 0  # For each step but a worker's first, the time that the worker took to start.


class Placements(Mutable):
    """The annotation `tiphys.io/workers`. A step is in it before it is sent to its worker."""

    version: int
    run: int
    saves: int = 0  # So that each save changes the workflow, and no earlier one can land after it.
    # The workers that may be given steps, and their unfinished ones' node IDs, less the
    # workflow's name.
    workers: dict[str, list[str]] = {}
    own: dict[str, str] = {}  # The templates whose further steps get pods of their own, and why.
    notes: dict[str, str] = {}  # Why some step of a template could not share, though others may.
    use: Use = msgspec.field(default_factory=Use)


def read_placements(annotations: Mapping[str, str]) -> Placements | None:
    try:
        placements = msgspec.json.decode(annotations.get(keys.WORKERS, ""), type=Placements)
    except msgspec.DecodeError:
        return None
    return placements if placements.version == PLACEMENTS_FORMAT else None


def asks_for_reuse(
    template: Template, spec: WorkflowSpec, of_workflow: Mapping[str, str]
) -> bool | None:
    return switch_of(keys.REUSE_PODS, template, spec, of_workflow)


def switch_of(
    key: str, template: Template, spec: WorkflowSpec, of_workflow: Mapping[str, str]
) -> bool | None:
    """The nearest annotation decides. None if there is none."""
    holders = (template, template.metadata, spec.pod_metadata)
    for annotations in (*(each.annotations for each in holders if each), of_workflow):
        if key in annotations:
            return annotations[key] == "true"
    return None


def wish_in(annotations: Mapping[str, str]) -> dict[str, str]:
    """What a CronWorkflow or a stored template hands on, of its own annotations."""
    return {key: annotations[key] for key in keys.SWITCHES if key in annotations}


def with_wish(spec: WorkflowSpec, of_holder: Mapping[str, str]) -> WorkflowSpec:
    """A run keeps copies of a stored template's templates, so each must carry its wish."""
    if not (wish := wish_in(of_holder)):
        return spec
    templates = [
        structs.replace(each, annotations=each.annotations | wish)
        if asks_for_reuse(each, spec, {}) is None
        else each
        for each in spec.templates
    ]
    return structs.replace(spec, templates=templates)


def why_own_pod(template: Template) -> str:
    """What can be told from the template alone. Empty if nothing in it keeps it from sharing."""
    main = template.container or template.script or {}
    reasons = {
        "it is a daemon": template.daemon,
        "it has a sidecar": template.sidecars,
        "it has an init container": template.init_containers,
        "it is a container set": template.container_set,
        "it is a resource template": template.resource,
        "it is a data template": template.data,
    } | {f"its container has `{field}`": main.get(field) for field in PER_CONTAINER}
    return next((why for why, applies in reasons.items() if applies), "")


def varying_fields(template: Template) -> list[str]:
    """Those of its pod that hold a tag whose value may differ from step to step."""
    fields = _pod_fields(template).items()
    return [name for name, value in fields if _TAG_OF_STEP.search(msgspec.json.encode(value))]


def differing_fields(template: Template, other: Template) -> list[str]:
    ours, theirs = _pod_fields(template), _pod_fields(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _pod_fields(template: Template) -> dict[str, Any]:
    written, main = msgspec.to_builtins(template), template.container or template.script or {}
    fields = {name: value for name, value in main.items() if name not in _PER_STEP}
    fields |= {f"the template's {name}": written[name] for name in _OF_POD if name in written}
    if sources := [each for each in main.get("env") or () if "valueFrom" in each]:
        fields["env with valueFrom"] = sources
    return fields
