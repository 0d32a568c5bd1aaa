"""Workflows that Argo began."""

import pytest

from tests.support.argo_objects import ARGO, left_by_argo, pod_of_argo, task_result
from tests.support.lab.cluster import Namespace

pytestmark = pytest.mark.lab


def assert_only_the_second_step_runs(namespace):
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    [pod] = namespace.all("pods")
    assert namespace.kubectl("logs", pod["metadata"]["name"], "-c", "main") == "got 42\n"


@pytest.mark.parametrize("cli", [Namespace.argo, Namespace.tiphys], ids=["argo", "tiphys"])
def test_a_workflow_that_argo_finished_is_listed_and_retried(namespace, cli):
    namespace.apply(left_by_argo("Failed"))
    namespace.apply(pod_of_argo(namespace.get("w")["metadata"]["uid"]))
    assert cli(namespace, "list").splitlines()[1].split()[:2] == ["w", "Failed"]
    cli(namespace, "retry", "w")
    assert_only_the_second_step_runs(namespace)


def test_a_workflow_that_was_suspended_for_the_switch_goes_on(namespace):
    suspended = left_by_argo("Running", second_began=False)
    suspended["spec"]["suspend"] = True
    namespace.apply(suspended)
    namespace.kubectl("patch", "workflow", "w", "--type=merge", "-p", '{"spec":{"suspend":null}}')
    assert_only_the_second_step_runs(namespace)


def test_a_pod_that_argo_left_running_is_adopted(namespace):
    namespace.instance_id = "argo"
    namespace.apply(left_by_argo("Running"))
    namespace.instance_id = ""
    uid = namespace.get("w")["metadata"]["uid"]
    namespace.apply(pod_of_argo(uid, command=("sh", "-c", "sleep 3; echo got 42")))
    namespace.apply(task_result({"result": "theirs"}))
    namespace.kubectl("label", "workflow", "w", ARGO + "controller-instanceid-")
    assert_only_the_second_step_runs(namespace)
    assert namespace.nodes("w")["second"]["outputs"] == {"result": "theirs", "exitCode": "0"}
