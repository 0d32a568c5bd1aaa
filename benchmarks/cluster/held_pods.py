"""What a step's pod must carry and undergo, to measure that without any controller."""

from lab.api import Json

_ARGO = "workflows.argoproj.io"
_VARIABLES = (
    *("CONTAINER_NAME", "NODE_ID", "INCLUDE_SCRIPT_OUTPUT"),
    *("DEADLINE", "WORKFLOW_NAME", "PROGRESS_FILE"),
)
RELEASE = {
    "metadata": {
        "finalizers": None,
        "managedFields": [{}],
        "labels": {f"{_ARGO}/completed": "true"},
    }
}


def held(pod: Json, owner: Json) -> Json:
    """The pod with Argo's labels, annotations and variables, an owner and a finalizer."""
    name = pod["metadata"]["name"]
    labels = ("workflow", "completed", "controller-instanceid")
    reference = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": owner["name"],
        "uid": owner["uid"],
    }
    metadata = {
        "name": name,
        "labels": {f"{_ARGO}/{label}": "false" for label in labels},
        "annotations": {f"{_ARGO}/{key}": name for key in ("node-id", "node-name")},
        "finalizers": ["tiphys.io/result"],
        "ownerReferences": [reference | {"controller": True, "blockOwnerDeletion": True}],
    }
    variables = [{"name": f"ARGO_{variable}", "value": name} for variable in _VARIABLES]
    containers = [each | {"env": variables} for each in pod["spec"]["containers"]]
    return {"metadata": metadata, "spec": pod["spec"] | {"containers": containers}}
