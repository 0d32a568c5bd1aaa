"""The failures that restart Argo's controller, provoked on the real API server."""

import signal
from itertools import count

import pytest

from tests.support.lab.cluster import config_map, instant, poison, shell, steps, wait_for, workflow
from tests.support.lab.replicas import QUICK_ELECTION

pytestmark = pytest.mark.lab

SETTINGS = "workflow-controller-configmap"
FORMER_HOLDERS = "tiphys.io/former-holders"


def labelling(mark):
    return config_map(SETTINGS, workflowDefaults=f"metadata: {{labels: {{mark: {mark}}}}}")


def test_nothing_that_befalls_the_config_map_or_its_watch_restarts_it(namespace, replicas, proxy):
    proxy.watch_seconds = lambda request: 0.55 if request.path.endswith("configmaps") else None
    replica = replicas.start(kubeconfig=proxy.kubeconfig)
    numbers = count()

    def mark_in_force():
        namespace.apply(instant(name := f"w{next(numbers)}"))
        assert namespace.wait_for_end(name)["phase"] == "Succeeded"
        return namespace.get(name)["metadata"]["labels"].get("mark")

    def change(to, logged, times=1):
        namespace.apply(to)
        wait_for(lambda: len(replica.logged(logged)) == times)

    assert mark_in_force() is None
    assert len(replica.logged("does not exist, so the default settings apply")) == 1
    change(labelling("first"), "The settings of")
    assert mark_in_force() == "first"
    change(config_map(SETTINGS, parallelism="{broken"), "the last good settings stay")
    assert mark_in_force() == "first"
    change(config_map(SETTINGS), "is empty, so the default settings apply")
    assert mark_in_force() is None

    wait_for(lambda: len(proxy.watches_of("configmaps")) > 100)
    change(labelling("second"), "The settings of", times=2)
    assert mark_in_force() == "second"
    namespace.kubectl("delete", "configmap", SETTINGS)
    wait_for(lambda: len(replica.logged("does not exist")) == 2)
    assert mark_in_force() is None

    assert len(replica.logged("Leading")) == 1
    assert not replica.logged("Cannot watch")
    assert replica.stop() == 0


@pytest.mark.parametrize("waiters", [25, pytest.param(1000, marks=pytest.mark.manual)])
def test_liveness_depends_on_no_workflow_and_no_api_call(namespace, replicas, proxy, waiters):
    lock = {"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "one"}}]}
    holder = workflow("holder", {"name": "main", "suspend": {}}, synchronization=lock)
    namespace.apply(config_map("limits", one="1"), holder)
    replica = replicas.start(kubeconfig=proxy.kubeconfig, LEADER_ELECTION_DISABLE="true")
    namespace.wait_for_node("holder", "holder", "Running")
    names = {f"waiter-{number}" for number in range(waiters)}
    namespace.apply(*poison(), *(instant(name, synchronization=lock) for name in names))

    def statuses():
        assert replica.health() == "ok"
        return {w["metadata"]["name"]: w.get("status", {}) for w in namespace.all("workflows")}

    def settled():
        return all(
            "Waiting for" in status.get("message", "") and status["phase"] == "Pending"
            if name in names
            else name == "holder" or status.get("phase") in ("Succeeded", "Failed", "Error")
            for name, status in statuses().items()
        )

    wait_for(settled)
    assert statuses()["unlabelled"]["phase"] == "Succeeded"
    assert replica.metric("locks_pending", lock_name="limits/one") == waiters

    proxy.stalled, known = True, len(proxy.requests)
    assert {replica.health() for _ in range(1000)} == {"ok"}
    # A few are the upkeep of watches and gauges, which runs on timers of its own.
    reads = [r for r in proxy.requests[known:] if "watch" not in r.query and r.method == "GET"]
    assert len(reads) < 10
    proxy.stalled = False

    namespace.argo("resume", "holder")
    wait_for(lambda: all(s["phase"] == "Succeeded" for n, s in statuses().items() if n in names))


@pytest.mark.parametrize(
    "timing", [QUICK_ELECTION, pytest.param({}, marks=pytest.mark.manual)], ids=["quick", "default"]
)
def test_every_replica_serves_before_during_and_after_a_change_of_leader(
    namespace, replicas, timing
):
    alive = [replicas.start(**timing) for _ in range(3)]

    def leader():
        assert [replica.health() for replica in alive] == ["ok"] * len(alive)
        leaders = [replica for replica in alive if replica.leads()]
        return leaders[0] if len(leaders) == 1 else None

    def lease():
        return namespace.get(f"workflow-controller-{namespace.instance_id}", "lease")

    def former_holders():
        return lease()["metadata"].get("annotations", {}).get(FORMER_HOLDERS)

    first = wait_for(leader)
    gate = {"name": "gate", "suspend": {}}
    namespace.apply(workflow("w", steps("gate", "after"), gate, shell("after", "true")))
    wait_for(lambda: first.metric("gauge", phase="Running") == 1)
    assert [replica.metric("gauge") for replica in alive if replica is not first] == [None, None]

    # A paused leader is the hard case: it comes back believing that it leads.
    first.process.send_signal(signal.SIGSTOP)
    alive.remove(first)
    second = wait_for(leader)
    assert former_holders() == first.identity
    namespace.argo("resume", "w")
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    first.process.send_signal(signal.SIGCONT)
    alive.append(first)
    wait_for(lambda: leader() is second and not former_holders())
    assert first.metric("gauge") is None

    # One that is told to stop hands the lease over, so nobody has to be waited for.
    alive.remove(second)
    assert second.stop() == 0
    assert wait_for(leader).identity == lease()["spec"]["holderIdentity"]
    assert not former_holders()
    assert len(namespace.all("pods")) == 1
