from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, WorkflowStatus


def finished(name, started=1000, namespace="ns", uid="", **labels):
    meta = ObjectMeta(name=name, namespace=namespace, uid=uid or f"uid-{name}", labels=labels)
    meta.creation_timestamp = to_timestamp(started - 1)
    status = WorkflowStatus(
        phase="Succeeded",
        started_at=to_timestamp(started),
        finished_at=to_timestamp(started + 10),
        nodes={name: Node(id=name, message="a \0 and a 🙂")},
    )
    return Workflow(metadata=meta, status=status)
