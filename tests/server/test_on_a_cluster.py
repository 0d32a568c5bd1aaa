"""What only a cluster's server does, tried on the simulator's API server."""

import json

import pytest

from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import manifest, spec_of, wait_for
from tiphys.server.sites.finished import FinishedWorkflows
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.yaml.decoding import decode


def stored(name, phase, **status):
    nodes = {name: {"id": name, "name": name, "type": "Suspend", "phase": phase}}
    return manifest("Workflow", name, spec_of()) | {
        "status": {"phase": phase, "nodes": nodes} | status
    }


@pytest.fixture
def cluster(tmp_path):
    with FakeCluster(tmp_path) as cluster:
        yield cluster


def test_only_workflows_that_run_are_read_again_and_only_for_their_nodes(cluster):
    for number in range(25):
        cluster.create("workflows", stored(f"done-{number:02}", "Succeeded"))
    cluster.create("workflows", stored("running", "Running"))
    cluster.create("workflows", stored("malformed", "Failed", nodes="none"))
    with cluster.replica() as server:
        wait_for(lambda: server.logged("The workflows are listed"))
        reads = lambda: [p for p in cluster.paths if "/workflows/" in p]  # noqa: E731
        summaries = server.call("GET", "workflows/{ns}", fields="items.status.phase")["items"]
        assert (len(summaries), reads()) == (27, [])
        items = server.call("GET", "workflows/{ns}")["items"]
        nodes = {item["metadata"]["name"]: list(item["status"].get("nodes", ())) for item in items}
        assert nodes.pop("malformed") == []
        assert nodes == {name: [name] for name in nodes}
        assert len(items) == len(nodes) + 1 == 27
        assert [path.rpartition("/")[2] for path in reads()] == ["running"]


def test_finished_workflows_are_kept_within_a_size_and_by_version():
    kept = FinishedWorkflows(most_bytes=1000)
    for number in range(50):
        found = stored("a", "Succeeded")
        found["metadata"] |= {"uid": str(number), "resourceVersion": "7"}
        kept.put(decode(found, Workflow), json.dumps(found).encode())
    for _ in range(2):
        assert list(json.loads(bytes(kept.get("49", "7")))["status"]["nodes"]) == ["a"]
    assert kept.get("49", "8") is kept.get("0", "7") is None


def test_a_resumed_node_says_who_resumed_it(cluster):
    def gate(name, **more):
        return {"id": name, "name": name, "type": "Suspend", "phase": "Running", **more}

    nodes = {"a": gate("a"), "b": gate("b", message="Checked")}
    cluster.create("workflows", stored("gated", "Running", nodes=nodes))
    with cluster.replica() as server:

        def resume(user, **body):
            answer = server.call("PUT", "workflows/{ns}/gated/resume", body, token=f"Bearer {user}")
            return [node.get("message") for node in answer["status"]["nodes"].values()]

        body = {"nodeFieldSelector": "name=a", "outputParameters": '{"x": "1"}'}
        refusal = server.call("PUT", "workflows/{ns}/gated/set", body, status=400)["message"]
        assert refusal.endswith("node is not expecting any raw parameters")
        by_alice = "Resumed by: map[User:alice]"
        assert resume("alice", nodeFieldSelector="name=a") == [by_alice, "Checked"]
        assert resume("bob") == [by_alice, "Checked; Resumed by: map[User:bob]"]


def test_a_retry_keeps_the_try_before_for_those_who_may_read_the_workflow(cluster):
    cluster.create("workflows", stored("w", "Failed", message="the first time"))
    with cluster.replica() as server:
        server.call("PUT", "workflows/{ns}/w/retry", {})
        first = json.loads(server.tiphys("get", "w@1", "-o", "json"))
        assert first["status"]["message"] == "the first time"
        compare = "/tiphys/v1/compare/{ns}?left=w@1&right=w"
        answer = server.call("GET", compare)
        assert [each["phase"] for each in answer["rightTries"]] == ["Failed", "Pending"]
        assert [each["left"]["phase"] for each in answer["diff"]["steps"]] == ["Failed"]
        for path in (compare, "/tiphys/v1/tries/{ns}/w@1"):
            server.call("GET", path, token="Bearer stranger", status=403)
        server.call("GET", "/tiphys/v1/compare/{ns}?left=../w&right=w", status=400)
