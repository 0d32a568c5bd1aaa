"""The routes of a template's history and of reports, on one machine and on a cluster."""

import base64
import gzip
import json

import pytest

from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import ARGO, manifest, shell, spec_of, unique, wait_for

TEMPLATE = "history/WorkflowTemplate/{ns}"


def read(server, path, **query):
    def whole():
        answer = server.call("GET", f"/tiphys/v1/{path}", **query)
        return not answer["unread"] and answer

    return wait_for(whole)


def names(answer):
    return [run["name"] for run in answer["runs"]]


def test_a_template_s_history_has_its_live_and_archived_runs(server):
    main = {"name": "main", "steps": [[{"name": "nap", "template": "nap", "withItems": [1, 2]}]]}
    spec = spec_of(main, {"name": "nap", "suspend": {"duration": "0"}})
    stem = unique("t")
    for name in (f"{stem}a", f"{stem}b"):
        template = manifest("WorkflowTemplate", name, spec)
        server.call("POST", "workflow-templates/{ns}", {"template": template})
    body = {"resourceKind": "WorkflowTemplate", "resourceName": f"{stem}a"}
    body["submitOptions"] = {"name": (submitted := unique("from"))}
    server.call("POST", "workflows/{ns}/submit", body)
    referring, other = (server.create({"workflowTemplateRef": {"name": stem + x}}) for x in "ab")
    uid = server.archive_only(submitted)
    for name in (referring, other):
        server.wait_for_end(name)

    def settled():
        found = read(server, f"{TEMPLATE}/{stem}a")
        states = {run["name"]: (run["isArchived"], run["phase"]) for run in found["runs"]}
        return states == {submitted: (True, "Succeeded"), referring: (False, "Succeeded")} and found

    answer = wait_for(settled)
    (row,) = answer["rows"]
    assert row["step"] == "nap"
    assert [(cell[0], cell[2]) for cell in row["cells"]] == [("Succeeded", 2)] * 2
    node_id = row["cells"][names(answer).index(submitted)][-1]
    assert node_id in server.call("GET", f"archived-workflows/{uid}")["status"]["nodes"]


def test_a_report_on_one_machine_has_what_was_measured(server):
    labels = {"batch": unique("b")}
    name = server.create(spec_of(shell("main", "true")), labels=labels)
    used = server.wait_for_end(name)["status"]["nodes"][name]["usage"]
    expected = [{"cpu": used.get("cpuSeconds", 0), "memory": used.get("peakMemoryBytes")}]
    query = {"listOptions__labelSelector": f"batch={labels['batch']}"}
    wait_for(lambda: read(server, "report/{ns}", **query)["measured"] == expected)


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("history/Secret/{ns}/a", {}),
        ("history/CronWorkflow/{ns}/a,b=c", {}),
        ("report/{ns}", {"runs": "0"}),
        ("report/{ns}", {"runs": "10001"}),
        ("report/{ns}", {"before": "9" * 18}),
        ("report/{ns}", {"listOptions.labelSelector": "a in"}),
    ],
)
def test_bad_input_is_refused(server, path, query):
    server.call("GET", f"/tiphys/v1/{path}", status=400, **query)


def finished(number, phase="Succeeded", label="cluster-workflow-template", steps=1):
    name, start = f"run-{number}", f"2030-01-01T{number // 60:02}:{number % 60:02}:00Z"
    times = {"phase": phase, "startedAt": start, "finishedAt": start.replace("00Z", "07Z")}
    nodes = {name: {"id": name, "name": name, "type": "DAG", **times}}
    for step in range(steps):
        node = {"id": f"{name}-{step}", "name": f"{name}.s{step:03}", "boundaryID": name}
        nodes[node["id"]] = {**node, "type": "Pod", **times}
    labels = {ARGO + label: "it", ARGO + "phase": phase}
    status = {**times, "nodes": nodes, "resourcesDuration": {"cpu": number}}
    return manifest("Workflow", name, spec_of(), labels=labels) | {"status": status}


@pytest.fixture(scope="module")
def on_cluster(tmp_path_factory):
    with FakeCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.readers["bob"] = {"argo"}
        for number in range(60):
            run = finished(number, "Succeeded" if number % 20 else "Failed")
            if number == 40:
                packed = gzip.compress(json.dumps(run["status"].pop("nodes")).encode())
                run["status"]["compressedNodes"] = base64.b64encode(packed).decode()
            cluster.create("workflows", run)
        cluster.create("workflows", finished(60), "secret")
        cluster.create("workflows", finished(61, label="cron-workflow", steps=130))
        cluster.create("workflows", finished(62, label="backfill"))
        with cluster.replica() as server:
            yield cluster, server
        assert server.errors() == []


def test_a_page_of_the_grid_has_the_failures_of_all_runs(on_cluster):
    cluster, server = on_cluster
    path = "history/ClusterWorkflowTemplate/{ns}/it"
    first = read(server, path, step="s000")
    assert names(first) == [f"run-{number}" for number in range(59, -1, -1)]
    assert first["failing"] == [{"step": "s000", "runs": 60, "failures": 3, "retried": 0}]
    assert (len(first["rows"][0]["cells"]), first["rows"][0]["median"]) == (50, 7)
    assert len(first["chosen"]["cells"]) == 60
    older = read(server, path, run=first["runs"][58]["uid"])
    assert [cell[-1] for cell in older["rows"][0]["cells"]] == ["run-1-0", "run-0-0"]
    assert [path for path in cluster.paths if "/workflows/" in path] == []


def test_what_is_left_out_is_said_and_can_be_reached(on_cluster):
    server = on_cluster[1]
    path = "history/CronWorkflow/{ns}/it"
    both = read(server, path, offset=100)
    assert (names(both), both["hasOlder"]) == (["run-62", "run-61"], False)
    assert (both["steps"]["count"], len(both["rows"])) == (130, 30)
    assert [row["step"] for row in read(server, path, search="S129")["rows"]] == ["s129"]
    newest = read(server, path, runs=1)
    assert (names(newest), newest["hasOlder"]) == (["run-62"], True)
    assert names(read(server, path, before=newest["runs"][0]["start"])) == ["run-61"]


def test_a_report_has_the_resources_of_the_runs_that_match(on_cluster):
    failed = read(on_cluster[1], "report/{ns}", listOptions__labelSelector=f"{ARGO}phase=Failed")
    assert names(failed) == ["run-40", "run-20", "run-0"]
    assert failed["requested"] == [{"cpu": 40}, {"cpu": 20}, {"cpu": 0}]


@pytest.mark.parametrize("path", ["history/ClusterWorkflowTemplate/%s/it", "report/%s"])
def test_only_those_who_may_list_a_namespace_see_its_runs(on_cluster, path):
    server = on_cluster[1]
    assert "run-60" in names(read(server, path % ""))
    assert "run-60" not in names(read(server, path % "argo", token="Bearer bob"))
    for namespace in ("", "secret"):
        server.call("GET", f"/tiphys/v1/{path % namespace}", token="Bearer bob", status=403)
