"""Objects in the shape that Argo's controller and executor leave."""

from tests.support.lab.cluster import shell, steps, workflow
from tiphys.spec.names import node_id

ARGO = "workflows.argoproj.io/"
THEN = "2025-01-01T00:00:00Z"
FIRST, SECOND = "w[0].first", "w[1].second"
SECOND_ID = node_id("w", SECOND)
SECOND_POD = SECOND_ID.replace("w-", "w-second-")


def node(name, kind, phase, *children, **fields):
    return {
        "id": node_id("w", name),
        "name": name,
        "displayName": name.removeprefix("w").rpartition(".")[2] or "w",
        "type": kind,
        "phase": phase,
        "templateScope": "local/w",
        "startedAt": THEN,
        **({} if phase == "Running" else {"finishedAt": THEN}),
        "children": [node_id("w", child) for child in children],
        **({} if name == "w" else {"boundaryID": "w"}),
        **fields,
    }


def left_by_argo(phase, *, second_began=True):
    """Its first step gave the result 42, and its second prints that."""
    main = steps("first", "second")
    given = [{"name": "n", "value": "{{steps.first.outputs.result}}"}]
    main["steps"][1][0]["arguments"] = {"parameters": given}
    inputs = {"parameters": [{"name": "n"}]}
    second = shell("second", "echo got {{inputs.parameters.n}}", inputs=inputs)
    result = {"result": "42", "exitCode": "0"}
    nodes = [
        node("w", "Steps", phase, "w[0]", templateName="main"),
        node("w[0]", "StepGroup", "Succeeded", FIRST, nodeFlag={}),
        node(FIRST, "Pod", "Succeeded", templateName="first", outputs=result),
    ]
    if second_began:
        nodes[-1]["children"] = [node_id("w", "w[1]")]
        inputs = {"parameters": [{"name": "n", "value": "42"}]}
        nodes.append(node("w[1]", "StepGroup", phase, SECOND, nodeFlag={}))
        nodes.append(node(SECOND, "Pod", phase, templateName="second", inputs=inputs))
    stored = workflow("w", main, shell("first", "exit 1"), second)
    stored["metadata"] |= {
        "labels": {ARGO + "phase": phase, ARGO + "completed": str(phase == "Failed").lower()},
        "annotations": {ARGO + "pod-name-format": "v2"},
    }
    stored["status"] = {
        "phase": phase,
        "startedAt": THEN,
        **({"finishedAt": THEN} if phase == "Failed" else {}),
        "nodes": {each["id"]: each for each in nodes},
        "artifactRepositoryRef": {"default": True, "artifactRepository": {}},
        "artifactGCStatus": {"notSpecified": True},
        "taskResultsCompletionStatus": {node_id("w", FIRST): True},
    }
    return stored


def pod_of_argo(workflow_uid, *, completed=False, command=("sleep", "600")):
    """That of the second step. Its `wait` ends at once."""
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "w"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": SECOND_POD,
            "labels": {ARGO + "workflow": "w", ARGO + "completed": str(completed).lower()},
            "annotations": {ARGO + "node-id": SECOND_ID, ARGO + "node-name": SECOND},
            "ownerReferences": [owner | {"uid": workflow_uid, "controller": True}],
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [
                {"name": "wait", "image": "busybox", "command": ["true"]},
                {"name": "main", "image": "busybox", "command": list(command)},
            ],
        },
    }


def task_result(outputs):
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "WorkflowTaskResult",
        "metadata": {"name": SECOND_ID, "labels": {ARGO + "report-outputs-completed": "true"}},
        "outputs": outputs,
    }
