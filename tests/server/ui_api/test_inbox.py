"""The inbox, and the list of what waits, with tokens that reach only some namespaces."""

import pytest

from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for

STARTED = "2030-01-01T00:00:00Z"
GATE = {"name": "main", "suspend": {}}


def running(name, template=GATE, *, refers=False):
    kind = "Suspend" if "suspend" in template else "Pod"
    node = {"id": name, "name": name, "type": kind, "phase": "Running", "templateName": "main"}
    status = {"phase": "Running", "startedAt": STARTED, "nodes": {name: node}}
    spec = spec_of(template)
    if refers:
        spec, status["storedWorkflowTemplateSpec"] = {"workflowTemplateRef": {"name": "t"}}, spec
    return manifest("Workflow", name, spec) | {"status": status}


def inbox(server, namespace="", **options):
    answer = server.call("GET", f"/tiphys/v1/inbox/{namespace}", **options)
    return [item["metadata"]["name"] for item in answer["items"]], answer


@pytest.fixture
def cluster(tmp_path):
    with FakeCluster(tmp_path) as cluster:
        yield cluster


@pytest.mark.slow
def test_the_inbox_has_the_namespaces_that_a_token_may_list_and_no_other(cluster):
    cluster.readers["bob"] = {"one", "two"}
    for namespace in ("one", "two", "secret"):
        cluster.create("workflows", running(f"in-{namespace}"), namespace)
    for number in range(26):
        cluster.create("workflows", running(f"many-{number:02}"), "zone")
    with cluster.replica() as server:
        names, answer = inbox(server, token="Bearer bob")
        assert (names, answer["page"]["count"]) == (["in-one", "in-two"], 2)
        assert answer["resumable"] == []
        names, answer = inbox(server, "one", token="Bearer bob")
        assert (names, answer["elsewhere"]) == (["in-one"], 1)
        assert [path for path in cluster.paths if "/secret/" in path] == []
        assert inbox(server, token="Bearer stranger")[1]["page"]["count"] == 0
        for path in ("inbox/secret", "waiting/secret", "waiting/"):
            server.call("GET", f"/tiphys/v1/{path}", token="Bearer bob", status=403)

        names, answer = inbox(server)
        assert (len(names), answer["page"]["count"]) == (25, 29)
        assert answer["resumable"] == ["one", "secret", "two", "zone"]
        assert inbox(server, "zone", offset=25)[0] == ["many-25"]
        assert inbox(server, token="Bearer bob")[0] == ["in-one", "in-two"]


@pytest.mark.slow
def test_only_what_may_wait_is_read_and_only_when_it_changes(cluster):
    work = shell("main", "true")
    cluster.create("workflows", running("plain", work))
    cluster.create("workflows", running("refers", work, refers=True))
    cluster.create("workflows", running("gated", refers=True))
    cluster.create("workflows", running("timed", {"name": "main", "suspend": {"duration": "1h"}}))
    with cluster.replica() as server:

        def reads():
            return sorted(p.rpartition("/")[2] for p in cluster.paths if "/workflows/" in p)

        for _ in range(2):
            assert (inbox(server)[0], reads()) == (["gated"], ["gated", "refers", "timed"])
        cluster.patch("workflows", "refers", {"status": {"progress": "1/2"}})
        cluster.patch("workflows", "plain", {"spec": {"suspend": True}})
        wait_for(lambda: "plain" in inbox(server)[0])
        assert reads() == ["gated", "plain", "refers", "timed"]


def test_a_list_can_be_of_those_that_wait(server):
    labels = {"batch": unique("b")}
    timed = spec_of({"name": "main", "suspend": {"duration": "1h"}})
    gated, timed = (
        server.wait_for_gate(server.create(s, labels=labels)) for s in (paused(), timed)
    )
    held = server.create(spec_of(suspend=True), labels=labels)
    query = {"listOptions__labelSelector": f"batch={labels['batch']}", "waiting": "true"}
    wait_for(lambda: set(server.names(**query)) == {gated, held})
    server.call("PUT", f"workflows/{{ns}}/{gated}/resume", {})
    wait_for(lambda: server.names(**query) == [held])
    for name in (gated, timed, held):
        server.call("DELETE", f"workflows/{{ns}}/{name}")
