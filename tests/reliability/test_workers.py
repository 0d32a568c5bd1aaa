"""Steps that share pods."""

import asyncio
import json

import pytest

from tests.support.simulator.cluster import NAMESPACE
from tests.support.simulator.objects import Refusal
from tests.support.simulator.workflows import fan_out, outputs_of, simulated, single, step
from tiphys.operations import steering
from tiphys.spec import keys

REUSE = {"podMetadata": {"annotations": {keys.REUSE_PODS: "true"}}}
ITEM = "out={{inputs.parameters.i}}"


def chain(*templates, **spec):
    calls = [[{"name": f"s{n}", "template": each["name"]}] for n, each in enumerate(templates)]
    distinct = {each["name"]: each for each in templates}.values()
    return {
        "entrypoint": "main",
        "templates": [{"name": "main", "steps": calls}, *distinct],
        **spec,
    }


def record(cluster, name="w"):
    return json.loads(cluster.workflow(name)["metadata"]["annotations"][keys.WORKERS])


def own_pods(cluster):
    return [life for life in cluster.kubelet.lives.values() if type(life).__name__ == "Life"]


async def run(cluster, spec):
    cluster.start_replica()
    cluster.submit("w", spec)
    await cluster.settle()


@simulated
async def test_a_chain_takes_one_worker_and_one_save_a_step(cluster):
    await run(cluster, chain(*[step("for=0")] * 50, **REUSE))
    assert (cluster.phase("w"), len(cluster.kubelet.workers()), own_pods(cluster)) == (
        "Succeeded",
        1,
        [],
    )
    saves = [
        call for call in cluster.network.calls if (call.verb, call.plural) == ("PUT", "workflows")
    ]
    assert len(saves) < 58
    assert record(cluster)["use"]["steps"] == 50
    steps = [n for n in cluster.workflow("w")["status"]["nodes"].values() if n["type"] == "Pod"]
    worker = cluster.kubelet.workers()[0].pod["metadata"]["name"]
    assert [node["worker"] for node in steps] == [worker] * 50
    assert cluster.kubelet.workers()[0].pod["status"]["phase"] == "Succeeded"


@pytest.mark.parametrize(("seconds", "workers"), [(0, 8), (30, 20)])
@simulated
async def test_only_steps_that_wait_get_more_workers(cluster, seconds, workers):
    await run(cluster, fan_out(100, step(ITEM, f"for={seconds}"), parallelism=20, **REUSE))
    assert outputs_of(cluster, "w") == list(range(100))
    assert len(cluster.kubelet.workers()) == workers


@simulated
async def test_workers_of_two_shapes_and_other_pods_keep_within_parallelism(cluster):
    alone = step(name="alone", annotations={keys.REUSE_PODS: "false"})
    most = []
    cluster.objects.observers["pods"].append(lambda *_: most.append(len(cluster.kubelet.unended())))
    await run(
        cluster, chain(step(), step(name="b", image="y"), alone, step(), parallelism=1, **REUSE)
    )
    assert (cluster.phase("w"), max(most)) == ("Succeeded", 1)
    assert cluster.loop.time() < 16  # None waited to fall idle.


@simulated
async def test_an_idle_worker_gives_its_quota_to_a_step_that_waits(cluster):
    def allow_one(plural, new):
        if (
            plural == "pods"
            and new["metadata"]["namespace"] == NAMESPACE
            and cluster.kubelet.unended()
        ):
            raise Refusal(403, "Forbidden", "pods is forbidden: exceeded quota: one")

    cluster.objects.admit = allow_one
    await run(cluster, chain(step("for=0"), step("for=0", name="b", image="y"), **REUSE))
    assert cluster.phase("w") == "Succeeded"
    assert cluster.loop.time() < 6


@simulated
async def test_workers_go_while_the_workflow_is_suspended(cluster):
    cluster.start_replica()
    cluster.submit("w", chain(step(), {"name": "gate", "suspend": {}}, step(), **REUSE))
    await cluster.wait_for(lambda: cluster.phase("w", "s1") == "Running")
    await cluster.wait_for(lambda: not cluster.kubelet.unended(), seconds=7)
    cluster.edit("w", lambda workflow: steering.resume(workflow, 0))
    await cluster.settle()
    assert (cluster.phase("w"), len(cluster.kubelet.workers())) == ("Succeeded", 2)


@pytest.mark.parametrize(("code", "left"), [(0, 0), (1, 1)])
@simulated
async def test_pod_gc_keeps_a_worker_in_which_a_step_failed(cluster, code, left):
    await run(
        cluster,
        chain(step(), step(f"exit={code}", name="b"), podGC={"strategy": "OnPodSuccess"}, **REUSE),
    )
    assert len([life for life in cluster.kubelet.workers() if life.pod]) == left


@simulated
async def test_a_new_leader_finds_a_running_step_and_a_result_that_waits(cluster):
    leader = cluster.start_replica(elects=False)
    cluster.submit(
        "w", fan_out(2, step(ITEM, "for={{=5 + 100 * asInt(inputs.parameters.i)}}"), **REUSE)
    )
    await cluster.wait_for(
        lambda: cluster.phase("w", "s(0:0)") == cluster.phase("w", "s(1:1)") == "Running"
    )
    leader.kill()
    await asyncio.sleep(60)
    cluster.start_replica(elects=False)
    await cluster.settle()
    assert (outputs_of(cluster, "w"), len(cluster.kubelet.workers())) == ([0, 1], 2)


@pytest.mark.parametrize(
    ("mishap", "phase", "words"),
    [
        ("evict", "Failed", "low on resource"),
        ("preempt", "Failed", "PreemptionByScheduler"),
        ("run_out_of_memory", "Failed", "OOMKilled"),
        ("force_delete", "Error", "pod deleted"),
    ],
)
@simulated
async def test_a_lost_worker_is_a_lost_pod_and_the_retry_gets_another(
    cluster, mishap, phase, words
):
    cluster.start_replica()
    strategy = {"limit": 1, "retryPolicy": "Always"}
    cluster.submit("w", single(step("for=20", retryStrategy=strategy), **REUSE))
    await cluster.wait_for(lambda: cluster.phase("w", "w(0)") == "Running")
    getattr(cluster.kubelet.workers()[0], mishap)()
    await cluster.settle()
    first = cluster.nodes("w")["w(0)"]
    assert (first["phase"], cluster.phase("w")) == (phase, "Succeeded")
    assert words in first["message"]


@simulated
async def test_a_stop_and_a_deadline_end_one_step_and_leave_its_worker(cluster):
    slow = step("for=999", name="slow", activeDeadlineSeconds=5)
    spec = chain(slow, step("for=999"), **REUSE)
    spec["templates"][0]["steps"][0][0]["continueOn"] = {"failed": True}
    cluster.start_replica()
    cluster.submit(
        "w", spec | {"onExit": "last", "templates": [*spec["templates"], step(name="last")]}
    )
    await cluster.wait_for(lambda: cluster.phase("w", "s1") == "Running")
    cluster.edit("w", lambda workflow: steering.stop(workflow, 0))
    await cluster.settle()
    nodes = cluster.nodes("w")
    assert "longer than the specified deadline" in nodes["s0"]["message"]
    assert (nodes["s1"]["phase"], nodes["w.onExit"]["phase"]) == ("Failed", "Succeeded")
    assert len(cluster.kubelet.workers()) == 1


@simulated
async def test_a_step_says_why_its_worker_does_not_start(cluster):
    cluster.start_replica()
    cluster.submit("w", single(step(image="missing", pendingTimeout="60s"), **REUSE))
    await cluster.wait_for(
        lambda: "Back-off pulling" in cluster.nodes("w").get("w", {}).get("message", "")
    )
    await cluster.settle()
    assert (
        cluster.phase("w"),
        cluster.objects.stored["pods"].keys() & {life.key for life in cluster.kubelet.workers()},
    ) == ("Failed", set())


@simulated
async def test_without_the_right_to_attach_every_step_gets_a_pod(cluster):
    cluster.network.may_attach = False
    await run(cluster, fan_out(3, **REUSE))
    assert (outputs_of(cluster, "w"), len(own_pods(cluster))) == ([0, 1, 2], 3)
    assert record(cluster)["own"] == {"step": "a worker cannot be reached: cannot attach"}
    workers = len(cluster.kubelet.workers())
    cluster.submit("next", fan_out(3, **REUSE))
    await cluster.settle()
    assert (cluster.phase("next"), len(cluster.kubelet.workers())) == ("Succeeded", workers)


@simulated
async def test_http_steps_share_one_worker_unasked(cluster):
    await run(cluster, fan_out(40, {"name": "call", "http": {"url": f"http://x for=3 {ITEM}"}}))
    results = [
        node["outputs"]["result"] for node in cluster.nodes("w").values() if node["type"] == "HTTP"
    ]
    assert sorted(map(int, results)) == list(range(40))
    assert (len(cluster.kubelet.workers()), cluster.loop.time() < 10) == (1, True)


@simulated
async def test_an_http_step_sees_a_secret_that_the_step_before_it_has_changed(cluster):
    header = {"name": "a", "valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}}
    call = {"name": "call", "http": {"url": "http://x for=0", "headers": [header]}}
    await run(cluster, chain(call, call, step("for=0"), call))
    assert (cluster.phase("w"), len(cluster.kubelet.workers())) == ("Succeeded", 2)


@simulated
async def test_a_step_that_had_a_pod_before_its_workflow_asked_for_workers_keeps_it(cluster):
    cluster.kubelet.is_full = True
    cluster.start_replica()
    cluster.submit("w", single(step()))
    await cluster.wait_for(lambda: own_pods(cluster))
    cluster.edit("w", lambda w: w.metadata.annotations.update({keys.REUSE_PODS: "true"}))
    await asyncio.sleep(5)
    cluster.kubelet.is_full = False
    await cluster.settle()
    assert (cluster.phase("w"), cluster.kubelet.workers()) == ("Succeeded", [])


@pytest.mark.parametrize("holder", ["workflowDefaults", "WorkflowTemplate", "template"])
@simulated
async def test_the_annotation_counts_wherever_it_stands_and_a_template_may_refuse(cluster, holder):
    wish, refusal = ({"annotations": {keys.REUSE_PODS: text}} for text in ("true", "false"))
    spec = chain(
        step(metadata=wish if holder == "template" else {}), step(name="b", metadata=refusal)
    )
    if holder == "workflowDefaults":
        cluster.configure(workflowDefaults={"metadata": wish})
    elif holder == "WorkflowTemplate":
        stored = {"kind": holder, "metadata": {"name": "t"} | wish, "spec": spec}
        cluster.objects.create("workflowtemplates", NAMESPACE, stored)
        spec = {"workflowTemplateRef": {"name": "t"}}
    await run(cluster, spec)
    assert (len(cluster.kubelet.workers()), len(own_pods(cluster))) == (1, 1)
