"""Deleting a workflow's output artifacts when it completes, or when it is deleted."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from msgspec import structs

from tiphys.ports.errors import Conflict, NamespaceEnding, PortError
from tiphys.ports.runner import Runner, StoredArtifact
from tiphys.ports.store import Store
from tiphys.spec import keys, locations
from tiphys.spec.artifact import Artifact, ArtifactLocation
from tiphys.spec.kinds import Workflow
from tiphys.spec.names import pod_name
from tiphys.spec.status import ArtifactGCStatus, Condition, Node, NodeType
from tiphys.spec.template import Template
from tiphys.spec.workflow_spec import WorkflowSpec

log = logging.getLogger(__name__)

ON_COMPLETION: Final = "OnWorkflowCompletion"
ON_DELETION: Final = "OnWorkflowDeletion"
ERROR_CONDITION: Final = "ArtifactGCError"

_STRATEGIES = (ON_COMPLETION, ON_DELETION)
_FAILURES_NAMED = 5


class _Attempt(NamedTuple):
    deleted: set[tuple[str, str]]  # The node ID and name of each artifact that is now gone.
    failure: str = ""  # Why any other is not.
    is_hopeless: bool = False


def wants_finalizer(
    spec: WorkflowSpec, templates: Iterable[Template] | Mapping[str, Template]
) -> bool:
    """An output of the spec, or of one of the templates that it refers to, is to be collected."""
    referenced = templates.values() if isinstance(templates, Mapping) else templates
    return any(
        _strategy(artifact, spec) in _STRATEGIES
        for template in _with_inline([*spec.templates, *referenced, spec.template_defaults])
        if template.outputs
        for artifact in template.outputs.artifacts
    )


async def collect_on_completion(workflow: Workflow, runner: Runner) -> set[str]:
    """Delete what is due, record it in the workflow, and return the IDs of the changed nodes.

    A failure becomes a condition, and is tried again when the workflow is deleted.
    """
    if keys.ARTIFACT_GC_FINALIZER not in workflow.metadata.finalizers:
        return set()
    deleted, failure, _ = await _delete_due(workflow, runner, [ON_COMPLETION])
    changed = _record(workflow, [ON_COMPLETION], deleted, failure)
    awaited = [ON_DELETION] if _is_forced(workflow) else _STRATEGIES
    if not any(_remaining(workflow, awaited)):
        _remove_finalizer(workflow)
    return changed


async def collect_on_deletion(store: Store, runner: Runner, namespace: str, name: str) -> None:
    """Delete all that remains and let the workflow go, or raise a PortError to be called again."""
    workflow = await store.get(Workflow, namespace, name)
    metadata = workflow.metadata
    if not metadata.deletion_timestamp or keys.ARTIFACT_GC_FINALIZER not in metadata.finalizers:
        return
    deleted, failure, is_hopeless = await _delete_due(workflow, runner, _STRATEGIES)
    # The workflow is the only record of what is still to be deleted, so time alone never ends this.
    giving_up = bool(failure) and (is_hopeless or _is_forced(workflow))

    def record(current: Workflow) -> None:
        if current.metadata.uid != workflow.metadata.uid:
            raise Conflict(f"workflow {name} was replaced")
        _record(current, _STRATEGIES, deleted, failure)
        if giving_up or not any(_remaining(current, _STRATEGIES)):
            _remove_finalizer(current)

    edited = await store.edit(Workflow, namespace, name, record)
    if giving_up:
        log.warning("%s/%s leaves artifacts behind: %s", namespace, name, failure)
    elif keys.ARTIFACT_GC_FINALIZER in edited.metadata.finalizers:
        raise PortError(failure) if failure else Conflict("a step has left new artifacts")


def _with_inline(templates: Iterable[Template | None]) -> Iterator[Template]:
    for template in templates:
        if template is not None:
            yield template
            yield from _with_inline(step.inline for group in template.steps or () for step in group)
            if template.dag:
                yield from _with_inline(task.inline for task in template.dag.tasks)


def _spec_in_force(workflow: Workflow) -> WorkflowSpec:
    return workflow.status.stored_workflow_template_spec or workflow.spec


def _strategy(artifact: Artifact, spec: WorkflowSpec) -> str:
    settings = (artifact.artifact_gc, spec.artifact_gc)
    return next((each.strategy for each in settings if each and each.strategy), "")


def _is_forced(workflow: Workflow) -> bool:
    settings = _spec_in_force(workflow).artifact_gc
    return settings is not None and settings.force_finalizer_removal


def _remaining(workflow: Workflow, strategies: Collection[str]) -> Iterator[tuple[Node, Artifact]]:
    spec = _spec_in_force(workflow)
    for node in workflow.status.nodes.values():
        if node.type == NodeType.POD and node.outputs:
            for artifact in node.outputs.artifacts:
                # An optional output that was never written has no key.
                exists = not artifact.deleted and locations.key_of(artifact)
                if exists and _strategy(artifact, spec) in strategies:
                    yield node, artifact


def _repository(workflow: Workflow, node: Node) -> ArtifactLocation | None:
    status = workflow.status
    name = node.template_ref.template if node.template_ref else node.template_name
    own, stored = _spec_in_force(workflow).templates, status.stored_templates.values()
    candidates = stored if node.template_ref else [*own, *stored]
    template = next((each for each in candidates if each.name == name), None)
    if template and template.archive_location and locations.is_complete(template.archive_location):
        return template.archive_location
    reference = status.artifact_repository_ref
    if reference and reference.artifact_repository:
        return locations.repository_location(reference.artifact_repository)
    return None


def _is_shared(workflow: Workflow, node: Node, artifact: Artifact) -> bool:
    """Nothing ties the key to this workflow. As in Argo, a final slash asks for all below it."""
    key, metadata = locations.key_of(artifact), workflow.metadata
    unique = {metadata.uid, pod_name(metadata, node)} - {metadata.name, ""}
    is_own = metadata.name in key.split("/") or any(each in key for each in unique)
    return not (is_own or key.endswith("/"))


async def _delete_due(workflow: Workflow, runner: Runner, strategies: Collection[str]) -> _Attempt:
    due = [
        StoredArtifact(
            node.id, artifact, _repository(workflow, node), _is_shared(workflow, node, artifact)
        )
        for node, artifact in _remaining(workflow, strategies)
    ]
    if not due:
        return _Attempt(set())
    names = {(each.node_id, each.artifact.name) for each in due}
    settings = structs.replace(_spec_in_force(workflow), templates=[])
    is_hopeless = False
    try:
        failures = await runner.delete_artifacts(workflow.metadata, settings, due)
    except PortError as error:
        failures = dict.fromkeys(names, str(error))
        is_hopeless = isinstance(error, NamespaceEnding)
    reasons = [f"{name} of {node}: {why}" for (node, name), why in sorted(failures.items())]
    if len(reasons) > _FAILURES_NAMED:
        reasons[_FAILURES_NAMED:] = [f"and {len(reasons) - _FAILURES_NAMED} more"]
    failure = f"Artifact Garbage Collection failed: {'; '.join(reasons)}" if reasons else ""
    return _Attempt(names - failures.keys(), failure, is_hopeless)


def _record(
    workflow: Workflow, strategies: Iterable[str], deleted: set[tuple[str, str]], failure: str
) -> set[str]:
    status = workflow.status
    changed = {node_id for node_id, _ in deleted if node_id in status.nodes}
    for node in (status.nodes[node_id] for node_id in changed):
        if node.outputs:
            artifacts = [
                structs.replace(each, deleted=True) if (node.id, each.name) in deleted else each
                for each in node.outputs.artifacts
            ]
            node.outputs = structs.replace(node.outputs, artifacts=artifacts)
    status.artifact_gc_status = status.artifact_gc_status or ArtifactGCStatus()
    status.artifact_gc_status.strategies_processed.update(dict.fromkeys(strategies, True))
    status.conditions = [each for each in status.conditions if each.type != ERROR_CONDITION]
    if failure:
        status.conditions.append(Condition(ERROR_CONDITION, "True", failure))
    return changed


def _remove_finalizer(workflow: Workflow) -> None:
    meta = workflow.metadata
    meta.finalizers = [name for name in meta.finalizers if name != keys.ARTIFACT_GC_FINALIZER]
