import json

import pytest

from tests.support.server import events_suite
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import manifest


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with FakeCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def server(cluster):
    with cluster.replica() as server:
        server.apply = lambda given: cluster.create(f"{given['kind'].lower()}s", given)
        yield server
    assert server.errors() == []


class TestObjects(events_suite.ArgoEvents):
    @pytest.fixture
    def run_pod(self, cluster):
        yield cluster.run_pod
        cluster.delete_pods()


def test_the_callers_own_token_reaches_the_cluster(cluster, server):
    server.call("GET", "sensors/{ns}", token="Bearer bob")
    assert cluster.users["sensors"][-1] == "bob"
    cluster.refused.add(("GET", "sensors"))
    server.call("GET", "sensors/{ns}", status=403)
    cluster.refused.clear()


def test_a_malformed_binding_is_a_500_and_an_event_in_argos_words(cluster, server):
    cluster.create("workfloweventbindings", manifest("WorkflowEventBinding", "malformed", {}))
    server.call("POST", "events/{ns}/", {}, status=500)
    with server.stream(
        "stream/events/{ns}", listOptions__fieldSelector="involvedObject.name=malformed"
    ) as events:
        event = next(events)
    assert (event["reason"], event["message"]) == (
        "WorkflowEventBindingError",
        "failed to dispatch event: failed to evaluate workflow template expression: "
        "unexpected token EOF",
    )


def test_a_sensors_log_is_read_as_json_where_it_is_json(cluster, server):
    fired = {"level": "error", "msg": "fired", "triggerName": "t", "caller": "x.go", "ts": 1}
    cluster.run_pod("one", {"sensor-name": "one"}, ["plain", json.dumps(fired), "[1]"])
    cluster.run_pod("two", {"sensor-name": "two"}, ["other"])
    cluster.run_pod("no-sensor", {"app": "x"}, ["private"])

    def read(**query):
        with server.stream("stream/sensors/{ns}/logs", **query) as entries:
            return [{k: v for k, v in each.items() if k != "time"} for each in entries]

    assert sorted(each["msg"] for each in read()) == ["[1]", "fired", "other", "plain"]
    assert [each["msg"] for each in read(name="one", grep="^p|^o")] == ["plain"]
    [entry] = read(triggerName="t")
    assert entry == {
        "namespace": "argo",
        "sensorName": "one",
        "level": "error",
        "msg": "fired",
        "triggerName": "t",
    }
    server.call("GET", "stream/sensors/{ns}/logs", grep="(", status=400)


def test_a_followed_log_takes_in_new_pods(cluster, server):
    label, query = {"eventsource-name": "hook"}, {"podLogOptions__follow": "true"}
    cluster.run_pod("first", label, ['{"msg": "a", "eventName": "x"}', '{"eventName": "y"}'])
    with server.stream("stream/event-sources/{ns}/logs", eventName="x", **query) as entries:
        assert next(entries)["eventSourceName"] == "hook"
        cluster.run_pod("second", label, ['{"msg": "b", "eventName": "x"}'])
        assert next(entries)["msg"] == "b"


def test_the_editor_changes_only_what_was_written(cluster, server):
    spec = {"a": {}, "b": [], "c": None, "d": "007", "e": "yes", "f": 2**63 - 1, "g": "x\n y\n"}
    given = manifest("Sensor", "edited", spec, finalizers=["sensor-controller"])
    cluster.create("sensors", given | {"status": {"conditions": [{"type": "Deployed"}]}})
    before, path = server.call("GET", "sensors/{ns}/edited"), "/tiphys/v1/text/Sensor/{ns}/edited"
    draft = server.call("GET", path)
    server.call("PUT", path, draft)
    assert server.call("GET", "sensors/{ns}/edited") == before

    server.call("PUT", path, draft | {"text": draft["text"] + "  replicas: 2\n"})
    after = server.call("GET", "sensors/{ns}/edited")
    before["metadata"] |= {"resourceVersion": after["metadata"]["resourceVersion"], "generation": 2}
    assert after == before | {"spec": spec | {"replicas": 2}}
    stale = draft | {"text": draft["text"] + "  replicas: 3\n"}
    server.call("PUT", path, stale, status=409)
    assert "+  replicas: 2" in server.call("POST", f"{path}/comparison", stale)["theirs"]


@pytest.mark.parametrize("kind", ["Sensor", "WorkflowEventBinding"])
def test_the_ui_deletes_only_the_version_that_it_showed(cluster, server, kind):
    cluster.create(f"{kind.lower()}s", manifest(kind, "seen", {}))
    path = f"{'sensors' if kind == 'Sensor' else 'workflow-event-bindings'}/{{ns}}/seen"
    metadata = server.call("GET", path)["metadata"]
    for version, status in (("0", 409), (metadata["resourceVersion"], 200)):
        seen = {"kind": kind, "name": "seen", "uid": metadata["uid"], "version": version}
        headers = {"Tiphys-Action": json.dumps({"seen": seen})}
        assert server.request("DELETE", path, headers=headers).status_code == status


def test_the_editor_marks_a_bindings_faults_on_their_lines(server):
    text = (
        "apiVersion: argoproj.io/v1alpha1\nkind: WorkflowEventBinding\nmetadata: {name: a}\nspec:\n"
        "  event: {selector: 'payload.a =='}\n"
        "  submit:\n"
        "    workflowTemplateRef: {name: absent}\n"
        "    metadata: {labels: {by: '\"open'}}\n"
    )
    problems = server.call("POST", "/tiphys/v1/lint", {"text": text})["problems"]
    found = [(each["line"], each["severity"]) for each in problems]
    assert found == [(5, "warning"), (7, "warning"), (8, "warning")]


def test_the_pages_of_events_need_the_callers_rights(server):
    for path in (
        "/tiphys/v1/argo-events/Sensor/{ns}/any/log",
        "/tiphys/v1/text/Sensor/{ns}/any",
        "workflow-event-bindings/{ns}/any",
    ):
        server.call("GET", path, token="Bearer stranger", status=403)
