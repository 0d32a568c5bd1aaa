"""Whichever way a workflow comes in, an export's state is dropped and the same things are set."""

import json

import msgspec
import pytest

from tests.support.server.harness import (
    MachineServer,
    config_map,
    manifest,
    run,
    spec_of,
    unique,
    wait_for,
)
from tiphys.spec import keys
from tiphys.testing import run_workflow

FORGED = "forged"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
LABELS = {keys.PHASE: FORGED, keys.COMPLETED: "true", keys.ARCHIVING_STATUS: FORGED, "team": "a"}
ANNOTATIONS = {keys.POD_NAME_FORMAT: FORGED, LAST_APPLIED: FORGED, "note": "b"}
STATE = {
    "labels": LABELS,
    "annotations": ANNOTATIONS,
    "finalizers": [keys.ARTIFACT_GC_FINALIZER],
}
SPEC = spec_of()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = config_map("workflow-controller-configmap", persistence="{archive: true}")
    with MachineServer(tmp_path_factory.mktemp("admit"), objects=[settings]) as server:
        yield server
    assert server.errors() == []


def exported(name):
    identity = {"uid": FORGED, "resourceVersion": FORGED, "generation": 9}
    times = dict.fromkeys(("creationTimestamp", "deletionTimestamp"), "2001-01-01T00:00:00Z")
    status = {"phase": "Failed", "message": FORGED}
    # Validation refuses our own keys in a CronWorkflow or a binding, which no export explains.
    state = STATE | {"annotations": ANNOTATIONS | {keys.RUNNER: FORGED}}
    return manifest("Workflow", name, SPEC, **state, **identity, **times) | {"status": status}


def cron(name, schedule="0 0 1 1 *"):
    spec = {"schedules": [schedule], "workflowSpec": SPEC, "workflowMetadata": STATE}
    return manifest("CronWorkflow", name, spec)


def tiphys(server, *words, given=None):
    return run("tiphys", f"--home={server.home}", *words, stdin=json.dumps(given)).strip()


def by_run(server, name):
    tiphys(server, "run", "--runner=sandbox", "-", given=exported(name))
    return name


def by_submit(server, name):
    tiphys(server, "submit", "--runner=sandbox", "-", given=exported(name))
    return name


def by_the_api(server, name):
    server.call("POST", "workflows/{ns}", {"workflow": exported(name)})
    return name


def by_submitting_a_cron_workflow(server, name):
    server.apply(cron(name))
    body = {"resourceKind": "CronWorkflow", "resourceName": name}
    return server.call("POST", "workflows/{ns}/submit", body)["metadata"]["name"]


def by_a_tick(server, name):
    server.apply(cron(name, "@every 1s"))
    selector = f"{keys.CRON_WORKFLOW}={name}"
    first = wait_for(lambda: server.names(listOptions__labelSelector=selector))[0]
    server.call("PUT", f"cron-workflows/{{ns}}/{name}/suspend", {})
    return first


def by_backfill(server, name):
    server.apply(cron(name))
    return server.tiphys("cron", "backfill", name, "--start=2019-12-01", "--end=2020-02-01").strip()


def by_an_event(server, name):
    metadata = {
        "name": repr(name),
        "labels": {key: repr(value) for key, value in LABELS.items()},
        "annotations": {key: repr(value) for key, value in ANNOTATIONS.items()},
    }
    submit = {"workflowTemplateRef": {"name": name}, "metadata": metadata}
    binding = {"event": {"selector": f"discriminator == {name!r}"}, "submit": submit}
    server.apply(
        manifest("WorkflowTemplate", name, SPEC), manifest("WorkflowEventBinding", name, binding)
    )
    server.call("POST", f"events/{{ns}}/{name}", {})
    return name


def by_resubmit(server, name):
    server.wait_for_end(by_the_api(server, name))
    return server.call("PUT", f"workflows/{{ns}}/{name}/resubmit", {})["metadata"]["name"]


def by_resubmit_from_the_archive(server, name):
    uid = server.archive_only(by_the_api(server, name))
    return server.call("PUT", f"archived-workflows/{uid}/resubmit", {})["metadata"]["name"]


def assert_admitted(workflow):
    metadata = workflow["metadata"]
    assert FORGED not in json.dumps(workflow)
    assert "2001-" not in json.dumps(workflow)
    assert "finalizers" not in metadata
    assert workflow["status"]["phase"] == "Succeeded"
    assert (metadata["labels"]["team"], metadata["annotations"]["note"]) == ("a", "b")
    assert metadata["namespace"] == "default"


WAYS_IN = [
    by_run,
    by_submit,
    by_the_api,
    by_submitting_a_cron_workflow,
    by_a_tick,
    by_backfill,
    by_an_event,
    by_resubmit,
    by_resubmit_from_the_archive,
]


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_state_is_dropped_and_the_runner_is_set(server, way_in):
    workflow = server.wait_for_end(way_in(server, unique("w")))
    assert_admitted(workflow)
    assert workflow["metadata"]["annotations"][keys.RUNNER] == "sandbox"


@pytest.mark.parametrize("source", [exported("w"), cron("w")], ids=["workflow", "cron"])
def test_a_test_drops_the_same(source):
    assert_admitted(msgspec.to_builtins(run_workflow(source)._workflow))


def test_a_retry_from_the_archive_keeps_its_state_under_a_new_identity(server):
    name = by_the_api(server, unique("w"))
    uid = server.archive_only(name)
    body = {"restartSuccessful": True, "nodeFieldSelector": "templateName=main"}
    created = server.call("PUT", f"archived-workflows/{uid}/retry", body)["metadata"]
    assert created["uid"] != uid
    assert keys.COMPLETED not in created["labels"]
    assert int(created["annotations"][keys.RUN_NUMBER]) > 1
    assert_admitted(server.wait_for_end(name))


@pytest.mark.parametrize("verb", [["run"], ["submit", "--wait"]], ids=["run", "submit"])
def test_the_instance_id_is_set(cli, verb):
    cli("--instanceid=blue", *verb, cli.write(exported("w")))
    assert cli.get()["metadata"]["labels"][keys.INSTANCE_ID] == "blue"


def test_a_name_that_cannot_be_stored_is_refused_in_the_same_words(server, cli):
    workflow, words = exported("Upper"), "a name must have at most 253 lower-case letters"
    assert words in cli("run", cli.write(workflow), status=2).stderr
    refusal = server.call("POST", "workflows/{ns}", {"workflow": workflow}, status=400)
    assert words in refusal["message"]
