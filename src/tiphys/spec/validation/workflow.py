"""A workflow's spec as a whole: its arguments, where it starts and ends, and its settings."""

from msgspec import Struct, structs

from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import from_object
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.values import Arguments
from tiphys.spec.types.workflow_spec import ExecutorPlugin, WorkflowSpec
from tiphys.spec.validation import run_time
from tiphys.spec.validation.calls import Calls, Lookup, Owner
from tiphys.spec.validation.leaves import check_leaf_expressions
from tiphys.spec.validation.metrics import check_metrics
from tiphys.spec.validation.naming import check_names
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import UNKNOWN, Globals, Scope, known_value
from tiphys.spec.validation.templates import check_pod_resources, check_template
from tiphys.spec.validation.values import check_arguments, check_supplied
from tiphys.spec.validation.variables import check_expression, check_tags

_ALWAYS = ("name", "namespace", "uid", "mainEntrypoint", "serviceAccountName", "status")
_COLLECTIONS = ("parameters", "labels", "annotations")
_POD_GC = ("OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
_CLAIM_GC = ("OnWorkflowCompletion", "OnWorkflowSuccess")
_ARTIFACT_GC = ("OnWorkflowCompletion", "OnWorkflowDeletion", "Never")


class Subject(Struct, frozen=True, kw_only=True):
    spec: WorkflowSpec
    metadata: ObjectMeta
    defaults: WorkflowSpec | None
    # For a stored template, whether it is a ClusterWorkflowTemplate.
    cluster_scope: bool | None = None
    # Whether each of `spec.arguments` must have its value by now.
    needs_values: bool

    @property
    def is_template(self) -> bool:
        return self.cluster_scope is not None


def check_workflow(subject: Subject, lookup: Lookup | None, at: Place) -> None:
    spec = subject.spec
    calls = Calls(lookup, Globals({}, has_open_parameters=subject.is_template))
    owner = Owner(spec, at)
    if subject.cluster_scope is not None:
        calls.add_own(subject.metadata.name, subject.cluster_scope, owner)
    _check_settings_argo_checks(spec, at)
    if reference := spec.workflow_template_ref:
        if spec.templates:
            message = "templates is an invalid field in a spec with workflowTemplateRef"
            at("templates").error(message, "Remove one of them.")
        stored = calls.stored(reference.name, reference.cluster_scope, at("workflowTemplateRef"))
        if stored is None:
            return
        owner = stored
    if subject.defaults:
        calls.fallback = Owner(subject.defaults, at.inside("workflowDefaults", ("spec",)))
    layers = [spec, *([owner.spec] if reference else []), *filter(None, [subject.defaults])]
    arguments = _joined_arguments(layers)
    calls.workflow.values.update(_variables(subject.metadata, layers, arguments))
    scope = Scope(calls.workflow)
    _check_all_arguments(subject, owner, scope, at)
    _check_templates(subject, layers, arguments, owner, calls, at)
    _check_default_retries(spec, scope, at)
    _check_settings_left_to_run(spec, scope, at.leniently())
    for check in calls.last_checks:
        check()
    calls.workflow.outputs.check()


def _check_templates(
    subject: Subject,
    layers: list[WorkflowSpec],
    arguments: Arguments,
    owner: Owner,
    calls: Calls,
    at: Place,
) -> None:
    """From the entrypoint, then from the exit handler, then those that nothing calls."""
    defaults = [layer.template_defaults for layer in layers if layer.template_defaults]
    volumes = None if subject.is_template else _volume_names(layers)

    def check_waiting() -> None:
        while calls.waiting:
            check_template(calls.waiting.popleft(), calls, defaults, volumes)

    def start_from(name: str, here: Place) -> None:
        given = None if subject.is_template else arguments
        template = calls.by_name(name, owner, here, given)
        calls.workflow.outputs.starts += [template] if template else []
        if template and given is not None:
            check_supplied(template, given, here)
        check_waiting()

    if entrypoint := next((layer.entrypoint for layer in layers if layer.entrypoint), ""):
        start_from(entrypoint, at("entrypoint"))
    elif not subject.is_template:
        at("entrypoint").error("spec.entrypoint is required", at.suggest("main", owner.indexes))
    if any(layer.on_exit or layer.hooks for layer in layers):
        calls.workflow.values["workflow.failures"] = UNKNOWN
    if on_exit := next((layer.on_exit for layer in layers if layer.on_exit), ""):
        start_from(on_exit, at("onExit"))
    calls.check_hooks(subject.spec.hooks, owner, Scope(calls.workflow), at("hooks"))
    calls.workflow.outputs.starts += owner.spec.templates
    for template in owner.spec.templates:
        calls.by_name(template.name, owner, at)
    check_waiting()


def _joined_arguments(layers: list[WorkflowSpec]) -> Arguments:
    parameters = {p.name: p for layer in reversed(layers) for p in layer.arguments.parameters}
    artifacts = {a.name: a for layer in reversed(layers) for a in layer.arguments.artifacts}
    return Arguments(list(parameters.values()), list(artifacts.values()))


def _check_all_arguments(subject: Subject, owner: Owner, scope: Scope, at: Place) -> None:
    own, may_be_empty = subject.spec.arguments, not subject.needs_values
    check_arguments(own, scope, at("arguments"), may_be_empty=may_be_empty)
    if subject.spec.workflow_template_ref:
        given = {each.name for each in own.parameters} | {each.name for each in own.artifacts}
        inherited = owner.spec.arguments
        remaining = Arguments(
            [each for each in inherited.parameters if each.name not in given],
            [each for each in inherited.artifacts if each.name not in given],
        )
        check_arguments(remaining, scope, owner.at("arguments"), may_be_empty=may_be_empty)


def _variables(
    metadata: ObjectMeta, layers: list[WorkflowSpec], arguments: Arguments
) -> dict[str, str]:
    labels, annotations = set(metadata.labels), set(metadata.annotations)
    for added in filter(None, (layer.workflow_metadata for layer in layers)):
        labels |= {*added.labels, *added.labels_from}
        annotations |= {*added.annotations}
    names = [*_ALWAYS, *_COLLECTIONS, *(f"{name}.json" for name in _COLLECTIONS)]
    names += [f"labels.{key}" for key in labels] + [f"annotations.{key}" for key in annotations]
    if any(layer.priority is not None for layer in layers):
        names.append("priority")
    return {f"workflow.{name}": UNKNOWN for name in names} | {
        f"workflow.parameters.{each.name}": known_value(each.value) for each in arguments.parameters
    }


def _volume_names(layers: list[WorkflowSpec]) -> set[str]:
    volumes = [volume for layer in layers for volume in layer.volumes]
    volumes += [
        claim.get("metadata", {}) for layer in layers for claim in layer.volume_claim_templates
    ]
    return {str(volume.get("name")) for volume in volumes if isinstance(volume, dict)}


def _check_settings_argo_checks(spec: WorkflowSpec, at: Place) -> None:
    check_names((template.name for template in spec.templates), at("templates"))
    check_pod_resources(spec.pod_resources, at("podResources"))
    at("workflowMetadata").refuse_own_keys(spec.workflow_metadata)
    at("podMetadata").refuse_own_keys(spec.pod_metadata)
    for index, template in enumerate(spec.templates):
        at("templates", index, "metadata").refuse_own_keys(template.metadata)
        at("templates", index).check_switches(template)
    for index, plugin in enumerate(spec.executor_plugins):
        check_executor_plugin(plugin, at("executorPlugins", index))
    if gc := spec.pod_gc:
        message = f"podGC has an unknown strategy '{gc.strategy}'"
        at("podGC", "strategy").require_one_of(gc.strategy, _POD_GC, message)
        selector_at = at("podGC", "labelSelector")
        try:
            from_object(selector_at.fitted(gc.label_selector, "LabelSelector"))
        except InvalidInput as error:
            selector_at.error(f"podGC.labelSelector invalid: {error}")


def check_executor_plugin(plugin: ExecutorPlugin, at: Place) -> None:
    if not (plugin.metadata and plugin.metadata.name):
        at.error("executor plugin metadata name is mandatory")
    at = at("spec", "sidecar", "container")
    sidecar = plugin.spec.sidecar if plugin.spec else None
    container = at.fitted(sidecar.container if sidecar else {}, "Container")
    if not container.get("ports"):
        at.error("at least one port is mandatory")
    for field in ("requests", "limits"):
        if field not in container.get("resources", {}):
            at.error(f"resources {field} are mandatory")
    if "securityContext" not in container:
        at.error("security context is mandatory")


def _check_default_retries(spec: WorkflowSpec, scope: Scope, at: Place) -> None:
    """Argo's lint does not look here, but no step could run under a misspelt policy."""
    run_time.check_retries(spec.retry_strategy, scope, at("retryStrategy"))
    if defaults := spec.template_defaults:
        run_time.check_retries(
            defaults.retry_strategy, scope, at("templateDefaults", "retryStrategy")
        )


def _check_settings_left_to_run(spec: WorkflowSpec, scope: Scope, at: Place) -> None:
    check_tags(structs.replace(spec, templates=[]), scope, at, only="workflow.parameters.")
    check_metrics(spec.metrics, scope, at("metrics"))
    if defaults := spec.template_defaults:
        check_leaf_expressions(defaults, at("templateDefaults"))
    run_time.check_locks(spec.synchronization, at("synchronization"))
    run_time.check_pod_spec_patch(spec.pod_spec_patch, at("podSpecPatch"))
    if spec.pod_gc:
        delay_at = at("podGC", "deleteDelayDuration")
        run_time.check_duration(spec.pod_gc.delete_delay_duration, scope, delay_at, needs_unit=True)
    for field, gc, choices in (
        ("volumeClaimGC", spec.volume_claim_gc, _CLAIM_GC),
        ("artifactGC", spec.artifact_gc, _ARTIFACT_GC),
    ):
        if gc and (strategy := scope.settled(gc.strategy)):
            at(field, "strategy").require_one_of(
                strategy, choices, f"unknown strategy '{strategy}'"
            )
    message = f"unknown shutdown strategy '{spec.shutdown}'"
    at("shutdown").require_one_of(spec.shutdown, ("Stop", "Terminate"), message)
    if spec.workflow_metadata:
        for key, source in spec.workflow_metadata.labels_from.items():
            here = at("workflowMetadata", "labelsFrom", key, "expression")
            check_expression(source.expression, scope, here)
