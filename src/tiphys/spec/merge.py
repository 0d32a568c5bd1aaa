"""Laying a workflow over its template and the controller's defaults, as Argo does."""

from typing import Any, TypeVar

from msgspec import Struct, structs

from tiphys.spec import keys
from tiphys.spec.locations import driver_of
from tiphys.spec.problems import InvalidInput
from tiphys.spec.strategic_merge import merge_by_key, merge_patch
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.template import TEMPLATE_TYPES, Template, template_type
from tiphys.spec.types.values import Arguments, Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec

S = TypeVar("S", bound=Struct)

# Argo's own lists that merge item by item. Unlike a pod's, its tolerations do.
_MERGE_KEYS = {
    "templates": "name",
    "tasks": "name",
    "parameters": "name",
    "artifacts": "name",
    "volumes": "name",
    "init_containers": "name",
    "sidecars": "name",
    "image_pull_secrets": "name",
    "tolerations": "key",
    "host_aliases": "ip",
}
# Maps whose entries are taken whole from one side.
_UNMIXED_MAPS = ("hooks", "labels_from")
# The fields for which zero or empty is a value of its own are those that default to None.
_UNSET: tuple[Any, ...] = ("", 0, [], {})


def join_specs(
    spec: WorkflowSpec, template_spec: WorkflowSpec | None, defaults_spec: WorkflowSpec | None
) -> WorkflowSpec:
    """The spec that runs: the workflow's, then its `workflowTemplateRef`'s, then the defaults."""
    layers = [layer for layer in (spec, template_spec, defaults_spec) if layer is not None]
    if len(layers) == 1:
        return spec
    joined = spec
    for layer in layers[1:]:
        joined = overlay(layer, joined)
    written = [layer.arguments for layer in (template_spec, spec) if layer is not None]
    # Only the workflow says whether it is suspended, or resuming it would never hold.
    return structs.replace(
        joined, suspend=spec.suspend, arguments=_unmixed(joined.arguments, written)
    )


def with_default_metadata(metadata: ObjectMeta, defaults: ObjectMeta | None) -> ObjectMeta:
    """The metadata, with the labels and annotations of `workflowDefaults` that it lacks."""
    if defaults is None:
        return metadata
    return structs.replace(
        metadata,
        labels=keys.without_own(defaults.labels) | metadata.labels,
        annotations=keys.without_own(defaults.annotations) | metadata.annotations,
    )


def with_template_defaults(template: Template, defaults: Template | None) -> Template:
    """The template over `templateDefaults`, of whose bodies only its own type's applies."""
    if defaults is None:
        return template
    own_type = template_type(template)
    others = dict.fromkeys(name for name in TEMPLATE_TYPES if name != own_type)
    return overlay(structs.replace(defaults, **others), template)


def overlay(base: S, top: S) -> S:
    """`top`, with what it leaves unset taken from `base`: a strategic merge of two structs."""
    blank = type(top)()
    changes = {}
    for name in top.__struct_fields__:
        below, above = getattr(base, name), getattr(top, name)
        if below is None or below is above:
            continue
        if above is None or (getattr(blank, name) is not None and above in _UNSET):
            changes[name] = below
        else:
            changes[name] = _overlay_value(name, below, above)
    return structs.replace(top, **changes)


def _overlay_value(name: str, below: Any, above: Any) -> Any:
    if isinstance(above, Struct):
        return overlay(below, above)
    if isinstance(above, dict):
        if name in _UNMIXED_MAPS:
            return below | above
        try:
            return merge_patch(below, above)
        except InvalidInput:
            return below | above  # A list item without its key, which Kubernetes will refuse.
    if isinstance(above, list) and below and name in _MERGE_KEYS:
        field = _MERGE_KEYS[name]
        return merge_by_key(
            below,
            above,
            lambda item: item.get(field) if isinstance(item, dict) else getattr(item, field),
            lambda old, new: _overlay_value("", old, new),
        )
    return above


def has_value(parameter: Parameter) -> bool:
    return (parameter.value, parameter.default, parameter.value_from) != (None, None, None)


def _unmixed(merged: Arguments, written: list[Arguments]) -> Arguments:
    """Take each argument whole from the last layer that gives it a value."""
    parameters = {p.name: p for layer in written for p in layer.parameters if has_value(p)}
    artifacts = {artifact.name: artifact for layer in written for artifact in layer.artifacts}
    return Arguments(
        parameters=[parameters.get(each.name, each) for each in merged.parameters],
        artifacts=[_override(each, artifacts.get(each.name, each)) for each in merged.artifacts],
    )


def _override(merged: Artifact, own: Artifact) -> Artifact:
    """The artifact as written, keeping an inherited bucket if both name the same driver."""
    driver = driver_of(own)
    if driver is None or driver != driver_of(merged):
        return own
    return structs.replace(own, **{driver: getattr(merged, driver)})
