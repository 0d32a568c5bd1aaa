"""The spans of real replicas in the simulator."""

import asyncio
from collections import Counter

import msgspec
import pytest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.simulator.workflows import (
    UNDER_MUTEX,
    fan_out,
    simulated,
    single,
    step,
)
from tiphys.base.tracer import Tracer
from tiphys.kube.runner.cache import recognise
from tiphys.kube.runner.traces import PodTraces
from tiphys.pods.observed import read_pod
from tiphys.spec import keys

PARENTS = {
    "workflow": None,
    "workflowPhase": "workflow",
    "reconcileWorkflow": "workflow",
    "persistUpdates": "workflow",
    "tryAcquireLock": "workflow",
    "node": "workflow",
    "nodePhase": "node",
    "createWorkflowPod": "node",
    "runMainContainer": "createWorkflowPod",
}


class Sent:
    """Each replica has a tracer of its own."""

    def __init__(self):
        self._exporters = {}

    def start_replica(self, cluster):
        exporter = InMemorySpanExporter()
        self._exporters[tracer := Tracer("test", exporter)] = exporter
        return cluster.start_replica(tracer=tracer)

    def spans(self, name=None):
        for tracer in self._exporters:
            tracer.shutdown()
        spans = [span for each in self._exporters.values() for span in each.get_finished_spans()]
        return [span for span in spans if name in (None, span.name)]

    def check_tree(self):
        spans = self.spans()
        by_id = {span.context.span_id: span for span in spans}
        assert len(by_id) == len(spans)
        for span in spans:
            parent = span.parent and by_id[span.parent.span_id]
            assert (parent and parent.name) == PARENTS[span.name]
            if span.name in ("node", "nodePhase", "workflowPhase"):
                assert parent.start_time - 1e9 <= span.start_time <= span.end_time
                assert span.end_time <= parent.end_time + 1e9
        return Counter(span.name for span in spans)


@pytest.fixture
def sent():
    sent = Sent()
    yield sent
    sent.spans()


def variables_of(cluster, node_name):
    main = next(each for each in cluster.life(node_name)._containers if each["name"] == "main")
    return {each["name"]: each.get("value") for each in main["env"]}


def seconds_of(span):
    return (span.end_time - span.start_time) / 1e9


@simulated
async def test_a_run_is_one_tree_and_its_steps_get_their_containers_span(cluster, sent):
    sent.start_replica(cluster)
    cluster.submit("w", fan_out(2, step("for=5", **UNDER_MUTEX)))
    await cluster.settle()

    counts = sent.check_tree()
    assert set(counts) == set(PARENTS)
    assert (counts["workflow"], counts["node"], counts["runMainContainer"]) == (1, 4, 2)
    (root,) = sent.spans("workflow")
    trace = f"{root.context.trace_id:032x}"
    assert cluster.workflow("w")["metadata"]["annotations"][keys.TRACE_ID] == trace
    assert dict(root.attributes) == {"name": "w", "namespace": "n"}
    assert root.status.is_ok
    names = ["w[0].s(0:0)", "w[0].s(1:1)"]
    assert {variables_of(cluster, name)["TRACEPARENT"] for name in names} == {
        f"00-{trace}-{span.context.span_id:016x}-01" for span in sent.spans("runMainContainer")
    }
    assert variables_of(cluster, names[0])["TRACESTATE"] == "workflow=n/w"
    assert {cluster.life(name).metadata["annotations"][keys.SPAN_ID] for name in names} == {
        f"{span.context.span_id:016x}" for span in sent.spans("createWorkflowPod")
    }
    locks = Counter(tuple(span.attributes.values()) for span in sent.spans("tryAcquireLock"))
    assert locks == {("n/Mutex/m", True): 2, ("n/Mutex/m", False): 1}


@pytest.mark.parametrize("gap", [0, 300], ids=["while the step runs", "after it has ended"])
@simulated
async def test_spans_outlive_the_leader_that_began_them(cluster, sent, gap):
    first = sent.start_replica(cluster)
    cluster.submit("w", single(step("for=100", "exit=3")))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    first.kill()
    await asyncio.sleep(gap)
    sent.start_replica(cluster)
    await cluster.settle()

    counts = sent.check_tree()
    assert (counts["workflow"], counts["node"], counts["runMainContainer"]) == (1, 1, 1)
    (node,), (main,) = sent.spans("node"), sent.spans("runMainContainer")
    assert 100 <= seconds_of(main) <= seconds_of(node) + 1 < 110
    assert (node.status.description, main.status.description) == ("Failed", "exit code 3")


@simulated
async def test_a_retry_is_a_new_trace_of_what_runs_again(cluster, sent):
    sent.start_replica(cluster)
    cluster.submit("w", fan_out(2, step("exit={{inputs.parameters.i}}")))
    await cluster.settle()
    await asyncio.sleep(1000)
    cluster.retry("w")
    await cluster.settle()

    assert sent.check_tree()["runMainContainer"] == 3
    first, second = sent.spans("workflow")
    assert first.context.trace_id != second.context.trace_id
    assert max(map(seconds_of, sent.spans())) < 100
    assert sum(span.attributes["node_type"] == "Pod" for span in sent.spans("node")) == 3


@simulated
async def test_deleting_a_workflow_ends_its_spans(cluster, sent):
    sent.start_replica(cluster)
    cluster.submit("w", single(step("for=1000")))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    cluster.delete("w")
    await cluster.settle()
    assert sent.check_tree()["runMainContainer"] == 1
    ended = sent.spans("workflow") + sent.spans("node")
    assert [span.status.description for span in ended] == ["Deleted", "Deleted"]


@simulated
async def test_a_sampler_keeps_or_drops_whole_runs_and_tells_their_steps(
    cluster, sent, monkeypatch
):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.5")
    sent.start_replica(cluster)
    names = [f"w{number}" for number in range(30)]
    for name in names:
        cluster.submit(name, single(step()))
    await cluster.settle()

    kept = {span.attributes["name"] for span in sent.spans("workflow")}
    assert 0 < len(kept) == sent.check_tree()["runMainContainer"] < len(names)
    assert kept == {n for n in names if variables_of(cluster, n)["TRACEPARENT"].endswith("-01")}


@simulated
async def test_the_executors_containers_get_the_spans_that_the_controller_sends(cluster, sent):
    sent.start_replica(cluster)
    saved = {"name": "a", "path": "/a", "s3": {"bucket": "b", "endpoint": "e", "key": "k"}}
    cluster.submit("w", single(step("for=100", outputs={"artifacts": [saved]})))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    pod = cluster.life("w").pod
    init = {"name": "init", "state": pod["status"]["containerStatuses"][0]["state"]}
    pod = pod | {"status": pod["status"] | {"initContainerStatuses": [init]}}
    tracer = Tracer("test", exporter := InMemorySpanExporter())
    PodTraces(tracer, None, lambda: 0).released(recognise(read_pod(msgspec.json.encode(pod))))
    tracer.shutdown()

    spans = {f"{span.context.span_id:016x}": span.name for span in exporter.get_finished_spans()}
    assert {
        container["name"]: spans[variable["value"].split("-")[2]]
        for container in pod["spec"]["initContainers"] + pod["spec"]["containers"]
        for variable in container["env"]
        if variable["name"] == "TRACEPARENT"
    } == {"init": "runInitContainer", "main": "runMainContainer", "wait": "runWaitContainer"}


@simulated
async def test_without_a_tracer_nothing_is_added(cluster):
    cluster.start_replica()
    cluster.submit("w", single(step()))
    await cluster.settle()
    assert keys.TRACE_ID not in cluster.workflow("w")["metadata"]["annotations"]
    assert "TRACEPARENT" not in variables_of(cluster, "w")
