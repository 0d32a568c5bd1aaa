"""Workflows that Argo began. Their objects are written out here in the shape that Argo leaves."""

import pytest

from tests.support.lab.cluster import Namespace, shell, steps, wait_for, workflow
from tiphys.spec.names import node_id

pytestmark = pytest.mark.lab

ARGO = "workflows.argoproj.io/"
THEN = "2025-01-01T00:00:00Z"
FIRST, SECOND = "w[0].first", "w[1].second"


def node(name, kind, phase, *children, **fields):
    return {
        "id": node_id("w", name),
        "name": name,
        "displayName": name.removeprefix("w").rpartition(".")[2] or "w",
        "type": kind,
        "phase": phase,
        "templateScope": "local/w",
        "startedAt": THEN,
        "finishedAt": None if phase == "Running" else THEN,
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
        "finishedAt": THEN if phase == "Failed" else None,
        "nodes": {each["id"]: each for each in nodes},
        "artifactRepositoryRef": {"default": True, "artifactRepository": {}},
        "artifactGCStatus": {"notSpecified": True},
        "taskResultsCompletionStatus": {node_id("w", FIRST): True},
    }
    return stored


def pod_of_argo(namespace):
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "w"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": node_id("w", SECOND).replace("w-", "w-second-"),
            "labels": {ARGO + "workflow": "w"},
            "ownerReferences": [
                owner | {"uid": namespace.get("w")["metadata"]["uid"], "controller": True}
            ],
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [{"name": "main", "image": "busybox", "command": ["sleep", "600"]}],
        },
    }


def assert_only_the_second_step_runs(namespace):
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    [pod] = namespace.all("pods")
    assert namespace.kubectl("logs", pod["metadata"]["name"], "-c", "main") == "got 42\n"


@pytest.mark.parametrize("cli", [Namespace.argo, Namespace.tiphys], ids=["argo", "tiphys"])
def test_a_workflow_that_argo_finished_is_listed_and_retried(namespace, cli):
    namespace.apply(left_by_argo("Failed"))
    namespace.apply(pod_of_argo(namespace))
    assert cli(namespace, "list").splitlines()[1].split()[:2] == ["w", "Failed"]
    cli(namespace, "retry", "w")
    assert_only_the_second_step_runs(namespace)


def test_a_workflow_that_was_suspended_for_the_switch_goes_on(namespace):
    suspended = left_by_argo("Running", second_began=False)
    suspended["spec"]["suspend"] = True
    namespace.apply(suspended)
    namespace.kubectl("patch", "workflow", "w", "--type=merge", "-p", '{"spec":{"suspend":null}}')
    assert_only_the_second_step_runs(namespace)


def test_a_step_that_argo_left_running_errors_and_can_be_retried(namespace):
    namespace.instance_id = "argo"
    namespace.apply(left_by_argo("Running"))
    namespace.apply(pod_of_argo(namespace))
    namespace.instance_id = ""
    namespace.kubectl("label", "workflow", "w", ARGO + "controller-instanceid-")
    wait_for(lambda: namespace.status("w")["phase"] != "Running")
    second = namespace.nodes("w")["second"]
    assert second["phase"] == "Error"
    assert "not made by Tiphys" in second["message"]
    namespace.argo("retry", "w")
    assert_only_the_second_step_runs(namespace)
