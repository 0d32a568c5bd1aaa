"""What Argo's controller needs in order to finish a step that runs in a pod of ours."""

import msgspec

from tiphys.pods import course, record
from tiphys.pods.observed import read_pod
from tiphys.pods.plan import LAUNCHER_INSTALLED
from tiphys.spec import keys
from tiphys.spec.selectors import within_instance
from tiphys.spec.types.base import API_VERSION, KubeObject, ObjectMeta
from tiphys.spec.types.values import Outputs

_IS_COMPLETE = keys.ARGO + "report-outputs-completed"


def held_pods(instance_id: str) -> str:
    """The selector of the pods whose results only Tiphys can read."""
    return within_instance(f"{record.STATE}={record.HELD}", instance_id)


def would_argo_misjudge(body: bytes) -> bool:
    """Argo would run an http or plugin step a second time, and knows nothing of workers.

    And it takes a pod for failed if a sidecar had to be killed, unless it finds its own `wait`.
    The sidecars that the launcher ends exit with 0.
    """
    described = record.read_record(read_pod(body).metadata)
    if described is None or described.by_argo:
        return False
    deciding = course.deciding_containers(described)
    return bool(described.agent or described.worker) or any(
        each["name"] not in deciding and each.get("command", [])[:1] != [LAUNCHER_INSTALLED]
        for each in msgspec.json.decode(body)["spec"]["containers"]
    )


def task_result(pod: ObjectMeta, outputs: Outputs | None, *, is_complete: bool) -> KubeObject:
    """Until it is complete, Argo goes on from the step no further, whatever its pod shows."""
    name, uid = record.owner_of(pod)
    labels = {
        key: pod.labels[key] for key in (keys.WORKFLOW, keys.INSTANCE_ID) if key in pod.labels
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "WorkflowTaskResult",
        "metadata": {
            "name": pod.annotations[keys.NODE_ID],
            "labels": labels | {_IS_COMPLETE: "true" if is_complete else "false"},
            "ownerReferences": record.owned_by(ObjectMeta(name=name, uid=uid)),
        },
        "outputs": outputs,
    }
