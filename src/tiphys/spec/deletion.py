"""When the deletion of a workflow takes effect."""

from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

# These are part of deleting it: ours, and those of Kubernetes' garbage collector.
_OF_DELETION = frozenset({keys.ARTIFACT_GC_FINALIZER, "foregroundDeletion", "orphan"})


def is_going(workflow: ObjectMeta) -> bool:
    """As in Argo, a deleted workflow runs on for as long as somebody else's finalizer holds it."""
    is_completed = workflow.labels.get(keys.COMPLETED) == "true"
    return bool(workflow.deletion_timestamp) and (is_completed or not others_finalizers(workflow))


def others_finalizers(workflow: ObjectMeta) -> list[str]:
    return [each for each in workflow.finalizers if each not in _OF_DELETION]
