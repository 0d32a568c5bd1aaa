"""What a pod says of itself, so that a controller that never saw its step can judge and free it."""

import msgspec

from tiphys.pods.build import WAIT
from tiphys.spec import keys
from tiphys.spec.types.base import Frozen, ObjectMeta
from tiphys.spec.types.values import Parameter

# It keeps the pod, and so its result, until the workflow's status has that result.
FINALIZER = keys.OWN + "result"

# The controller watches only pods with this label, and takes it off when it is done with one.
STATE = keys.OWN + "state"
HELD = "held"  # Its result is not yet stored.
KEPT = "kept"  # `podGC` decides when the workflow ends.
DOOMED = "doomed"  # It is to be deleted after a delay.

RECORD = keys.OWN + "step"
RECORD_FORMAT = 1

# Why we lowered the pod's `activeDeadlineSeconds`: the kubelet then calls it a deadline.
ENDED = keys.OWN + "ended"
ENDED_LEFTOVERS = "leftovers"  # The step is over, and only other containers still ran.
ENDED_STOP = "stop"
ENDED_DEADLINE = "deadline"


class Collection(Frozen, frozen=True):
    """The workflow's `podGC`."""

    strategy: str
    selector: str = ""
    delay: float = 0


class Record(Frozen, frozen=True, kw_only=True):
    version: int
    run: int = 1
    mains: tuple[str, ...] = ("main",)
    dependencies: dict[str, list[str]] = {}
    is_set: bool = False
    launched: bool = False  # The main containers run under the launcher.
    helper: bool = False  # The `wait` container reports for them.
    helper_name: str = WAIT
    by_argo: bool = False  # Argo's executor runs in it, and reports in a WorkflowTaskResult.
    executor: bool = False  # The main container is ours.
    agent: bool = False  # An http or plugin step, or their worker.
    worker: str = ""  # For a worker, the shape of the steps that it can run.
    parameters: list[Parameter] = []  # The outputs that the template declares.
    result: bool = False
    progress: bool = False
    collection: Collection | None = None


_decode = msgspec.json.Decoder(Record).decode


def read_record(pod: ObjectMeta) -> Record | None:
    """None for a pod that some other program made."""
    try:
        record = _decode(pod.annotations.get(RECORD, ""))
    except msgspec.DecodeError:
        return None
    return record if record.version == RECORD_FORMAT else None


def owner_of(resource: ObjectMeta) -> tuple[str, str]:
    """The name and UID of the workflow that owns it. Both are empty if none does."""
    for owner in resource.owner_references:
        if owner.get("kind") == "Workflow":
            return owner.get("name", ""), owner.get("uid", "")
    return "", ""


def owned_by(workflow: ObjectMeta) -> list[dict[str, object]]:
    return [
        {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Workflow",
            "name": workflow.name,
            "uid": workflow.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]
