"""What a run leaves in metrics, events and the log."""

import pytest

from tests.support.lab.cluster import config_map, shell, steps, wait_for, workflow

pytestmark = pytest.mark.lab


def test_a_run_is_told_of_once_in_each_place(namespace, replicas):
    namespace.apply(config_map("workflow-controller-configmap", nodeEvents="{sendAsPod: true}"))
    replica = replicas.start(LEADER_ELECTION_DISABLE="true")
    counter = {
        "name": "results",
        "help": "Steps by result",
        "labels": [{"key": "status", "value": "{{status}}"}],
        "counter": {"value": "1"},
    }
    failing = shell("fail", "exit 3", metrics={"prometheus": [counter]})
    namespace.apply(workflow("w", steps("fail"), failing))
    assert namespace.wait_for_end("w")["phase"] == "Failed"

    wait_for(lambda: replica.metric("gauge", phase="Failed") == 1)
    wait_for(lambda: replica.metric("results", status="Failed") == 1)
    assert replica.metric("total_count", phase="Running", namespace=namespace.name) == 1
    assert replica.metric("total_count", phase="Failed") == 1
    assert replica.metric("pods_total_count", phase="Failed") == 1
    assert replica.metric("pods_gauge") == 0
    assert replica.metric("k8s_request_total", kind="pods", verb="Create", status_code="201") == 1

    def events():
        return sorted(
            (event["involvedObject"]["kind"], event["reason"])
            for event in namespace.all("events")
            if event["reason"].startswith("Workflow")
        )

    expected = [
        ("Pod", "WorkflowNodeFailed"),
        ("Pod", "WorkflowNodeRunning"),
        ("Workflow", "WorkflowFailed"),
        *[("Workflow", "WorkflowNodeFailed")] * 2,
        *[("Workflow", "WorkflowNodeRunning")] * 2,
        ("Workflow", "WorkflowRunning"),
    ]
    wait_for(lambda: len(events()) >= len(expected))
    assert events() == expected
    lines = [line for line in replica.lines() if line.get("workflow") == "w"]
    assert [line["msg"] for line in lines] == ["Workflow Running", "Node Failed", "Workflow Failed"]
    assert "exit code 3" in lines[1]["reason"]
