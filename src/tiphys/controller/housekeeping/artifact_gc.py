"""Deleting a workflow's output artifacts when it completes, or when it is deleted."""

import logging
from collections.abc import Collection, Iterable
from typing import Final, NamedTuple

from msgspec import structs

from tiphys.base.errors import Conflict, NamespaceEnding, PortError
from tiphys.controller.housekeeping.cache_gc import forget_entries
from tiphys.operations.collected import (
    ON_COMPLETION,
    ON_DELETION,
    STRATEGIES,
    collected_artifacts,
    forget_discarded,
    strategy_of,
)
from tiphys.operations.written import spec_in_force
from tiphys.ports.runner import Deletion, Runner, StoredArtifact
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.deletion import is_going
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import ArtifactGCStatus, Condition

log = logging.getLogger(__name__)

ERROR_CONDITION: Final = "ArtifactGCError"

_FAILURES_NAMED = 5


class _Attempt(NamedTuple):
    deleted: set[tuple[str, str]]  # The node ID and name of each artifact that is now gone.
    failure: str = ""  # Why any other is not.
    is_hopeless: bool = False
    pods: Collection[str] = ()


async def collect_on_completion(
    store: Store, runner: Runner, workflow: Workflow, own_namespace: str | None = None
) -> set[str]:
    """Delete what is due, record it in the workflow, and return the IDs of the changed nodes.

    A failure becomes a condition, and is tried again when the workflow is deleted.
    """
    if keys.ARTIFACT_GC_FINALIZER not in workflow.metadata.finalizers:
        return set()
    attempt = await _delete_due(store, runner, own_namespace, workflow, [ON_COMPLETION])
    changed = _record(workflow, [ON_COMPLETION], attempt)
    awaited = [ON_DELETION] if _is_forced(workflow) else STRATEGIES
    if not _remaining(workflow, awaited):
        _remove_finalizer(workflow)
    return changed


async def collect_on_deletion(
    store: Store, runner: Runner, namespace: str, name: str, own_namespace: str | None = None
) -> None:
    """Delete all that remains and let the workflow go, or raise a PortError to be called again."""
    workflow = await store.get(Workflow, namespace, name)
    metadata = workflow.metadata
    if not is_going(metadata) or keys.ARTIFACT_GC_FINALIZER not in metadata.finalizers:
        return
    attempt = await _delete_due(store, runner, own_namespace, workflow, STRATEGIES)
    failure = attempt.failure
    # The workflow is the only record of what is still to be deleted, so time alone never ends this.
    giving_up = bool(failure) and (attempt.is_hopeless or _is_forced(workflow))

    def record(current: Workflow) -> None:
        if current.metadata.uid != workflow.metadata.uid:
            raise Conflict(f"workflow {name} was replaced")
        _record(current, STRATEGIES, attempt)
        if giving_up or not _remaining(current, STRATEGIES):
            _remove_finalizer(current)

    edited = await store.edit(Workflow, namespace, name, record)
    if giving_up:
        log.warning("%s/%s leaves artifacts behind: %s", namespace, name, failure)
    elif keys.ARTIFACT_GC_FINALIZER in edited.metadata.finalizers:
        raise PortError(failure) if failure else Conflict("a step has left new artifacts")


def _is_forced(workflow: Workflow) -> bool:
    settings = spec_in_force(workflow).artifact_gc
    return settings is not None and settings.force_finalizer_removal


def _remaining(workflow: Workflow, strategies: Collection[str]) -> list[StoredArtifact]:
    spec, found = spec_in_force(workflow), collected_artifacts(workflow)
    return [each for each in found if strategy_of(each.artifact, spec) in strategies]


async def _delete_due(
    store: Store,
    runner: Runner,
    own_namespace: str | None,
    workflow: Workflow,
    strategies: Collection[str],
) -> _Attempt:
    due = _remaining(workflow, strategies)
    if not due:
        return _Attempt(set())
    names = {(each.node_id, each.artifact.name) for each in due}
    settings = structs.replace(spec_in_force(workflow), templates=[])
    is_hopeless = False
    try:
        # First, or a later workflow would get a hit that names a file which is gone.
        await forget_entries(store, own_namespace, workflow, [each.artifact for each in due])
        done = await runner.delete_artifacts(workflow.metadata, settings, due)
    except PortError as error:
        done = Deletion(dict.fromkeys(names, str(error)))
        is_hopeless = isinstance(error, NamespaceEnding)
    reasons = [f"{name} of {node}: {why}" for (node, name), why in sorted(done.failures.items())]
    if len(reasons) > _FAILURES_NAMED:
        reasons[_FAILURES_NAMED:] = [f"and {len(reasons) - _FAILURES_NAMED} more"]
    failure = f"Artifact Garbage Collection failed: {'; '.join(reasons)}" if reasons else ""
    return _Attempt(names - done.failures.keys(), failure, is_hopeless, done.pods)


def _record(workflow: Workflow, strategies: Iterable[str], attempt: _Attempt) -> set[str]:
    status, deleted, failure = workflow.status, attempt.deleted, attempt.failure
    changed = {node_id for node_id, _ in deleted if node_id in status.nodes}
    for node in (status.nodes[node_id] for node_id in changed):
        if node.outputs:
            artifacts = [
                structs.replace(each, deleted=True) if (node.id, each.name) in deleted else each
                for each in node.outputs.artifacts
            ]
            node.outputs = structs.replace(node.outputs, artifacts=artifacts)
    forget_discarded(workflow.metadata, deleted)
    status.artifact_gc_status = status.artifact_gc_status or ArtifactGCStatus()
    status.artifact_gc_status.strategies_processed.update(dict.fromkeys(strategies, True))
    status.artifact_gc_status.pods_recouped.update(dict.fromkeys(attempt.pods, True))
    status.conditions = [each for each in status.conditions if each.type != ERROR_CONDITION]
    if failure:
        status.conditions.append(Condition(ERROR_CONDITION, "True", failure))
    return changed


def _remove_finalizer(workflow: Workflow) -> None:
    meta = workflow.metadata
    meta.finalizers = [name for name in meta.finalizers if name != keys.ARTIFACT_GC_FINALIZER]
