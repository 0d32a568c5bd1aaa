"""Refused calls, lost replies and changes of leader, on the real API server and the real node."""

import json
import signal
import time
from collections import Counter
from functools import partial
from itertools import pairwise
from random import Random

import pytest

from tests.support.lab.cluster import instant, shell, wait_for, workflow
from tests.support.lab.replicas import QUICK_ELECTION, leader_among

pytestmark = pytest.mark.lab
UPTIME = "cut -d' ' -f1 /proc/uptime >> /tmp/o"


@pytest.fixture
def overload(proxy):
    """Half of the calls fail. Gives how often each object was really created."""
    created, random = Counter(), Random(0)

    def count(request, status):
        if status == 201 and not request.path.endswith("events"):
            created[json.loads(request.body)["metadata"]["name"]] += 1

    def choose(request):
        if "leases" in request.path or random.random() < 0.5:
            return None
        return random.choice(["429", "500", "reply lost"])

    proxy.fault, proxy.after_landing = choose, count
    return created


def loop(name, count, **fields):
    output = {"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/o"}}]}
    call = {"name": "s", "template": "step", "withSequence": {"count": str(count)}}
    return workflow(
        name,
        {"name": "main", "steps": [[call]]},
        shell("step", f"{UPTIME}; sleep 1; {UPTIME}", outputs=output, **fields),
        podGC={"strategy": "OnPodSuccess", "deleteDelayDuration": "0s"},
    )


def spans(namespace, name):
    steps = [node for node in namespace.nodes(name).values() if node["type"] == "Pod"]
    return [tuple(map(float, step["outputs"]["parameters"][0]["value"].split())) for step in steps]


@pytest.mark.timeout(600)
def test_overload_and_two_changes_of_leader_cost_no_result_pod_or_lock(
    namespace, replicas, proxy, overload
):
    start = partial(replicas.start, kubeconfig=proxy.kubeconfig, **QUICK_ELECTION)
    three = [start() for _ in range(3)]
    mutex = {"mutexes": [{"name": "m"}]}
    namespace.apply(loop("free", 12), *(loop(name, 3, synchronization=mutex) for name in "ab"))
    wait_for(lambda: len(overload) > 4)
    three.remove(killed := leader_among(three))
    killed.process.kill()
    leader_among(three)
    # Until it is back to say that it has stood down, finished pods keep their names.
    three.append(start(identity=killed.identity))
    wait_for(lambda: len(overload) > 14)
    three.remove(paused := leader_among(three))
    paused.process.send_signal(signal.SIGSTOP)
    leader_among(three)
    time.sleep(5)
    paused.process.send_signal(signal.SIGCONT)

    for name in ("free", "a", "b"):
        assert namespace.wait_for_end(name)["phase"] == "Succeeded"
    assert len(spans(namespace, "free")) == 12
    locked = sorted(spans(namespace, "a") + spans(namespace, "b"))
    assert len(locked) == 6
    assert all(first[1] <= second[0] for first, second in pairwise(locked))
    wait_for(lambda: not namespace.all("pods"))
    assert set(overload.values()) == {1}


def test_a_tick_gives_one_run_under_overload_and_a_change_of_leader(
    namespace, replicas, proxy, overload
):
    def runs():
        return sum(name.startswith("often-") for name in list(overload))

    two = [replicas.start(kubeconfig=proxy.kubeconfig, **QUICK_ELECTION) for _ in range(2)]
    # A run is gone at once, so only the recorded tick can keep it from being made again.
    run = instant("", ttlStrategy={"secondsAfterCompletion": 0})["spec"]
    spec = {"schedules": ["@every 3s"], "startingDeadlineSeconds": 60, "workflowSpec": run}
    namespace.apply(instant("often") | {"kind": "CronWorkflow", "spec": spec})
    wait_for(lambda: runs() >= 3)
    leader_among(two).process.kill()
    wait_for(lambda: runs() >= 8)
    assert set(overload.values()) == {1}
