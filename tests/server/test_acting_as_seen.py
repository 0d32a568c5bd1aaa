"""The server acts only on the object that the UI's user saw, and only once."""

import json

import pytest

from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import (
    MachineServer,
    manifest,
    paused,
    shell,
    spec_of,
    unique,
    wait_for,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["machine", "cluster"])
def site(request, tmp_path_factory):
    if request.param == "machine":
        yield request.getfixturevalue("server")
        return
    with FakeCluster(tmp_path_factory.mktemp("seen")) as cluster, cluster.replica() as replica:
        yield replica


def seen_of(kind, resource):
    metadata = resource["metadata"]
    return {
        "kind": kind,
        "name": metadata["name"],
        "uid": metadata["uid"],
        "version": metadata["resourceVersion"],
        "run": int(metadata.get("annotations", {}).get("tiphys.io/run", 1)),
        "phase": resource.get("status", {}).get("phase", ""),
    }


def act(server, method, path, body=None, **action):
    return server.request(method, path, body, headers={"Tiphys-Action": json.dumps(action)})


def expect_refusal(answer, words):
    assert answer.status_code == 409, answer.text
    assert words in answer.json()["message"]


def test_no_verb_reaches_another_workflow_of_the_name(site):
    name = site.create(paused())
    path, seen = f"workflows/{{ns}}/{name}", seen_of("Workflow", site.get(name))
    site.call("DELETE", path)
    site.create(paused(), name)
    for verb in ("suspend", "resume", "stop", "terminate", "retry", "resubmit"):
        expect_refusal(act(site, "PUT", f"{path}/{verb}", seen=seen), "created again")
    expect_refusal(act(site, "DELETE", path, seen=seen), "created again")
    assert not {"suspend", "shutdown"} & site.get(name)["spec"].keys()
    assert act(site, "DELETE", path, seen=seen_of("Workflow", site.get(name))).ok
    wait_for(lambda: name not in site.names(archived="false"))


def test_no_verb_reaches_a_cron_workflow_that_has_changed(site):
    name, spec = unique("cron"), {"schedules": ["0 6 29 2 *"], "workflowSpec": spec_of()}
    body, path = {"cronWorkflow": manifest("CronWorkflow", name, spec)}, "cron-workflows/{ns}"
    seen = seen_of("CronWorkflow", site.call("POST", path, body))
    spec["schedules"] = ["0 7 29 2 *"]
    site.call("PUT", f"{path}/{name}", body)
    submission = {"resourceKind": "CronWorkflow", "resourceName": name}
    for request in (
        ("POST", "workflows/{ns}/submit", submission),
        ("PUT", f"{path}/{name}/suspend"),
        ("DELETE", f"{path}/{name}"),
    ):
        expect_refusal(act(site, *request, seen=seen), "The cron workflow has changed")
    assert "suspend" not in site.call("GET", f"{path}/{name}")["spec"]
    assert (
        site.names(listOptions__labelSelector=f"workflows.argoproj.io/cron-workflow={name}") == []
    )


def test_only_a_form_s_workflow_is_bound_to_its_template_until_it_begins(site):
    name = unique("template")
    body = {"template": manifest("WorkflowTemplate", name, spec_of())}
    seen = seen_of("WorkflowTemplate", site.call("POST", "workflow-templates/{ns}", body))
    submission = {"resourceKind": "WorkflowTemplate", "resourceName": name}
    plain, bound = (
        act(site, "POST", "workflows/{ns}/submit", submission, **action).json()["metadata"]
        for action in ({}, {"seen": seen})
    )
    assert "tiphys.io/seen-template" in bound["annotations"]
    assert "tiphys.io/seen-template" not in plain.get("annotations", {})
    if isinstance(site, MachineServer):  # The other has no controller.
        assert site.wait_for_end(bound["name"])["status"]["phase"] == "Succeeded"


def test_a_repeated_request_creates_nothing_more(site):
    team = unique("team")
    labels = {"team": team}
    source = site.create(spec_of(), labels=labels)
    workflow = manifest("Workflow", "", spec_of(), generateName="new-", labels=labels)
    for request in (
        ("POST", "workflows/{ns}", {"workflow": workflow}),
        ("PUT", f"workflows/{{ns}}/{source}/resubmit"),
    ):
        key = unique("key")
        first, second = (act(site, *request, key=key, isRepeat=flag) for flag in (False, True))
        assert first.json()["metadata"]["uid"] == second.json()["metadata"]["uid"]
        assert act(site, *request, key=key).status_code == 409
    wait_for(lambda: len(site.names(listOptions__labelSelector=f"team={team}")) == 3)


def test_no_verb_reaches_a_later_run(server):
    name = server.create(spec_of(shell("main", "exit 1")))
    path, seen = f"workflows/{{ns}}/{name}", seen_of("Workflow", server.wait_for_end(name))
    assert act(server, "PUT", f"{path}/retry", seen=seen).ok
    for _ in ("while it may still run", "once it has failed again"):
        for request in (("PUT", f"{path}/retry"), ("PUT", f"{path}/resubmit"), ("DELETE", path)):
            expect_refusal(act(server, *request, seen=seen), "has been retried")
        server.wait_for_end(name)


def test_a_run_that_has_ended_since_is_still_the_same(server):
    name = server.wait_for_gate(server.create(paused()))
    path, seen = f"workflows/{{ns}}/{name}", seen_of("Workflow", server.get(name))
    server.call("PUT", f"{path}/resume")
    server.wait_for_end(name)
    assert act(server, "DELETE", path, seen=seen).ok


def test_a_malformed_header_is_refused(server):
    answer = act(server, "DELETE", "workflows/{ns}/any", seen="that one")
    assert (answer.status_code, "Tiphys-Action" in answer.text) == (400, True)
