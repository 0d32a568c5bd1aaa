"""What is written on a workflow when it finishes."""

from tiphys.spec import keys
from tiphys.spec.causes import other_cause, set_cause
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_timestamp
from tiphys.spec.ttl import expiry_of
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Condition, Phase
from tiphys.spec.types.workflow_spec import WorkflowSpec

_LATEST = 253402300799  # The end of the year 9999.


def mark_finished(
    workflow: Workflow, spec: WorkflowSpec, config: Config, cause: Cause, now: float
) -> None:
    """The workflow already has its final phase."""
    status, metadata = workflow.status, workflow.metadata
    set_cause(status, cause)
    status.started_at = status.started_at or to_timestamp(now)
    status.finished_at = max(to_timestamp(now), status.started_at)
    status.conditions = [
        *(c for c in status.conditions if c.type not in ("PodRunning", "Completed")),
        Condition("PodRunning", "False"),
        Condition("Completed", "True"),
    ]
    metadata.labels[keys.PHASE] = status.phase
    metadata.labels[keys.COMPLETED] = "true"
    expiry = expiry_of(workflow)
    ends = keys.NEVER if expiry is None else to_timestamp(min(expiry, _LATEST))
    metadata.annotations[keys.EXPIRES_AT] = ends
    if config.persistence and config.persistence.get("archive"):
        metadata.labels[keys.ARCHIVING_STATUS] = keys.ARCHIVING_PENDING
    strategy = spec.volume_claim_gc.strategy if spec.volume_claim_gc else ""
    if status.phase == Phase.SUCCEEDED or strategy == "OnWorkflowCompletion":
        status.persistent_volume_claims = []


def mark_deleted(workflow: Workflow, now: float) -> None:
    """Its steps have been killed. It is not archived, and its claims go when it does."""
    cause = other_cause("the workflow was deleted")
    for node in workflow.status.nodes.values():
        if node.phase not in FINISHED:
            node.phase, node.finished_at, node.daemoned = Phase.FAILED, to_timestamp(now), None
            set_cause(node, cause)
    workflow.status.phase, workflow.status.synchronization = Phase.FAILED, None
    mark_finished(workflow, WorkflowSpec(), Config(), cause, now)
