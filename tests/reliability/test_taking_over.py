"""Tiphys starts where Argo's controller stopped. The tests play the kubelet of Argo's pods."""

import asyncio
import json

import pytest
from msgspec import structs

from tests.support.argo_objects import (
    ARGO,
    SECOND_ID,
    SECOND_POD,
    left_by_argo,
    pod_of_argo,
    task_result,
)
from tests.support.simulator.cluster import NAMESPACE
from tests.support.simulator.workflows import MUTEX, simulated, single, step
from tiphys.pods import record
from tiphys.spec.names import node_id

POD = (NAMESPACE, SECOND_POD)
AGENT = f"{node_id('w', 'agent')}-agent"
RUNNING = {"running": {"startedAt": "2025-01-01T00:00:00Z"}}


def ended(code=0, reason=""):
    reason = reason or ("Error" if code else "Completed")
    return {"terminated": {"exitCode": code, "reason": reason} | RUNNING["running"]}


def leave(cluster, node=None, spec=None, second=None, pod=lambda pod: None):
    """The workflow with its second step under way. `pod` may alter that step's pod."""
    workflow = left_by_argo("Running")
    workflow["status"]["nodes"][SECOND_ID] |= node or {}
    workflow["spec"] |= spec or {}
    if second:
        inputs = workflow["spec"]["templates"][2]["inputs"]
        workflow["spec"]["templates"][2] = {"name": "second", "inputs": inputs} | second
    uid = cluster.objects.create("workflows", NAMESPACE, workflow)["metadata"]["uid"]
    if pod:
        pod(made := pod_of_argo(uid))
        cluster.objects.create("pods", NAMESPACE, made)
        show(cluster, "Running", **{each["name"]: RUNNING for each in made["spec"]["containers"]})
    return uid


def show(cluster, phase, **states):
    statuses = [{"name": name, "state": state} for name, state in states.items()]
    status = {"phase": phase, "containerStatuses": statuses}
    cluster.objects.patch("pods", POD, {"spec": {"nodeName": "node"}, "status": status})


def succeed(cluster):
    cluster.objects.create("workflowtaskresults", NAMESPACE, task_result({"result": "theirs"}))
    show(cluster, "Succeeded", wait=ended(), main=ended())


def pod_of(cluster):
    return cluster.objects.get("pods", POD)


async def adoption(cluster):
    await cluster.wait_for(
        lambda: record.FINALIZER in pod_of(cluster)["metadata"].get("finalizers", ())
    )


async def end(cluster):
    await cluster.wait_for(lambda: cluster.phase("w") != "Running")
    await asyncio.sleep(30)
    return cluster.nodes("w")["second"]


def pods_left(cluster):
    return [
        each["metadata"]
        for each in cluster.objects.all("pods")
        if "status" in each and each["metadata"]["namespace"] == NAMESPACE
    ]


@pytest.mark.parametrize("phase", ["Pending", "Running"])
@pytest.mark.parametrize("ends", ["before the switch", "after it", "between two leaders"])
@simulated
async def test_a_step_ends_with_the_outputs_of_argos_executor(cluster, phase, ends):
    leave(cluster, {"phase": phase, "finishedAt": None, "taskResultSynced": False})
    uid = pod_of(cluster)["metadata"]["uid"]
    if ends == "before the switch":
        succeed(cluster)
    replica = cluster.start_replica()
    if ends != "before the switch":
        await adoption(cluster)
        if ends == "between two leaders":
            cluster.replace_replica(replica)
        succeed(cluster)
    second = await end(cluster)
    assert (cluster.phase("w"), second["outputs"]) == (
        "Succeeded",
        {"result": "theirs", "exitCode": "0"},
    )
    assert second["startedAt"] == RUNNING["running"]["startedAt"]
    assert "taskResultSynced" not in second
    assert "taskResultsCompletionStatus" not in cluster.status("w")
    [pod] = pods_left(cluster)
    assert (pod["uid"], pod.get("finalizers")) == (uid, None)
    assert not cluster.objects.all("workflowtaskresults")


@simulated
async def test_outputs_that_argo_had_yet_to_copy_are_read(cluster):
    leave(cluster, {"phase": "Succeeded", "taskResultSynced": False, "outputs": {"exitCode": "0"}})
    succeed(cluster)
    cluster.checks.user_is_editing = True  # To the checks, a finished node may not run again.
    cluster.start_replica()
    assert (await end(cluster))["outputs"]["result"] == "theirs"


@pytest.mark.parametrize(
    ("states", "phase", "words"),
    [
        ({"wait": ended(), "main": ended(3)}, "Failed", "exit code 3"),
        ({"wait": ended(64), "main": ended()}, "Error", "exit code 64"),
        ({"wait": ended(), "main": ended()}, "Error", "WorkflowTaskResult"),
    ],
)
@simulated
async def test_a_failure_or_a_missing_result_is_no_success(cluster, states, phase, words):
    leave(cluster)
    show(cluster, "Failed" if "exit" in words else "Succeeded", **states)
    cluster.start_replica()
    second = await end(cluster)
    assert (second["phase"], words in second["message"]) == (phase, True)


@pytest.mark.parametrize("helper", ["wait", "supervisor"])
@simulated
async def test_outputs_are_saved_before_a_sidecar_is_ended(cluster, helper):
    def with_sidecar(pod):
        pod["spec"]["containers"][0]["name"] = helper
        pod["spec"]["containers"].append({"name": "beside"})

    leave(cluster, pod=with_sidecar)
    cluster.start_replica()
    await adoption(cluster)
    show(cluster, "Running", main=ended(), beside=RUNNING, **{helper: RUNNING})
    await asyncio.sleep(300)
    assert "activeDeadlineSeconds" not in pod_of(cluster)["spec"]
    cluster.objects.create("workflowtaskresults", NAMESPACE, task_result({"result": "theirs"}))
    show(cluster, "Running", main=ended(), beside=RUNNING, **{helper: ended()})
    assert (await end(cluster))["outputs"]["result"] == "theirs"
    assert pod_of(cluster)["spec"]["activeDeadlineSeconds"] == 1


@pytest.mark.parametrize("why", ["stopped", "out of memory"])
@simulated
async def test_a_pod_is_ended_where_argo_would_have_ended_it(cluster, why):
    leave(cluster, spec={"shutdown": "Terminate"} if why == "stopped" else {})
    if why == "out of memory":
        show(cluster, "Running", wait=RUNNING, main=ended(137, "OOMKilled"))
    cluster.start_replica()
    await cluster.wait_for(lambda: pod_of(cluster)["spec"].get("activeDeadlineSeconds"), 30)
    show(cluster, "Failed", wait=ended(), main=ended(137, "OOMKilled"))
    assert (await end(cluster))["phase"] == "Failed"


@simulated
async def test_the_members_of_a_set_are_told_from_its_sidecars(cluster):
    members = [{"name": name, "image": "x", "command": ["run"]} for name in ("a", "main")]

    def as_set(pod):
        template = json.dumps({"containerSet": {"containers": members}})
        pod["spec"]["initContainers"] = [
            {"name": "init", "env": [{"name": "ARGO_TEMPLATE", "value": template}]}
        ]
        pod["spec"]["containers"] += [{"name": "a"}, {"name": "beside"}]

    leave(cluster, second={"containerSet": {"containers": members}}, pod=as_set)
    cluster.start_replica()
    await adoption(cluster)
    assert json.loads(pod_of(cluster)["metadata"]["annotations"][record.RECORD])["mains"] == [
        "a",
        "main",
    ]


@pytest.mark.parametrize(("selector", "left"), [({}, 0), ({"matchLabels": {"a": "b"}}, 2)])
@simulated
async def test_pod_gc_takes_argos_pods_too(cluster, selector, left):
    def captured(pod):
        pod["metadata"]["finalizers"] = [ARGO + "status"]

    collection = {"strategy": "OnWorkflowSuccess", "labelSelector": selector}
    finished = pod_of_argo(leave(cluster, spec={"podGC": collection}, pod=captured), completed=True)
    finished["metadata"]["name"] = "first"
    finished["metadata"]["annotations"][ARGO + "node-id"] = node_id("w", "w[0].first")
    cluster.objects.create("pods", NAMESPACE, finished)
    cluster.objects.patch("pods", (NAMESPACE, "first"), {"status": {"phase": "Succeeded"}})
    succeed(cluster)
    cluster.start_replica()
    await end(cluster)
    assert [pod.get("finalizers") for pod in pods_left(cluster)] == [None] * left


@simulated
async def test_a_held_lock_stays_held(cluster):
    leave(cluster, spec={"synchronization": MUTEX})
    holding = [{"mutex": f"{NAMESPACE}/Mutex/m", "holder": f"{NAMESPACE}/w"}]
    held = {"status": {"synchronization": {"mutex": {"holding": holding}}}}
    cluster.objects.patch("workflows", (NAMESPACE, "w"), held)
    cluster.submit("a", single(step(), synchronization=MUTEX))
    cluster.start_replica()
    await asyncio.sleep(120)
    assert cluster.phase("a") == "Pending"
    succeed(cluster)
    await cluster.wait_for(lambda: cluster.phase("a") == "Succeeded")


def leave_with_agent(cluster, *, has_agent=True):
    node = {"type": "HTTP", "phase": "Pending", "finishedAt": None}
    uid = leave(cluster, node, second={"http": {"url": "http://service"}}, pod=None)
    task_set = {"metadata": {"name": "w"}, "spec": {"tasks": {SECOND_ID: {}}}}
    cluster.objects.create("workflowtasksets", NAMESPACE, task_set)
    if has_agent:
        agent = pod_of_argo(uid)
        agent["metadata"] |= {"name": AGENT, "annotations": {}}
        agent["metadata"]["labels"][ARGO + "component"] = "agent"
        cluster.objects.create("pods", NAMESPACE, agent)


@simulated
async def test_a_request_that_argos_agent_is_making_is_not_made_again(cluster):
    leave_with_agent(cluster)
    replica = cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("w", "second") == "Running")
    cluster.replace_replica(replica)
    await asyncio.sleep(120)
    answer = {"phase": "Succeeded", "outputs": {"result": "theirs"}}
    cluster.objects.patch(
        "workflowtasksets", (NAMESPACE, "w"), {"status": {"nodes": {SECOND_ID: answer}}}
    )
    assert (await end(cluster))["outputs"] == {"result": "theirs"}
    assert (cluster.phase("w"), pods_left(cluster), cluster.kubelet.lives) == ("Succeeded", [], {})


@pytest.mark.parametrize(("event", "phase"), [("stop", "Failed"), ("agent fails", "Error")])
@simulated
async def test_a_step_in_the_agent_does_not_wait_for_ever(cluster, event, phase):
    leave_with_agent(cluster)
    cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("w", "second") == "Running")
    if event == "stop":
        cluster.edit("w", lambda w: setattr(w, "spec", structs.replace(w.spec, shutdown="Stop")))
    else:
        cluster.objects.patch("pods", (NAMESPACE, AGENT), {"status": {"phase": "Failed"}})
    await cluster.wait_for(lambda: cluster.phase("w", "second") == phase, 10)


@simulated
async def test_a_request_that_no_agent_was_started_for_gets_a_worker(cluster):
    leave_with_agent(cluster, has_agent=False)
    cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("w", "second") == "Succeeded", 60)
    assert sum("-worker-" in name for _, name in cluster.objects.stored["pods"]) == 1
