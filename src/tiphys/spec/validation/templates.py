"""One template, of any type."""

from collections.abc import Collection

from msgspec import structs

from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.template import (
    NO_INPUTS,
    NO_OUTPUTS,
    TEMPLATE_TYPES,
    Template,
    template_type,
)
from tiphys.spec.validation import run_time
from tiphys.spec.validation.calls import Body, Calls
from tiphys.spec.validation.dag import check_dag
from tiphys.spec.validation.leaves import check_leaf
from tiphys.spec.validation.members import check_steps
from tiphys.spec.validation.metrics import check_metrics
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import UNKNOWN, Scope, known_value
from tiphys.spec.validation.values import (
    LEAF_TYPES,
    POD_TYPES,
    check_inputs,
    check_location,
    check_outputs,
    title_of,
)
from tiphys.spec.validation.variables import check_tags

_CHOICES = f"Choose one of: {', '.join(map(title_of, TEMPLATE_TYPES))}."


def check_template(
    body: Body, calls: Calls, defaults: list[Template], volumes: Collection[str] | None
) -> None:
    """`defaults` are the workflow's `templateDefaults`, and `volumes` its volumes if known."""
    template, at = body.template, body.at
    kinds = [kind for kind in TEMPLATE_TYPES if getattr(template, kind) is not None]
    title = f"template '{template.name}'" if template.name else "the template"
    if not kinds:
        at.error(f"{title} has no type", _CHOICES)
        return
    if len(kinds) > 1:
        message = f"{title} has multiple template types: {', '.join(map(title_of, kinds))}"
        at(title_of(kinds[1])).error(message, "Keep one of them.")
        return
    scope = _scope_of(body, calls)
    _check_header(template, kinds[0], scope, at)
    tags_at = at
    if body.outer:
        # Argo tells templates apart by name, so of those without one it checks only the first.
        at = at.leniently(template.name in body.owner.inline_names)
        body.owner.inline_names.add(template.name)
    if template.steps is not None:
        scope = check_steps(template.steps, body.owner, scope, calls, at("steps"))
    elif template.dag is not None:
        if not template.dag.tasks:
            at("dag").error(f"{title} must have at least one task")
        scope = check_dag(template.dag, body.owner, scope, calls, at("dag"))
    else:
        own = body.owner.spec.template_defaults
        check_leaf(template, [own, *defaults] if own else defaults, volumes, scope, at)
    if kinds[0] in ("steps", "dag") and template.active_deadline_seconds is not None:
        at("activeDeadlineSeconds").error("activeDeadlineSeconds is only valid for leaf templates")
    _check_template_tags(body, scope, tags_at)
    check_outputs(template, scope, at("outputs"))
    if template.archive_location:
        check_location(template.archive_location, at("archiveLocation"))
    check_metrics(template.metrics, scope, at("metrics"))


def check_pod_resources(resources: KubeObject | None, at: Place) -> None:
    if resources is None:
        return
    resources = at.fitted(resources, "ResourceRequirements")
    if resources.get("claims"):
        at("claims").error("claims is not supported for pod-level resources")
    for field in ("limits", "requests"):
        for name in resources.get(field, ()):
            if name not in ("cpu", "memory") and not name.startswith("hugepages-"):
                at(field, name).error(
                    f'"{name}" is not a valid pod-level resource',
                    "Only cpu, memory and hugepages-* are supported.",
                    name,
                )


def _scope_of(body: Body, calls: Calls) -> Scope:
    template, kind = body.template, template_type(body.template)
    values = {"node.name": UNKNOWN}
    given = {each.name: each for each in body.arguments.parameters} if body.arguments else {}
    for parameter in template.inputs.parameters:
        value = parameter.default if parameter.value is None else parameter.value
        if parameter.name in given:
            value = given[parameter.name].value
        values[f"inputs.parameters.{parameter.name}"] = known_value(
            value if body.arguments else None
        )
    values["inputs.parameters"] = UNKNOWN
    for artifact in template.inputs.artifacts:
        values[f"inputs.artifacts.{artifact.name}"] = UNKNOWN
        if kind in LEAF_TYPES:
            values[f"inputs.artifacts.{artifact.name}.path"] = UNKNOWN
    if kind in POD_TYPES:
        values["pod.name"] = UNKNOWN
    if template.retry_strategy:
        values["retries"] = UNKNOWN
    return Scope(calls.workflow, values, outer=body.outer, template=template)


def _check_header(template: Template, kind: str, scope: Scope, at: Place) -> None:
    """What Argo checks at every call of a template."""
    check_inputs(template, scope, at("inputs"))
    for index, container in enumerate(template.init_containers):
        if not container.get("name"):
            at("initContainers", index).error("initContainers must all have container name")
    if template.pod_resources is not None and kind in ("http", "plugin"):
        at("podResources").error(f"podResources is not supported for {kind} templates")
    check_pod_resources(template.pod_resources, at("podResources"))
    if template.resource_claims and kind not in POD_TYPES:
        message = f"resourceClaims is not supported for {kind} templates, which create no pod"
        at("resourceClaims").error(message)
    for field, text in (
        ("timeout", template.timeout),
        ("pendingTimeout", template.pending_timeout),
    ):
        seconds = scope.resolve(text)
        if seconds and kind not in LEAF_TYPES:
            at(field).error(f"{kind} template doesn't support {field} field")
        elif field == "timeout" and run_time.INTEGER.fullmatch(seconds):
            message = f"invalid duration format in timeout: '{seconds}' has no unit"
            at(field).error(message, f"Did you mean '{seconds}s'?")
        else:
            run_time.check_duration(text, scope, at(field), needs_unit=True)
    run_time.check_retries(template.retry_strategy, scope, at("retryStrategy"))
    run_time.check_locks(template.synchronization, at("synchronization"))
    run_time.check_pod_spec_patch(template.pod_spec_patch, at("podSpecPatch"))
    if memoize := template.memoize:
        if not (memoize.key and memoize.cache and memoize.cache.config_map):
            at("memoize").warn("memoize needs a key and a cache.configMap")
        run_time.check_duration(memoize.max_age, scope, at("memoize", "maxAge"), needs_unit=True)


def _check_template_tags(body: Body, scope: Scope, at: Place) -> None:
    """The tags outside steps and tasks. Argo looks at most of a leaf's, and a parent's outputs."""
    template = body.template
    is_parent = scope.group is not None
    rest = structs.replace(template, steps=None, dag=None, inputs=NO_INPUTS, outputs=NO_OUTPUTS)
    check_tags(rest, scope, at.leniently(is_parent))
    check_tags(template.outputs, scope, at("outputs"))
    # An argument replaces an input's value, and Argo supposes one unless it knows the call.
    given = body.arguments
    for field, kept in (("parameters", "default"), ("artifacts", "path")):
        replaced = {each.name for each in getattr(given, field, ())}
        for index, value in enumerate(getattr(template.inputs, field)):
            is_replaced = given is None or value.name in replaced
            here = at("inputs", field, index).leniently(is_parent)
            check_tags(getattr(value, kept), scope, here(kept))
            check_tags(structs.replace(value, **{kept: ""}), scope, here.leniently(is_replaced))
