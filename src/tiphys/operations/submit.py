"""Making a workflow to submit: from a template or a CronWorkflow, and with a user's overrides."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from tiphys.operations.requests import Refused, SubmitOptions
from tiphys.spec import keys, locations
from tiphys.spec.reuse import wish_in
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.artifact import Artifact, S3Artifact
from tiphys.spec.types.base import API_VERSION, ObjectMeta
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.values import Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec, WorkflowTemplateRef


def workflow_from(source: Resource, options: SubmitOptions, now: float) -> Workflow:
    """A run of a template or of a CronWorkflow."""
    if isinstance(source, CronWorkflow):
        workflow = from_cron(source, now)
        apply_options(workflow, options)
    elif isinstance(source, WorkflowTemplate | ClusterWorkflowTemplate):
        workflow = from_template(source.metadata.name, cluster_scope=not source.namespaced)
        apply_options(workflow, options, source.spec.arguments.artifacts)
    else:
        raise Refused(f"Resource kind '{type(source).__name__}' is not supported for submitting")
    return workflow


def from_template(name: str, *, cluster_scope: bool = False) -> Workflow:
    key, value = keys.template_label(name, is_cluster_wide=cluster_scope)
    return Workflow(
        metadata=ObjectMeta(generate_name=f"{name}-", labels={key: value}),
        spec=WorkflowSpec(workflow_template_ref=WorkflowTemplateRef(name, cluster_scope)),
    )


def from_cron(cron: CronWorkflow, now: float) -> Workflow:
    """A run of a CronWorkflow that is scheduled for `now`."""
    owner, extra = cron.metadata, cron.spec.workflow_metadata or ObjectMeta()
    labels = {keys.CRON_WORKFLOW: owner.name}
    if keys.INSTANCE_ID in owner.labels:
        labels[keys.INSTANCE_ID] = owner.labels[keys.INSTANCE_ID]
    reference = {
        "apiVersion": API_VERSION,
        "kind": "CronWorkflow",
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    metadata = ObjectMeta(
        generate_name=f"{owner.name}-",
        namespace=owner.namespace,
        labels=labels | extra.labels,
        annotations={keys.SCHEDULED_TIME: to_timestamp(now)}
        | wish_in(owner.annotations)
        | extra.annotations,
        finalizers=list(extra.finalizers),
        owner_references=[reference] if owner.uid else [],
    )
    return Workflow(metadata=metadata, spec=cron.spec.workflow_spec)


def apply_options(
    workflow: Workflow, options: SubmitOptions, inherited: Sequence[Artifact] = ()
) -> None:
    """`inherited` are the artifact arguments of the template that the workflow refers to."""
    metadata = workflow.metadata
    if options.generate_name:
        metadata.name, metadata.generate_name = "", options.generate_name
    metadata.name = options.name or metadata.name
    # No label holds a space, so those around its parts mean nothing.
    written = parse_pairs(filter(str.strip, options.labels.split(",")), "label")
    labels = {key.strip(): value.strip() for key, value in written.items()}
    annotations = parse_pairs(filter(None, options.annotations.split(",")), "annotation")
    for key in filter(keys.is_own, (*labels, *annotations)):
        raise Refused(keys.describe_reserved(key))
    metadata.labels |= labels
    metadata.annotations |= annotations
    if options.owner_reference:
        metadata.owner_references.append(options.owner_reference)
    spec = _with_artifact_keys(workflow.spec, options.artifacts, inherited)
    workflow.spec = structs.replace(
        with_parameters(spec, options.parameters),
        entrypoint=options.entrypoint or spec.entrypoint,
        service_account_name=options.service_account or spec.service_account_name,
        pod_priority_class_name=options.pod_priority_class_name or spec.pod_priority_class_name,
        priority=spec.priority if options.priority is None else options.priority,
    )


def parse_pairs(pairs: Iterable[str], what: str) -> dict[str, str]:
    parsed = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise Refused(f"expected {what} of the form: NAME=VALUE. Received: {pair}")
        parsed[name] = value
    return parsed


def with_parameters(spec: WorkflowSpec, pairs: Sequence[str]) -> WorkflowSpec:
    if not pairs:
        return spec
    values = parse_pairs(pairs, "parameter")
    # Those that were given come first, as in Argo. `{{workflow.parameters}}` shows the order.
    parameters = [Parameter(name, value=value) for name, value in values.items()]
    parameters += [kept for kept in spec.arguments.parameters if kept.name not in values]
    return structs.replace(spec, arguments=structs.replace(spec.arguments, parameters=parameters))


def _with_artifact_keys(
    spec: WorkflowSpec, pairs: Sequence[str], inherited: Sequence[Artifact]
) -> WorkflowSpec:
    if not pairs:
        return spec
    artifacts = {artifact.name: artifact for artifact in spec.arguments.artifacts}
    known = {artifact.name: artifact for artifact in inherited} | artifacts
    for name, key in parse_pairs(pairs, "artifact").items():
        if name not in known:
            raise Refused(f"artifact override(s) matched no artifact: {name}")
        artifact = known[name]
        if locations.driver_of(artifact) is None:  # Only a key: the repository gives the rest.
            artifact = structs.replace(artifact, s3=S3Artifact())
        try:
            artifacts[name] = locations.with_key(artifact, key)
        except ValueError as error:
            raise Refused(f"failed to set key for artifact {name}: {error}") from None
    arguments = structs.replace(spec.arguments, artifacts=list(artifacts.values()))
    return structs.replace(spec, arguments=arguments)
