"""Pods that are evicted, lost, killed, stuck or crowded."""

import asyncio

import pytest

from tests.support.simulator.life import MISSING_IMAGE, Life
from tests.support.simulator.objects import Refusal
from tests.support.simulator.workflows import simulated, single, step
from tests.support.virtual_time import clock
from tiphys.operations import steering


@pytest.mark.parametrize("lag", [0, 30])
@pytest.mark.parametrize(
    ("disturb", "phase", "words"),
    [
        (Life.evict, "Failed", "The node was low on resource"),
        (Life.preempt, "Failed", "PreemptionByScheduler"),
        (Life.force_delete, "Error", "pod deleted"),
        (Life.run_out_of_memory, "Failed", "OOMKilled (exit code 137)"),
    ],
)
@simulated
async def test_a_disrupted_step_ends_with_the_cause(cluster, disturb, phase, words, lag):
    cluster.network.watch_lag = lambda plural: lag
    cluster.submit("w", single(step("for=500")))
    cluster.start_replica()
    await asyncio.sleep(5)
    disturb(cluster.life("w"))
    await cluster.settle(200)
    assert cluster.phase("w") == phase
    assert words in cluster.status("w")["message"]


@pytest.mark.parametrize(
    "spec",
    [
        single(step("for=5"), activeDeadlineSeconds=60),
        single(step("for=5", activeDeadlineSeconds=60)),
        single(step("for=5", timeout="60s")),
    ],
    ids=["workflow", "template", "timeout"],
)
@simulated
async def test_a_deadline_holds_on_a_node_that_never_reports(cluster, spec):
    cluster.start_replica()
    cluster.submit("w", spec)
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    cluster.life("w").freeze()
    await cluster.settle(240)
    assert cluster.phase("w") == "Failed"
    assert "deadline" in cluster.status("w")["message"]


@pytest.mark.parametrize("ending", ["pendingTimeout", "deadline", "stop", "terminate"])
@simulated
async def test_a_step_whose_image_never_comes_says_so_and_can_be_ended(cluster, ending):
    template = step(image=MISSING_IMAGE) | {"pendingTimeout": "30s" * (ending == "pendingTimeout")}
    deadline = {"activeDeadlineSeconds": 30} if ending == "deadline" else {}
    cluster.start_replica()
    cluster.submit("w", single(template, **deadline))
    await asyncio.sleep(20)
    assert cluster.nodes("w")["w"]["message"].startswith("ImagePullBackOff")
    if ending == "stop":
        cluster.edit("w", lambda workflow: steering.stop(workflow, clock()))
    elif ending == "terminate":
        cluster.edit("w", steering.terminate)
    await cluster.settle(30)
    assert cluster.phase("w") == "Failed"


@pytest.mark.parametrize(("full_for", "is_kept"), [(30, True), (1000, False)])
@pytest.mark.parametrize("ending", ["terminated", "leftovers"])
@simulated
async def test_a_pod_waits_for_room_in_a_quota_to_be_ended(cluster, ending, full_for, is_kept):
    patch, room_at = cluster.objects.patch, clock() + full_for

    def charge(plural, key, changes):
        if "activeDeadlineSeconds" in changes.get("spec", {}) and clock() < room_at:
            raise Refusal(403, "Forbidden", "exceeded quota: terminating")
        return patch(plural, key, changes)

    cluster.objects.patch = charge
    cluster.start_replica()
    main = step("for=5000" if ending == "terminated" else "for=5")
    cluster.submit("w", single(main | {"sidecars": [{"name": "side", "image": "x"}]}))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    if ending == "terminated":
        cluster.edit("w", steering.terminate)
    await cluster.settle(120)
    assert cluster.phase("w") == ("Failed" if ending == "terminated" else "Succeeded")
    assert (cluster.life("w").is_over, cluster.life("w").pod is not None) == (True, is_kept)


@simulated
async def test_a_step_ends_though_an_injected_sidecar_never_does(cluster):
    def inject(plural, new):
        if plural == "pods":
            new["spec"]["containers"].append({"name": "mesh", "image": "proxy"})

    cluster.start_replica()
    cluster.objects.admit = inject
    cluster.submit("w", single(step()))
    await cluster.settle(20)
    assert cluster.phase("w") == "Succeeded"
    assert len(cluster.life("w").pod["status"]["containerStatuses"]) == 2


@simulated
async def test_pods_of_a_workflow_deleted_while_no_controller_ran_lose_their_finalizer(cluster):
    replica = cluster.start_replica()
    cluster.submit("w", single(step("for=500")))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    replica.kill()
    cluster.delete("w")
    await asyncio.sleep(600)
    assert cluster.life("w").pod is not None
    cluster.start_replica()
    await cluster.settle(30)
    assert cluster.life("w").pod is None
