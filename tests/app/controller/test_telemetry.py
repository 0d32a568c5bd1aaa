"""Real processes of the controller and of the executor, sending to a collector."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from tests.support.collector import attributes_of, collector  # noqa: F401
from tests.support.executor import template
from tests.support.lab.cluster import wait_for
from tests.support.lab.replicas import Replica
from tests.support.server.fake_cluster import NAMESPACE, FakeCluster
from tests.support.servers import free_ports
from tiphys.ports.task import TASK_VARIABLE, Task
from tiphys.spec.types.base import ObjectMeta

# ruff: noqa: F811

TRACE, CONTAINER = "ab" * 16, "cd" * 8
PROTOCOLS = pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])


@pytest.fixture
def cluster(tmp_path):
    with FakeCluster(tmp_path) as cluster, ExitStack() as stack:

        def start_controller(name, **variables):
            flags = [f"--kubeconfig={tmp_path / 'kubeconfig'}", "-n", NAMESPACE, "--namespaced"]
            replica = Replica(name, flags, variables, tmp_path / name)
            stack.callback(replica.stop)
            return replica

        cluster.start_controller = start_controller
        yield cluster


def has_exporter(replica):
    """Each of them loads protobuf's extension."""
    return "google/_upb" in Path(f"/proc/{replica.process.pid}/maps").read_text()


def submit(cluster, name, suspend):
    count = {"name": "own", "help": "h", "counter": {"value": "2.5"}}
    spec = {
        "entrypoint": "main",
        "templates": [{"name": "main", "suspend": suspend}],
        "metrics": {"prometheus": [count]},
    }
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}
    cluster.create("workflows", head | {"metadata": {"name": name}, "spec": spec})


@pytest.mark.slow
@PROTOCOLS
def test_a_second_controller_ends_the_trace_that_the_first_began(cluster, collector, protocol):
    variables = collector.variables(protocol)
    first = cluster.start_controller("first", **variables)
    submit(cluster, "long", {})
    submit(cluster, "short", {"duration": "0"})
    wait_for(lambda: first.metric("own") and first.metric("total_count", phase="Running") == 2)
    assert first.metric("k8s_request_total", kind="leases", status_code="404", verb="Get") == 1
    assert first.stop() == 0

    wait_for(lambda: collector.metrics and collector.named("workflow"))
    (short,) = collector.named("workflow")
    assert short.attributes == {"name": "short", "namespace": NAMESPACE}
    assert short.service == "workflows-controller"
    entered = collector.metrics["total_count"].sum
    assert entered.is_monotonic
    counts = {attributes_of(point)["phase"]: point.as_int for point in entered.data_points}
    assert counts == {"Running": 2, "Succeeded": 1}
    assert collector.metrics["own"].sum.data_points[0].as_double == 2.5
    assert collector.metrics["is_leader"].WhichOneof("data") == "gauge"
    assert collector.metrics["k8s_request_duration"].unit == "s"
    (waits,) = collector.metrics["client_rate_limiter_latency"].histogram.data_points
    assert waits.count == waits.bucket_counts[0] > 0
    early = next(span for span in collector.named("persistUpdates") if span.trace != short.trace)

    second = cluster.start_controller("second", OTEL_SERVICE_NAME="mine", **variables)
    wait_for(lambda: second.metric("workflow_condition") == 1)
    cluster.delete("workflows", "long")
    wait_for(lambda: second.metric("workflow_condition") == 0)
    assert second.stop() == 0
    (long,) = wait_for(lambda: collector.named("workflow")[1:])
    assert (long.trace, long.id, long.service) == (early.trace, early.parent, "mine")


@pytest.mark.slow
def test_without_an_endpoint_the_controller_does_not_load_the_sdk(cluster):
    replica = cluster.start_controller("only", OTEL_EXPORTER_OTLP_ENDPOINT="")
    submit(cluster, "short", {"duration": "0"})
    wait_for(lambda: replica.metric("total_count", phase="Succeeded"))
    assert not has_exporter(replica)


@pytest.mark.slow
def test_a_collector_that_is_down_holds_up_no_workflow(cluster):
    nobody = f"http://127.0.0.1:{free_ports(1)[0]}"
    replica = cluster.start_controller("only", OTEL_EXPORTER_OTLP_ENDPOINT=nobody)
    submit(cluster, "short", {"duration": "0"})
    wait_for(lambda: replica.metric("total_count", phase="Succeeded"))
    assert has_exporter(replica)
    assert replica.stop() == 0
    assert replica.logged("export")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "udp", "must be grpc or http/protobuf, not 'udp'"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "-1", "an OTEL variable is invalid"),
    ],
)
@pytest.mark.parametrize("collector", ["receiver"], indirect=True)
def test_a_bad_variable_stops_the_controller(cluster, collector, variable, value, message):
    replica = cluster.start_controller("only", **collector.variables("grpc"), **{variable: value})
    assert replica.process.wait(120) == 1
    assert message in replica._log.read_text()


def execute(verb, folder, variables, given, **fields):
    task = Task(workflow=ObjectMeta(), template=template(given), home=str(folder), **fields)
    context = {
        TASK_VARIABLE: msgspec.json.encode(task).decode(),
        "TRACEPARENT": f"00-{TRACE}-{CONTAINER}-01",
    }
    command = [sys.executable, "-m", "tiphys.executor", verb]
    return subprocess.run(
        command, env=os.environ | context | variables, capture_output=True, text=True, check=True
    )


@PROTOCOLS
def test_the_executors_spans_are_below_that_of_its_container(tmp_path, collector, protocol):
    variables = collector.variables(protocol)
    (made := tmp_path / "made").write_text("x")
    folder = "archiveLocation: {archiveLogs: true, s3: {key: step}}\n"
    saving = f"outputs: {{artifacts: [{{name: a, path: {made}}}]}}"
    execute("collect", tmp_path, variables, folder + saving, logs={"main": str(made)})
    loading = f"inputs: {{artifacts: [{{name: a, path: {made}2, s3: {{key: step/a.tgz}}}}]}}"
    execute("stage", tmp_path, variables, folder + loading)
    listing = "data: {source: {artifactPaths: {name: a, s3: {key: step}}}, transformation: []}"
    execute("run", tmp_path, variables, "archiveLocation: {s3: {key: step}}\n" + listing)

    wait_for(lambda: len(collector.spans) >= 9)
    names = {span.id: span.name for span in collector.spans} | {CONTAINER: "container"}
    assert {span.name: names[span.parent] for span in collector.spans} == {
        "saveArtifacts": "container",
        "saveArtifact": "saveArtifacts",
        "archiveArtifact": "saveArtifact",
        "saveLogs": "container",
        "saveContainerLogs": "saveLogs",
        "loadArtifacts": "container",
        "loadArtifact": "loadArtifacts",
        "unarchiveArtifact": "loadArtifact",
        "processDataTemplate": "container",
    }
    assert {(span.trace, span.service) for span in collector.spans} == {(TRACE, "argoexec")}
    assert collector.named("saveContainerLogs")[0].attributes == {"container_name": "main"}


@pytest.mark.parametrize(
    ("protocol", "message"), [("udp", "sends no spans"), ("http/protobuf", "Failed to export")]
)
def test_a_step_succeeds_though_its_spans_cannot_be_sent(tmp_path, protocol, message):
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_ports(1)[0]}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_TIMEOUT": "0.2",
    }
    assert message in execute("stage", tmp_path, variables, "").stderr
