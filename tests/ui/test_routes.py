"""The server's side of the UI."""

import gzip
import io
import re
import tarfile
import time

import msgspec
import pytest

from benchmarks.shapes import fan_out, run_to_end, workflow_of
from tests.support.browser import build_ui
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for
from tiphys.base.errors import NotFound
from tiphys.server.routes.table import ROUTES
from tiphys.server.ui_api import files as ui_files
from tiphys.server.ui_api import previews
from tiphys.server.ui_api import workflow as ui_workflow
from tiphys.server.ui_api.deltas import Deltas
from tiphys.server.ui_api.previews import preview_of_file
from tiphys.spec.times import to_timestamp


def test_only_changed_nodes_are_sent():
    workflow, deltas = workflow_of(fan_out(50)), Deltas()
    run_to_end(workflow)
    snapshot = deltas.message_for(workflow)
    assert snapshot["snapshot"]
    assert snapshot["head"].spec.templates == []
    items = [row for row in snapshot["nodes"] if row.loop == "each"]
    assert len(items) == 50
    assert deltas.message_for(workflow) == {}

    workflow.status.nodes[items[0].id].phase = "Failed"
    del workflow.status.nodes[items[1].id]
    assert deltas.message_for(workflow) == {
        "nodes": [items[0]._replace(phase="Failed")],
        "removed": [items[1].number],
    }
    workflow.metadata.uid = "another"
    assert deltas.message_for(workflow)["snapshot"]


def packed(**files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_previews():
    content = packed(a=b'{"n":12345678901234567890123}', b=b"\x89PNG\0", c=b"\0\1", d=b"")
    preview = lambda file: preview_of_file("x.tgz", [content[:9], content[9:]], file)  # noqa: E731
    assert (preview("").files, preview("").total) == (["a", "b", "c", "d"], 4)
    assert preview("").text == '{\n  "n": 12345678901234567890123\n}'
    assert preview("b").image.startswith("data:image/png;base64,")
    assert not preview("c").text
    assert preview("d").text == ""
    assert preview_of_file("x.txt", [b"{not JSON"]).text == "{not JSON"
    assert preview_of_file("x.gz", [gzip.compress(b"plain")]).text == "plain"


def test_a_preview_of_a_huge_file_is_cut():
    preview = preview_of_file("x.tgz", [packed(big="é".encode() * 10**7, last=b"")])
    assert (preview.is_cut, preview.files, preview.total) == (True, ["big", "last"], 2)
    assert preview.text == "é" * 2**17


@pytest.mark.parametrize(
    ("limit", "value", "listed"), [("_MOST_FILES", 2, 2), ("_TAR_BYTES", 50_000, 2), ("", 0, 3)]
)
def test_a_preview_that_stops_early_claims_no_total(monkeypatch, limit, value, listed):
    content = gzip.decompress(packed(**dict.fromkeys("abcd", b"x" * 40000)))
    if limit:
        monkeypatch.setattr(previews, limit, value)
    preview = preview_of_file("x.tar", [content if limit else content[:100_000]])
    assert (len(preview.files), preview.total) == (listed, None)
    with pytest.raises(NotFound, match="in the part that a preview reads"):
        preview_of_file("x.tar", [content if limit else content[:100_000]], "d")


def test_json_too_deep_to_indent_is_shown_as_it_is():
    text = "[" * 200 + ",".join("1" * 5000) + "]" * 200
    assert preview_of_file("x.json", [text.encode()]).text == text


def test_a_snapshot_takes_about_a_hundred_bytes_a_node():
    workflow = workflow_of(fan_out(500))
    run_to_end(workflow)
    assert len(msgspec.json.encode(Deltas().message_for(workflow)["nodes"])) < 500 * 120


@pytest.mark.slow
def test_a_total_counts_a_retried_workflow_once_and_a_span_of_time_is_the_servers(server):
    team = unique("team")
    spec = paused()
    retried, gone = (server.wait_for_gate(server.create(spec, labels={"team": team})) for _ in "ab")
    for name in (retried, gone):
        server.call("PUT", f"workflows/{{ns}}/{name}/stop", {})
    server.archive_only(gone)
    wait_for(lambda: "Archived" in server.get(retried)["metadata"]["labels"].values())
    server.call("PUT", f"workflows/{{ns}}/{retried}/retry", {})

    def listed(**query):
        query |= {"listOptions__labelSelector": f"team={team}"}
        names = server.names(**query)
        assert server.call("GET", "/tiphys/v1/total/{ns}", **query) == len(names)
        return names

    assert listed(archived="true", createdWithin=86400) == [retried, gone]
    assert (listed(archived="false"), listed(archivedOnly="true")) == ([retried], [gone])
    wait_for(lambda: not server.names(createdWithin=1, listOptions__labelSelector=f"team={team}"))
    server.call("DELETE", f"workflows/{{ns}}/{retried}")


@pytest.mark.parametrize(
    "route",
    [route for route in ROUTES if route.path.startswith(ui_workflow.OWN)],
    ids=lambda route: f"{route.method} {route.path}",
)
def test_every_route_with_data_needs_a_login(server, route):
    path = re.sub(r"\{\w+\}", "default", route.path)
    assert server.request(route.method, path, token="").status_code == 401


def test_the_page_and_its_files(server):
    build_ui()
    for path in ("/", "/workflows/argo/any", "/cluster-workflow-templates"):
        page = server.request("GET", path, token="")
        assert '<base href="/argo/"' in page.text
        assert "unsafe" not in page.headers["Content-Security-Policy"]
    for name in re.findall(r'"(assets/[^"]+)"', page.text):
        file = server.request("GET", f"/{name}", token="")
        assert "immutable" in file.headers["Cache-Control"]
    for path in ("/assets/..%2Findex.html", "/assets/absent.js", "/api/v1/absent"):
        assert server.request("GET", path).json()["code"] == 5


async def test_the_page_says_why_the_ui_was_not_built(tmp_path, monkeypatch):
    monkeypatch.setattr(ui_files, "BUILT", tmp_path)
    (tmp_path / "failure.txt").write_text("npm <failed>")
    response = await ui_files.page(None)
    assert response.status == 503
    assert "npm &lt;failed&gt;" in response.text


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 0, "there is no workflow"),
        ("a: b\n c: [", 2, "YAML"),
        ("apiVersion: v1\nkind: Secret\nmetadata: {name: a}", 2, "cannot be created"),
    ],
)
def test_lint_places_what_cannot_be_saved(server, text, line, words):
    verdict = server.call("POST", "/tiphys/v1/lint", {"text": text})
    assert verdict["resources"] == []
    assert [(p["line"], words in p["message"]) for p in verdict["problems"]] == [(line, True)]


def test_a_mutexs_queue_is_in_order_of_priority(server):
    mutex = unique("mutex")
    wanted = {"mutexes": [{"name": mutex}]}

    def create(priority):
        wait = {"name": "main", "suspend": {}}
        return server.create(spec_of(wait, synchronization=wanted, priority=priority))

    def locks():
        found = server.call("GET", "/tiphys/v1/locks/{ns}")
        return [lock for lock in found if lock["name"].endswith(mutex)]

    first = create(0)
    wait_for(locks)
    low, high = create(1), create(9)
    wait_for(lambda: len(locks()[0]["queue"]) == 2)
    (lock,) = locks()
    assert (lock["isMutex"], lock["limit"]) == (True, 1)
    assert [party["workflow"] for party in lock["holders"] + lock["queue"]] == [first, high, low]
    for name in (low, high, first):
        server.call("DELETE", f"workflows/{{ns}}/{name}")


@pytest.mark.slow
def test_a_holder_has_the_time_at_which_it_got_the_lock(server):
    mutex = unique("mutex")
    spec = paused() | {"synchronization": {"mutexes": [{"name": mutex}]}}
    first = server.wait_for_gate(server.create(spec))
    second = server.create(spec)
    created = server.get(second)["metadata"]["creationTimestamp"]
    wait_for(lambda: to_timestamp(time.time()) > created)
    server.call("DELETE", f"workflows/{{ns}}/{first}")
    server.wait_for_gate(second)
    locks = server.call("GET", "/tiphys/v1/locks/{ns}")
    [[holder]] = [lock["holders"] for lock in locks if lock["name"].endswith(mutex)]
    assert holder["workflow"] == second
    assert holder["grantedAt"] > created
    server.call("DELETE", f"workflows/{{ns}}/{second}")


def test_a_lock_shows_its_holder_in_another_namespace_and_its_queue_in_order(server):
    mutex = {"mutexes": [{"name": unique("shared"), "namespace": "default"}]}
    wait = {"name": "wait", "suspend": {}, "synchronization": mutex}
    holder = manifest("Workflow", unique("holder"), spec_of(wait))
    server.call("POST", "workflows/other", {"workflow": holder})
    wait_for(lambda: server.call("GET", "/tiphys/v1/locks/other"))
    step = {"name": "q", "template": "wait", "withSequence": {"count": "12"}}
    name = server.create(spec_of({"name": "main", "steps": [[step]]}, wait))

    def queued():
        found = server.call("GET", "/tiphys/v1/locks/{ns}")
        return [lock for lock in found if len(lock["queue"]) == 12]

    [lock] = wait_for(queued)
    assert [party["workflow"] for party in lock["holders"]] == [holder["metadata"]["name"]]
    assert [party["step"] for party in lock["queue"]] == [f"q({n}:{n})" for n in range(12)]
    server.call("DELETE", f"workflows/{{ns}}/{name}")
    server.call("DELETE", f"workflows/other/{holder['metadata']['name']}")


def test_an_archived_log_is_found_although_its_name_is_in_use_again(server):
    name = unique("again")

    def log(**query):
        path = f"/tiphys/v1/workflows/{{ns}}/{name}/log"
        return server.request("GET", path, params={"pod": name, "download": "true", **query}).text

    server.create(spec_of(shell("main", "echo old"), archiveLogs=True), name)
    uid = server.archive_only(name)
    server.create(spec_of(shell("main", "echo new")), name)
    server.wait_for_end(name)
    assert (log(), log(uid=uid)) == ("new\n", "old\n")
