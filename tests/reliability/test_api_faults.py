"""Watches, writes and admission that go wrong."""

import asyncio
import re
from itertools import pairwise
from random import Random

import pytest

from tests.support.simulator.cluster import NAMESPACE, simulate
from tests.support.simulator.life import MISSING_IMAGE
from tests.support.simulator.objects import Refusal
from tests.support.simulator.workflows import (
    COLLECT_AT_ONCE,
    fan_out,
    outputs_of,
    simulated,
    single,
    step,
    writes,
)
from tiphys.operations import steering


@simulated
async def test_old_versions_replayed_around_a_restart_run_nothing_again(cluster):
    cluster.network.rates = {"replays": 1}
    replica = cluster.start_replica()
    cluster.submit("w", fan_out(6, podGC=COLLECT_AT_ONCE, parallelism=2))
    cluster.later(4, cluster.replace_replica, replica)
    await cluster.settle()
    cluster.network.choose_fault = lambda call: "from the start" * (call.verb == "WATCH")
    await asyncio.sleep(200)
    assert cluster.network.met["from the start"] > 3
    assert outputs_of(cluster, "w") == list(range(6))
    assert len(cluster.kubelet.lives) == 6


@pytest.mark.parametrize("fault", ["goes mute", "breaks", "expires"])
@simulated
async def test_work_goes_on_while_watches_fail(cluster, fault):
    cluster.network.rates = {fault: 0.3}
    cluster.start_replica()
    await asyncio.sleep(1)
    cluster.submit("w", fan_out(6, podGC=COLLECT_AT_ONCE, parallelism=2))
    for seconds in range(5, 600, 20):
        cluster.later(seconds, cluster.server.forget_history)
    await cluster.settle()
    assert cluster.network.met[fault] > 2
    assert outputs_of(cluster, "w") == list(range(6))


@simulated
async def test_a_token_that_expires_in_mid_list_loses_no_workflow(cluster):
    def expire_once(replica, call):
        if (call.verb, call.plural) == ("LIST", "workflows") and call.time < 0.5:
            cluster.server.forget_history()

    for number in range(510):
        cluster.submit(f"w{number}", single({"name": "main", "suspend": {"duration": "1"}}))
    cluster.network.after_landing = expire_once
    cluster.start_replica()
    await cluster.settle()
    assert 410 in {call.status for call in cluster.network.calls}


@pytest.mark.parametrize("fault", ["reply lost", "no reply"])
@simulated
async def test_a_create_that_landed_without_a_reply_is_adopted(cluster, fault):
    cluster.network.choose_fault = lambda call: (
        fault * ((call.verb, call.plural) == ("POST", "pods"))
    )
    cluster.start_replica()
    cluster.submit("w", fan_out(3, podGC=COLLECT_AT_ONCE))
    await cluster.settle()
    assert outputs_of(cluster, "w") == [0, 1, 2]
    assert len([call for call in writes(cluster, "pods") if call.verb == "POST"]) == 3


def delay_the_first_create(cluster):
    def choose(call):
        if (call.verb, call.plural) != ("POST", "pods") or writes(cluster, "pods"):
            return None
        call.delay = 55
        return "lands late"

    cluster.network.choose_fault = choose


@simulated
async def test_a_step_that_is_stopped_before_it_begins_keeps_its_name_from_a_late_create(cluster):
    delay_the_first_create(cluster)
    cluster.start_replica()
    cluster.submit("w", single(step(image=MISSING_IMAGE)))
    await asyncio.sleep(10)
    cluster.edit("w", steering.terminate)
    await cluster.settle()
    assert cluster.phase("w") == "Failed"
    assert len(cluster.kubelet.lives) == 1


@pytest.mark.parametrize("meanwhile", ["nothing", "a reload", "a restart", "a handover"])
@simulated
async def test_a_create_that_lands_after_its_repeat_has_run_finds_the_name_taken(
    cluster, meanwhile
):
    delay_the_first_create(cluster)
    replica = cluster.start_replica()
    cluster.submit("w", single(step("for=8"), podGC=COLLECT_AT_ONCE))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    if meanwhile == "a reload":
        cluster.edit("w", lambda workflow: workflow.metadata.labels.update(a="b"))
    elif meanwhile == "a restart":
        cluster.replace_replica(replica, in_its_pod=True)
    elif meanwhile == "a handover":
        await cluster.shut_down(replica)
        cluster.start_replica()
    await cluster.settle()
    assert len(cluster.kubelet.lives) == 1


@pytest.mark.parametrize("fault", ["409", "refused", "reply lost"])
def test_each_write_may_fail_in_turn(fault):
    def play(failing):
        async def main(cluster):
            def choose(call):
                is_chosen = call.plural == "workflows" and call.size
                return fault if is_chosen and len(writes(cluster, "workflows")) == failing else None

            cluster.network.choose_fault = choose
            cluster.start_replica(elects=False)
            cluster.submit("w", fan_out(2, podGC=COLLECT_AT_ONCE, parallelism=1))
            await cluster.settle(30)
            assert outputs_of(cluster, "w") == [0, 1]
            return cluster.network.met[fault]

        return simulate(main)

    failing = 0
    while play(failing):
        failing += 1
    assert failing >= 3


@simulated
async def test_events_by_name_are_in_the_order_in_which_they_happened(cluster):
    cluster.start_replica(elects=False)
    cluster.submit("w", single(step("for=5", "exit=1")))
    await cluster.settle()
    await asyncio.sleep(60)
    listed = sorted(cluster.objects.all("events"), key=lambda event: event["metadata"]["name"])
    reasons = [event["reason"] for event in listed]
    assert [each for each in reasons if "Node" in each] == [
        "WorkflowNodeRunning",
        "WorkflowNodeFailed",
    ]
    assert [each for each in reasons if "Node" not in each] == ["WorkflowRunning", "WorkflowFailed"]


@simulated
async def test_a_save_whose_reply_is_lost_still_gives_its_events_log_lines_and_counts(cluster):
    cluster.network.choose_fault = lambda call: "reply lost" * (call.verb == "PUT")
    replica = cluster.start_replica(elects=False)
    cluster.submit("w", single(step("for=5", "exit=1")))
    await cluster.settle()
    await asyncio.sleep(60)
    assert sorted(event["reason"] for event in cluster.objects.all("events")) == [
        "WorkflowFailed",
        "WorkflowNodeFailed",
        "WorkflowNodeRunning",
        "WorkflowRunning",
    ]
    assert [line.getMessage() for line in cluster.log].count("Workflow Failed") == 1
    assert b'_total_count{namespace="n",phase="Failed"} 1' in replica.metrics.render()
    assert b'pods_gauge{phase="Running"} 0' in replica.metrics.render()


@pytest.mark.parametrize("seed", range(3))
@simulated
async def test_declared_metrics_count_each_end_once_whatever_befalls_the_saves(cluster, seed):
    def counting(name):
        return {"prometheus": [{"name": name, "help": "h", "counter": {"value": "1"}}]}

    dice, faults = Random(seed), ("reply lost", "lands late", "no reply", "500", "409", "")
    cluster.network.choose_fault = lambda call: dice.choice(faults) * (call.verb == "PUT")
    replica = cluster.start_replica(elects=False)
    item = step("for={{inputs.parameters.i}}", metrics=counting("steps"))
    for number in range(5):
        cluster.submit(f"w{number}", fan_out(8, item, metrics=counting("runs")))
    await cluster.settle()
    await asyncio.sleep(120)
    counts = re.findall(rb"^argo_workflows_(steps|runs) (\d+)", replica.metrics.render(), re.M)
    assert dict(counts) == {b"steps": b"40", b"runs": b"5"}


@simulated
async def test_an_edit_made_during_a_write_survives(cluster):
    def terminate_meanwhile(replica, call):
        if call.verb == "PUT" and call.plural == "workflows" and cluster.phase("w") == "Running":
            cluster.network.before_sending = lambda *_: None
            cluster.edit("w", steering.terminate)

    cluster.network.before_sending = terminate_meanwhile
    cluster.start_replica()
    cluster.submit("w", single(step("for=100")))
    await cluster.settle()
    assert cluster.status("w")["message"] == "Stopped with strategy 'Terminate'"


@simulated
async def test_a_minute_of_overload_fails_no_step_and_spends_no_retry(cluster):
    cluster.network.rates = {"429": 0.25, "500": 0.33}
    cluster.later(60, setattr, cluster.network, "rates", {})
    cluster.start_replica(elects=False)
    cluster.submit("w", fan_out(20, retryStrategy={"limit": 1}, parallelism=5))
    await cluster.settle()
    assert outputs_of(cluster, "w") == list(range(20))
    for name in {call.name for call in writes(cluster, "pods")}:
        for refused, repeat in pairwise(c for c in writes(cluster, "pods") if c.name == name):
            assert refused.fault != "429" or repeat.time >= refused.time + 1, "Retry-After is 1"


@simulated
async def test_steps_wait_for_room_in_a_quota(cluster):
    def quota(plural, new):
        if plural == "pods" and len(cluster.kubelet.unended()) >= 2:
            raise Refusal(403, "Forbidden", "pods is forbidden: exceeded quota: two")

    cluster.start_replica()
    cluster.objects.admit = quota
    cluster.submit("w", fan_out(20, step("for=5", "out={{inputs.parameters.i}}")))
    await asyncio.sleep(4)
    waiting = [node for node in cluster.nodes("w").values() if node["phase"] == "Pending"]
    assert ["exceeded quota" in node["message"] for node in waiting] == [True] * 18
    await cluster.settle(90)
    assert outputs_of(cluster, "w") == list(range(20))


@simulated
async def test_a_denial_is_final_and_a_webhook_that_is_down_is_waited_for(cluster):
    def webhook(plural, new):
        if plural == "pods" and new["metadata"]["name"] == "denied":
            raise Refusal(400, "", 'admission webhook "w" denied the request: not on Fridays')
        if plural == "pods" and cluster.loop.time() < 300:
            raise Refusal(500, "InternalError", 'failed calling webhook "w": connection refused')

    cluster.start_replica()
    cluster.objects.admit = webhook
    cluster.submit("denied", single(step()))
    cluster.submit("patient", single(step()))
    await asyncio.sleep(200)
    assert cluster.phase("denied") == "Error"
    assert "not on Fridays" in cluster.status("denied")["message"]
    assert "failed calling webhook" in cluster.nodes("patient")["patient"]["message"]
    await cluster.settle()
    assert cluster.phase("patient") == "Succeeded"


@simulated
async def test_a_fan_out_costs_far_fewer_writes_than_it_has_steps(cluster):
    cluster.start_replica(elects=False)
    cluster.network.latency = lambda call: call.size / 2e6  # As a real server's grows with size.
    cluster.submit("w", fan_out(500))
    await cluster.settle()
    assert len(writes(cluster, "workflows")) < 50


@simulated
async def test_a_lasting_refusal_backs_off_and_holds_up_no_other_workflow(cluster):
    cluster.network.choose_fault = lambda call: (
        "403" * (call.verb == "PUT" and call.name == "stuck")
    )
    cluster.start_replica(elects=False)
    cluster.submit("stuck", single(step()))
    cluster.submit("other", single(step()))
    await asyncio.sleep(600)
    assert cluster.phase("other") == "Succeeded"
    assert cluster.network.met["403"] < 40
    cluster.network.choose_fault = lambda call: None
    await cluster.settle()
    assert cluster.phase("stuck") == "Succeeded"


@simulated
async def test_a_small_workflow_is_not_held_up_by_a_large_one(cluster):
    cluster.network.latency = lambda call: 0.2 * (call.plural == "pods")
    cluster.start_replica(elects=False)
    cluster.submit("large", fan_out(2000, step("for=1000")))
    await asyncio.sleep(1)
    cluster.submit("small", single(step("for=0")))
    await cluster.wait_for(lambda: cluster.phase("small") == "Succeeded", 3)
    assert len(cluster.kubelet.lives) < 300


@pytest.mark.parametrize("verb", ["POST", "PUT", "PATCH", "GET"])
@simulated
async def test_calls_that_hang_hold_up_no_other_workflow(cluster, verb):
    cluster.network.latency = lambda call: 50 * (call.verb == verb and call.name.startswith("slow"))
    cluster.start_replica(elects=False)
    await asyncio.sleep(1)
    for number in range(40):
        cluster.submit(f"slow{number}", fan_out(2))
    await asyncio.sleep(5)
    cluster.submit("other", single(step("for=0"), podGC=COLLECT_AT_ONCE))
    await cluster.wait_for(lambda: cluster.phase("other") == "Succeeded", 3)
    await cluster.wait_for(lambda: cluster.life("other").pod is None, 3)


@simulated
async def test_a_shared_read_that_hangs_holds_up_no_other_workflow(cluster):
    cluster.start_replica(elects=False)
    await asyncio.sleep(1)
    cluster.network.latency = lambda call: 50 * (call.plural == "configmaps" and call.time < 2)
    cluster.submit("slow", single(step()))
    await asyncio.sleep(2)
    cluster.submit("other", single(step("for=0")))
    await cluster.wait_for(lambda: cluster.phase("other") == "Succeeded", 3)
    assert cluster.phase("slow") == ""


@simulated
async def test_a_name_used_again_inherits_nothing(cluster):
    cluster.network.watch_lag = lambda plural: 5
    cluster.start_replica()
    cluster.submit("w", single(step("for=15", "out=1")))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    cluster.delete("w")
    cluster.submit("w", single(step("for=15", "out=2")))
    await cluster.settle()
    assert outputs_of(cluster, "w") == [2]
    assert [key for key in cluster.objects.stored["pods"] if key[0] == NAMESPACE] == [("n", "w")]


@pytest.mark.parametrize("plural", ["configmaps", "workflowtemplates", "workflows", "pods"])
@simulated
async def test_credentials_that_are_refused_for_a_while_fail_no_workflow(cluster, plural):
    cluster.start_replica(elects=False)
    await asyncio.sleep(1)
    cluster.network.choose_fault = lambda call: "401" * (call.plural == plural and call.time < 60)
    template = single(step(), synchronization=cluster.set_semaphore("one", 1))
    cluster.put_template("t", template)
    cluster.submit("w", {"workflowTemplateRef": {"name": "t"}})
    await cluster.settle()
    assert cluster.network.met["401"] > 1
    assert cluster.phase("w") == "Succeeded"
