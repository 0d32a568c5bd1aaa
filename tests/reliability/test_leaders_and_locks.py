"""Leaders that die, pause or overlap, and the locks that they must keep."""

import asyncio

import pytest

from tests.support.simulator.checks import outcome_of
from tests.support.simulator.cluster import simulate
from tests.support.simulator.workflows import (
    COLLECT_AT_ONCE,
    MUTEX,
    UNDER_MUTEX,
    fan_out,
    outputs_of,
    simulated,
    single,
    step,
)
from tests.support.virtual_time import clock
from tiphys.operations import steering
from tiphys.spec.times import to_seconds


@simulated
async def test_a_leader_that_cannot_renew_stands_by_and_leads_again_later(cluster):
    first = cluster.start_replica()
    await cluster.wait_for(lambda: first.leads)
    second = cluster.start_replica()
    cluster.submit("w", fan_out(20, parallelism=1))
    cluster.network.choose_fault = lambda call: (
        "refused" * ((call.caller, call.plural) == (first.name, "leases"))
    )
    await cluster.wait_for(lambda: second.leads)
    assert b"argo_workflows_is_leader 0" in first.metrics.render()
    cluster.network.choose_fault = lambda call: None
    second.kill()
    await cluster.settle()
    assert cluster.leaders() == [first]
    assert outputs_of(cluster, "w") == list(range(20))


def test_the_leader_may_die_after_each_write_in_turn():
    def play(fatal):
        async def main(cluster):
            landed = []

            def count(replica, call):
                if call.size and call.plural not in ("leases", "events"):
                    landed.append(call)
                    if len(landed) == fatal:
                        cluster.replace_replica(replica, in_its_pod=True)

            cluster.network.after_landing = count
            cluster.start_replica()
            for name in "ab":
                cluster.submit(name, fan_out(2, step(**UNDER_MUTEX), podGC=COLLECT_AT_ONCE))
            await cluster.settle()
            assert len(cluster.kubelet.lives) == 4
            return [outcome_of(cluster.workflow(name)) for name in "ab"], len(landed)

        return simulate(main)

    clean, total = play(None)
    assert total > 20
    for fatal in range(1, total + 1):
        assert play(fatal)[0] == clean, f"killed after write {fatal}"


@simulated
async def test_a_successor_grants_nothing_before_it_has_read_every_holder(cluster):
    replica = cluster.start_replica()
    for name in ("holder", "waiter"):
        cluster.submit(name, single(step("for=100", **UNDER_MUTEX)))
        await asyncio.sleep(3)
    cluster.network.latency = lambda call: 10 * (call.name == "holder" and call.verb == "GET")
    cluster.replace_replica(replica)
    await cluster.settle()
    assert cluster.phase("holder") == cluster.phase("waiter") == "Succeeded"


@simulated
async def test_a_paused_leaders_late_create_does_not_run_a_finished_step_again(cluster):
    def pause_once(replica, call):
        if (call.verb, call.plural) == ("POST", "pods"):
            cluster.network.before_sending = lambda *_: None
            cluster.pause(replica, 300)

    cluster.network.before_sending = pause_once
    for _ in range(2):
        cluster.start_replica()
    cluster.submit("w", single(step(), podGC=COLLECT_AT_ONCE))
    await cluster.wait_for(lambda: cluster.phase("w") == "Succeeded", 60)
    await cluster.settle()
    creates = [c.status for c in cluster.network.calls if (c.verb, c.plural) == ("POST", "pods")]
    assert creates == [201, 409]
    assert cluster.life("w").pod is None


@simulated
async def test_a_leader_that_wakes_deposed_collects_no_pod_that_it_is_still_creating(cluster):
    def pause_once(replica, call):
        if (call.verb, call.plural) == ("POST", "pods"):
            cluster.network.before_sending = lambda *_: None
            call.delay = 20
            cluster.pause(replica, 45)

    cluster.network.before_sending = pause_once
    for _ in range(2):
        cluster.start_replica()
    cluster.submit("w", single(step(), podGC=COLLECT_AT_ONCE))
    await asyncio.sleep(100)
    await cluster.settle()
    creates = [c.status for c in cluster.network.calls if (c.verb, c.plural) == ("POST", "pods")]
    assert creates == [201, 409]


@pytest.mark.parametrize("verb", ["POST", "DELETE"])
@simulated
async def test_a_leader_that_wakes_deposed_does_not_repeat_a_throttled_call(cluster, verb):
    def calls():
        return [c for c in cluster.network.calls if (c.verb, c.plural) == (verb, "pods")]

    def throttle_once(call):
        if (call.verb, call.plural) == (verb, "pods") and not calls():
            leader = next(each for each in replicas if each.leads)
            cluster.later(0.02, cluster.pause, leader, 45)
            return "429"
        return None

    cluster.network.choose_fault = throttle_once
    replicas = [cluster.start_replica() for _ in range(2)]
    cluster.submit("w", single(step(), podGC=COLLECT_AT_ONCE))
    await asyncio.sleep(200)
    await cluster.settle()
    throttled, accepted = calls()
    assert throttled.caller != accepted.caller


@pytest.mark.parametrize("level", ["workflow", "template"])
@simulated
async def test_a_dead_leaders_grant_that_lands_late_does_not_let_two_in(cluster, level):
    def submit(name, seconds, **spec):
        if level == "template":
            cluster.submit(name, single(step(f"for={seconds}", **UNDER_MUTEX), **spec))
        else:
            cluster.submit(name, single(step(f"for={seconds}"), synchronization=MUTEX, **spec))

    def die_while_granting(replica, call):
        if (call.verb, call.name) == ("PUT", "waiter") and cluster.phase(
            "holder", "holder"
        ) == "Succeeded":
            cluster.network.before_sending = lambda *_: None
            call.delay = 50
            cluster.later(0.001, cluster.replace_replica, replica)
            cluster.later(1, lambda: submit("urgent", 100, priority=9))

    def hold_up_the_successors_writes(call):
        is_held_up = (call.caller, call.verb, call.name) == ("replica-1", "PUT", "waiter")
        return 60 * (is_held_up and cluster.loop.time() < 60)

    cluster.start_replica()
    submit("holder", 10)
    await asyncio.sleep(3)
    submit("waiter", 10)
    await asyncio.sleep(3)
    cluster.network.before_sending = die_while_granting
    cluster.network.latency = hold_up_the_successors_writes
    await cluster.settle()
    assert cluster.phase("urgent") == cluster.phase("waiter") == "Succeeded"


@pytest.mark.parametrize("whom", ["holder", "waiter"])
@pytest.mark.parametrize("ending", ["stop", "terminate", "delete", "deadline"])
@simulated
async def test_every_ending_of_a_holder_or_a_waiter_frees_its_place(cluster, whom, ending):
    cluster.start_replica()
    for name in ("holder", "waiter", "last"):
        deadline = {"activeDeadlineSeconds": 8} if (name, ending) == (whom, "deadline") else {}
        template = step("for=1000" if name == whom else "for=20", **UNDER_MUTEX)
        cluster.submit(name, single(template, **deadline))
        await asyncio.sleep(2)
    if ending == "stop":
        cluster.edit(whom, lambda workflow: steering.stop(workflow, clock()))
    elif ending == "terminate":
        cluster.edit(whom, steering.terminate)
    elif ending == "delete":
        cluster.delete(whom)
    await cluster.settle(60)
    assert cluster.phase("last") == "Succeeded"


@pytest.mark.parametrize("is_lost", [False, True], ids=["ends", "lost_node"])
@pytest.mark.parametrize("of_workflow", [False, True], ids=["template", "workflow"])
@simulated
async def test_a_deleted_holder_keeps_its_lock_until_its_container_ends(
    cluster, of_workflow, is_lost
):
    lock = {"synchronization": MUTEX}
    spec = single(step("for=1000"), **lock) if of_workflow else single(step("for=1000", **lock))
    cluster.start_replica()
    for name in ("holder", "waiter"):
        cluster.submit(name, spec)
        await asyncio.sleep(5)
    holder, met = cluster.life("holder"), []
    cluster.kubelet.on_start = lambda life: met.append(holder.is_running)
    if is_lost:
        holder.freeze()
    else:
        holder.shutdown_seconds = 20
    cluster.delete("holder")
    await asyncio.sleep(19)
    assert not met
    await asyncio.sleep(26 if is_lost else 6)
    assert met == [False]


@simulated
async def test_a_stopped_waiter_does_not_keep_the_lock_from_its_own_exit_handler(cluster):
    cluster.start_replica()
    spec = fan_out(2, step("for=20", **UNDER_MUTEX), onExit="last")
    spec["templates"].append(step(name="last", **UNDER_MUTEX))
    cluster.submit("w", spec)
    await asyncio.sleep(5)
    cluster.edit("w", lambda workflow: steering.stop(workflow, clock()))
    await cluster.settle(60)
    assert cluster.phase("w", "w.onExit") == "Succeeded"


@pytest.mark.slow
@simulated
async def test_a_raised_limit_fills_every_slot_and_keeps_them_filled(cluster):
    lock = cluster.set_semaphore("slots", 0)
    cluster.start_replica(elects=False)
    for number in range(140):
        cluster.submit(f"w{number}", fan_out(20, step("for=60", synchronization=lock)))
    await asyncio.sleep(30)
    assert not cluster.kubelet.lives
    cluster.set_semaphore("slots", 200)
    for _ in range(14):
        await asyncio.sleep(30)
        assert sum(life.is_running for life in cluster.kubelet.lives.values()) == 200
        await asyncio.sleep(31)
    await cluster.settle(15)


@pytest.mark.parametrize("skew", [-600, 600])
@simulated
async def test_a_clock_ten_minutes_off_steals_no_lease_and_makes_no_duration_negative(
    cluster, skew
):
    first = cluster.start_replica()
    await cluster.wait_for(lambda: first.leads)
    cluster.start_replica(skew=skew)
    cluster.submit("w", fan_out(4, step("for=30", "out={{inputs.parameters.i}}"), parallelism=1))
    await asyncio.sleep(50)
    assert cluster.leaders() == [first]
    first.kill()
    await cluster.settle()
    assert outputs_of(cluster, "w") == [0, 1, 2, 3]
    for each in (cluster.status("w"), *cluster.nodes("w").values()):
        assert to_seconds(each["finishedAt"]) >= to_seconds(each["startedAt"])
