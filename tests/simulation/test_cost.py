"""Guards on what the controller asks of the API server, by counting calls and bytes."""

import asyncio
from collections import Counter, defaultdict
from statistics import median

from tests.support.simulator.cluster import simulate
from tests.support.simulator.kubelet import Behaviour
from tiphys.base.call_limiter import CALLS_AT_ONCE
from tiphys.kube.store import workflow_writer

STEP = {"name": "step", "container": {"image": "x", "command": ["true"]}}


def chain(length):
    return {"steps": [[{"name": f"s{n}", "template": "step"}] for n in range(length)]}


def fan_out(width):
    loop = {"name": "each", "template": "step", "withSequence": {"count": width}}
    return {"parallelism": 100, "steps": [[loop]]}


def cost_of(main):
    """The calls that running it took, by verb and collection, and the workflow at its end."""

    async def play(cluster):
        cluster.kubelet.behave = lambda pod: Behaviour(seconds=0)
        cluster.network.latency = lambda call: 0.02 * (call.plural == "workflows")
        cluster.start_replica(elects=False)
        cluster.submit("w", {"entrypoint": "main", "templates": [{"name": "main"} | main, STEP]})
        await cluster.settle()
        assert cluster.phase("w") == "Succeeded"
        sizes = defaultdict(list)
        for call in cluster.network.calls:
            sizes[call.verb, call.plural].append(call.size)
        return sizes, cluster.workflow("w")

    return simulate(play)


def test_a_pod_takes_two_calls_and_a_small_share_of_a_save():
    sizes, _ = cost_of(fan_out(400))
    assert len(sizes.pop(("POST", "pods"))) == len(sizes.pop(("PATCH", "pods"))) == 400
    assert len(sizes.pop(("PUT", "workflows"))) <= 400 / 20
    others = [sizes[verb, plural] for verb, plural in sizes if plural in ("pods", "workflows")]
    assert sum(map(len, others)) <= 20


def test_a_step_of_a_chain_takes_one_save_which_is_compressed_once_they_add_up(monkeypatch):
    monkeypatch.setattr(workflow_writer, "PLAIN_NODES_A_SECOND", 1)
    sizes, ended = cost_of(chain(60))
    *saves, last = sizes["PUT", "workflows"]
    assert len(saves) <= 60 * 1.1
    assert median(saves[-20:]) < last / 4
    assert len(ended["status"]["nodes"]) == 1 + 60 * 2


def test_a_workflow_that_writes_little_is_never_compressed():
    sizes, _ = cost_of(chain(40))
    assert sizes["PUT", "workflows"] == sorted(sizes["PUT", "workflows"])


def test_a_burst_of_workflows_needs_few_connections_and_shares_its_reads():
    async def play(cluster):
        in_flight = []
        cluster.kubelet.behave = lambda pod: Behaviour(seconds=0)
        cluster.network.latency = lambda call: 0.2 * (call.verb == "PUT")
        cluster.network.before_sending = lambda *_: in_flight.append(cluster.network.in_flight)
        cluster.start_replica(elects=False)
        await asyncio.sleep(1)
        cluster.put_template("t", {"entrypoint": "step", "templates": [STEP]})
        for number in range(300):
            cluster.submit(f"w{number}", {"workflowTemplateRef": {"name": "t"}})
        await cluster.settle()
        assert {cluster.phase(f"w{number}") for number in range(300)} == {"Succeeded"}
        return max(in_flight), Counter((c.verb, c.plural) for c in cluster.network.calls)

    most_in_flight, calls = simulate(play)
    assert most_in_flight < 4 * CALLS_AT_ONCE
    assert calls["GET", "configmaps"] + calls["GET", "workflowtemplates"] < 300 / 2
    assert (calls["GET", "workflows"], calls["PUT", "workflows"]) == (300, 2 * 300)
