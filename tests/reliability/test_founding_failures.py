"""F1 to F4 in the simulator. tests/lab and benchmarks/ show them on a real API server."""

import asyncio
import gc
from collections import Counter

import pytest

from tests.support.simulator.cluster import NAMESPACE
from tests.support.simulator.workflows import (
    COLLECT_AT_ONCE,
    MUTEX,
    fan_out,
    outputs_of,
    simulated,
    single,
    step,
)
from tiphys.spec import keys
from tiphys.spec.types.status import WorkflowStatus
from tiphys.spec.types.values import Inputs


@simulated
async def test_a_change_applies_in_place_after_the_watch_was_closed_100_times(cluster):
    cluster.network.watch_seconds = lambda plural: 1 if plural == "configmaps" else None
    cluster.start_replica()
    cluster.submit("long", single(step("for=200")))
    await asyncio.sleep(110)
    cluster.configure(workflowDefaults={"metadata": {"labels": {"mark": "new"}}})
    await asyncio.sleep(2)
    cluster.submit("later", single(step()))
    await cluster.settle()
    calls = Counter((call.verb, call.plural) for call in cluster.network.calls)
    assert calls["WATCH", "configmaps"] > 100
    assert cluster.workflow("later")["metadata"]["labels"]["mark"] == "new"
    assert [line.msg for line in cluster.log].count("Leading") == 1


@simulated
async def test_a_backlog_is_listed_in_pages_as_metadata_and_holds_up_no_new_work(cluster):
    labels = {keys.COMPLETED: "true", keys.PHASE: "Succeeded"}
    for number in range(1500):
        metadata = {"name": f"old-{number}", "labels": labels}
        metadata["annotations"] = {keys.EXPIRES_AT: "never"}
        status = {"phase": "Succeeded", "message": "x" * 50_000}
        cluster.submit("", single(step()), metadata=metadata, status=status)
    cluster.network.cut_at = 40_000  # No workflow gets through whole, nor does a page of 500.
    cluster.submit("new", single(step()))
    leader = cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("new") == "Succeeded", 5)
    counted = b'argo_workflows_gauge{phase="Succeeded"} 1501'
    await cluster.wait_for(lambda: counted in leader.metrics.render(), 30)
    assert not [call for call in cluster.network.calls if call.name.startswith("old-")]


@pytest.mark.parametrize("backlog", [10, 600])
@simulated
async def test_new_work_does_not_wait_for_the_servers_cache_but_a_lock_does(cluster, backlog):
    for number in range(backlog):
        metadata = {"name": f"old-{number}", "labels": {keys.COMPLETED: "true"}}
        cluster.submit("", single(step()), metadata=metadata, status={"phase": "Succeeded"})
    cluster.server.changes_behind = lambda: 0
    cluster.network.latency = lambda call: 10 * (call.version not in ("", "0"))
    cluster.submit("new", single(step()))
    cluster.submit("locked", single(step(), synchronization=MUTEX))
    cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("new") == "Succeeded", 3)
    await asyncio.sleep(3)
    assert cluster.phase("locked") == ("Succeeded" if backlog == 10 else "Pending")
    await cluster.wait_for(lambda: cluster.phase("locked") == "Succeeded", 15)


@pytest.mark.parametrize("late", ["pods", "workflows"])
@simulated
async def test_no_result_is_lost_to_pod_gc_while_either_watch_lags(cluster, late):
    cluster.network.watch_lag = lambda plural: cluster.random.uniform(0, 60) * (plural == late)
    cluster.start_replica()
    cluster.submit("w", fan_out(300, podGC=COLLECT_AT_ONCE, parallelism=100))
    await cluster.settle()
    assert outputs_of(cluster, "w") == list(range(300))
    assert len(cluster.kubelet.lives) == 300
    assert not [life for life in cluster.kubelet.lives.values() if life.pod]


@simulated
async def test_a_result_is_stored_before_its_pod_may_go(cluster):
    replica = cluster.start_replica(elects=False)
    cluster.submit("w", single(step("for=5", "out=7"), podGC=COLLECT_AT_ONCE))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    cluster.network.choose_fault = lambda call: "500" if call.verb == "PUT" else None
    await asyncio.sleep(60)
    replica.kill()
    cluster.network.choose_fault = lambda call: None
    cluster.start_replica(elects=False)
    await cluster.settle()
    assert outputs_of(cluster, "w") == [7]


@simulated
async def test_a_new_leader_does_not_take_its_empty_cache_for_proof(cluster):
    replica = cluster.start_replica(elects=False)
    cluster.submit("w", single(step("for=30", "out=7")))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    replica.kill()
    cluster.network.choose_fault = lambda call: (
        (call.verb, call.plural) == ("LIST", "pods") and "500"
    )
    cluster.start_replica(elects=False)
    await asyncio.sleep(20)
    cluster.network.choose_fault = lambda call: None
    await cluster.settle()
    assert outputs_of(cluster, "w") == [7]


def _objects_of_tiphys():
    gc.collect()
    found = gc.get_objects()
    ours = [each for each in found if str(type(each).__module__).startswith("tiphys.")]
    members = (member for each in ours for member in gc.get_referents(each))
    fields = (f for m in members for f in (m.values() if type(m) is dict else (m,)))
    return len(ours) + sum(len(field) for field in fields if type(field) in (dict, set, list))


@simulated
async def test_memory_returns_to_its_level_after_each_wave(cluster):
    replica = cluster.start_replica(elects=False)
    gauge = {"name": "g", "help": "g", "gauge": {"value": "{{duration}}", "realtime": True}}
    levels = []
    for wave in range(4):
        labels = [{"key": "wave", "value": f"wave-{wave}"}]
        template = step(metrics={"prometheus": [gauge | {"labels": labels}]})
        template["synchronization"] = {"mutexes": [{"name": "m{{inputs.parameters.i}}"}]}
        for number in range(5):
            spec = fan_out(
                10, template, podGC=COLLECT_AT_ONCE, ttlStrategy={"secondsAfterSuccess": 1}
            )
            cluster.submit(f"w{wave}-{number}", spec)
        await cluster.settle()
        await asyncio.sleep(700)
        assert not cluster.objects.all("workflows")
        assert b"wave-" not in replica.metrics.render()
        cluster.log.clear()
        levels.append(_objects_of_tiphys())
    assert levels[-1] - levels[1] < 10, f"100 pods and 10 workflows left something: {levels}"


@simulated
async def test_a_finished_workflow_is_freed_while_its_events_still_wait(cluster):
    def count(kind):
        return sum(isinstance(each, kind) for each in gc.get_objects())

    cluster.start_replica(elects=False)
    gc.collect()
    statuses, inputs = count(WorkflowStatus), count(Inputs)
    gc.disable()
    try:
        cluster.submit("w", fan_out(200))
        await cluster.settle()
        await asyncio.sleep(1)
        assert len(cluster.objects.all("events")) < 200
        assert count(WorkflowStatus) == statuses, "it must not take a search for cycles"
        assert count(Inputs) < inputs + 10
    finally:
        gc.enable()


@simulated
async def test_the_log_follows_changes_and_an_idle_hour_adds_no_line_and_no_write(cluster):
    cluster.start_replica()
    cluster.submit("w", fan_out(50))
    await cluster.settle()
    assert len(cluster.log) < 4 * 50
    cluster.submit("waiting", single(step("for=4000")))
    await asyncio.sleep(10)
    lines, calls = len(cluster.log), len(cluster.network.calls)
    await asyncio.sleep(3600)
    assert cluster.log[lines:] == []
    assert {c.verb for c in cluster.network.calls[calls:] if c.plural != "leases"} == {"WATCH"}


@pytest.mark.parametrize(
    "refused", [("PUT", "workflows"), ("GET", "workflows"), ("PATCH", "pods")], ids="-".join
)
@simulated
async def test_a_lasting_fault_is_logged_once_and_then_every_ten_minutes(cluster, refused):
    cluster.network.choose_fault = lambda call: "403" * ((call.verb, call.plural) == refused)
    cluster.start_replica(elects=False)
    cluster.submit("w", single(step()))
    await asyncio.sleep(3500)
    lines = Counter(line.getMessage() for line in cluster.log if "403" in line.getMessage())
    assert cluster.network.met["403"] > 30
    assert set(lines.values()) == {6}


@simulated
async def test_a_bad_metric_is_logged_once_for_a_workflow(cluster):
    metric = {"name": "is_leader", "help": "h", "counter": {"value": "1"}}
    cluster.start_replica(elects=False)
    cluster.submit("w", fan_out(20, step(metrics={"prometheus": [metric]})))
    await cluster.settle()
    assert sum("Cannot emit" in line.msg for line in cluster.log) == 1


@simulated
async def test_waiters_are_pending_with_the_reason_for_an_hour_and_then_all_run(cluster):
    lock = cluster.set_semaphore("one", 1)
    cluster.start_replica(elects=False)
    cluster.submit("holder", single(step("for=3700"), synchronization=lock))
    await asyncio.sleep(1)
    names = [f"w{number}" for number in range(100)]
    for name in names:
        cluster.submit(name, single(step("for=0"), synchronization=lock))
    await asyncio.sleep(3600)
    reason = f"Waiting for {NAMESPACE}/ConfigMap/one/size lock. Lock status: 0/1. Held by n/holder"
    assert {(cluster.phase(name), cluster.status(name)["message"]) for name in names} == {
        ("Pending", reason)
    }
    await cluster.settle()
    assert {cluster.phase(name) for name in names} == {"Succeeded"}


@pytest.mark.parametrize("is_locked", [False, True])
@simulated
async def test_a_ready_daemon_releases_its_dependants_and_ends_with_its_dag(cluster, is_locked):
    lock = {"synchronization": cluster.set_semaphore("one", 1)} if is_locked else {}
    tasks = [
        {"name": "server", "template": "server"},
        {"name": "client", "template": "step", "depends": "server"},
    ]
    daemon = step("for=1000000", name="server", daemon=True, outputs={}, **lock)
    templates = [{"name": "main", "dag": {"tasks": tasks}}, daemon, step()]
    cluster.start_replica()
    cluster.submit("w", {"entrypoint": "main", "templates": templates})
    await cluster.settle(30)
    assert {node["phase"] for node in cluster.nodes("w").values()} == {"Succeeded"}


@pytest.mark.parametrize(
    ("policy", "pods", "words"),
    [
        ("OnError", 1, "deadline"),
        ("OnFailure", 3, "No more retries left"),
        ("Always", 3, "No more retries left"),
        ("onError", 0, "onError is not a valid RetryPolicy"),
    ],
)
@simulated
async def test_a_default_retry_strategy_meets_a_deadline(cluster, policy, pods, words):
    defaults = {"retryStrategy": {"retryPolicy": policy, "limit": 2}}
    cluster.start_replica()
    cluster.submit("w", single(step("for=99", activeDeadlineSeconds=5), templateDefaults=defaults))
    await cluster.settle()
    assert (cluster.phase("w"), len(cluster.kubelet.lives)) == ("Failed", pods)
    assert words in cluster.status("w")["message"]


@simulated
async def test_a_poison_workflow_touches_no_other(cluster):
    def node(name, child):
        return {"id": name, "name": name, "type": "Steps", "phase": "Running", "children": [child]}

    cluster.expects_exceptions = True
    sound = single(step())
    loop = {"cyclic": node("cyclic", "other"), "other": node("other", "cyclic")}
    cluster.submit("list-for-text", {"entrypoint": ["main"]})
    cluster.submit("empty", {})
    cluster.submit("bad-status", sound, status={"nodes": "none"})
    cluster.submit("bad-time", sound, status={"phase": "Running", "startedAt": "noon"})
    cluster.submit("bad-label", sound | {"workflowMetadata": {"labels": {"a": "not a label!"}}})
    cluster.submit("cyclic", sound, status={"phase": "Running", "nodes": loop})
    cluster.submit("unlabelled", sound, status={"phase": "Succeeded"})
    cluster.submit("sound", sound)
    cluster.start_replica()
    await cluster.wait_for(lambda: not any(cluster.checks.unsettled()), 120)
    assert cluster.phase("sound") == cluster.phase("unlabelled") == "Succeeded"
    assert list(cluster.status("unlabelled")) == ["phase"]
