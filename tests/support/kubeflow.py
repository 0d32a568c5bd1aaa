"""What Kubeflow Pipelines' API server does to a Workflow, which it edits with no help from Argo."""

import copy

from tiphys.spec import keys

TERMINATE = {"spec": {"activeDeadlineSeconds": 0}}


def retried(workflow):
    """The object that it writes back, and the nodes whose pods it deletes first.

    It keeps what succeeded and every DAG, and forgets all else. Unlike `argo retry`, it sets the
    phase to Running itself.
    """
    workflow = copy.deepcopy(workflow)
    metadata, status = workflow["metadata"], workflow["status"]
    del metadata["labels"][keys.COMPLETED], status["finishedAt"]
    status.pop("message", None)
    status["phase"] = metadata["labels"][keys.PHASE] = "Running"
    if workflow["spec"].get("activeDeadlineSeconds") == 0:
        del workflow["spec"]["activeDeadlineSeconds"]
    nodes, forgotten = status.get("nodes", {}), []
    for node in list(nodes.values()):
        is_kept = node["phase"] in ("Succeeded", "Skipped")
        if node["name"].startswith(f"{metadata['name']}.onExit") or not (
            is_kept or node["type"] == "DAG"
        ):
            forgotten.append(nodes.pop(node["id"]))
        elif not is_kept:
            node.update(phase="Running", message="", finishedAt=None)
    for node in nodes.values():
        node.pop("cause", None)  # A Go client drops the fields that it does not know.
        for edges in ("children", "outboundNodes"):
            node[edges] = [each for each in node.get(edges) or () if each in nodes]
    return workflow, [node for node in forgotten if node["type"] == "Pod"]
