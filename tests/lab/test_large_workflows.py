"""Workflows that outgrow one object, with the limit lowered so that they do it quickly."""

import json
import time

import pytest

from tests.support.lab.cluster import instant, wait_for, workflow
from tests.support.lab.database import use_database
from tests.support.sql.servers import Postgres

pytestmark = pytest.mark.lab


def wide(name, width):
    task = {"name": "each", "template": "pass", "withSequence": {"count": str(width)}}
    gate = {"name": "gate", "template": "gate", "depends": "each"}
    return workflow(
        name,
        {"name": "main", "dag": {"tasks": [task, gate]}},
        {"name": "pass", "suspend": {"duration": "0"}},
        {"name": "gate", "suspend": {}},
    )


def phases(cli, name):
    nodes = json.loads(cli("get", name, "-o", "json")).get("status", {}).get("nodes") or {}
    return {node["displayName"]: node["phase"] for node in nodes.values()}


def test_without_a_database_nodes_are_compressed_or_the_workflow_says_why_not(namespace, replicas):
    replicas.start(MAX_WORKFLOW_SIZE="30000")
    namespace.apply(wide("fits", 300), wide("huge", 5000))
    wait_for(lambda: phases(namespace.argo, "fits").get("gate") == "Running")
    assert "nodes" not in namespace.status("fits")
    namespace.argo("resume", "fits")
    assert namespace.wait_for_end("fits")["phase"] == "Succeeded"
    status = namespace.wait_for_end("huge")
    assert status["phase"] == "Error"
    assert "nodeStatusOffLoad" in status["message"]


@pytest.fixture
def database():
    if not (program := Postgres.find()):
        pytest.skip("needs PostgreSQL: run .ci/setup/50-databases.sh")
    server = Postgres(program)
    yield server.new_database()
    server.close()


def test_with_a_database_nodes_are_offloaded_and_archived(
    database, namespace, replicas, monkeypatch
):
    use_database(namespace, database)
    first = replicas.start(MAX_WORKFLOW_SIZE="30000")
    namespace.apply(wide("huge", 5000))
    wait_for(lambda: namespace.status("huge").get("offloadNodeStatusVersion"))
    assert first.stop() == 0
    replicas.start(MAX_WORKFLOW_SIZE="30000")

    monkeypatch.setenv("TIPHYS_CONTROLLER_CONFIG", namespace.name)
    wait_for(lambda: phases(namespace.tiphys, "huge").get("gate") == "Running")
    namespace.tiphys("resume", "huge")
    assert namespace.wait_for_end("huge")["phase"] == "Succeeded"
    wait_for(lambda: "huge" in namespace.tiphys("archive", "list"))
    namespace.kubectl("delete", "workflow", "huge")
    assert list(phases(namespace.tiphys, "huge").values()) == ["Succeeded"] * 5003


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "outage", [0, pytest.param(300, marks=pytest.mark.manual)], ids=["brief", "five_minutes"]
)
def test_only_work_that_needs_the_database_waits_for_it_and_its_new_password(
    database, namespace, replicas, monkeypatch, outage
):
    use_database(namespace, database)
    replica = replicas.start(MAX_WORKFLOW_SIZE="30000")
    namespace.apply(wide("huge", 2000))
    wait_for(lambda: namespace.status("huge").get("offloadNodeStatusVersion"))
    database.server.stop()
    namespace.argo("terminate", "huge")
    namespace.apply(instant("small", ttlStrategy={"secondsAfterCompletion": 0}))
    assert namespace.wait_for_end("small")["phase"] == "Succeeded"
    wait_for(lambda: replica.logged("Archiving"))
    time.sleep(outage)
    namespace.apply(instant("later", ttlStrategy={"secondsAfterCompletion": 0}))
    assert namespace.wait_for_end("later")["phase"] == "Succeeded"
    assert namespace.status("huge")["phase"] == "Running"
    assert replica.health() == "ok"

    database.server.start()
    database.server.set_password(database.name, "rotated")
    wait_for(lambda: replica.logged("password authentication failed"))
    database.secret["password"] = "rotated"
    use_database(namespace, database)
    assert namespace.wait_for_end("huge")["message"] == "Stopped with strategy 'Terminate'"
    wait_for(lambda: [each["metadata"]["name"] for each in namespace.all("workflows")] == ["huge"])
    monkeypatch.setenv("TIPHYS_CONTROLLER_CONFIG", namespace.name)
    names = {"huge", "small", "later"}
    wait_for(lambda: names <= set(namespace.tiphys("archive", "list").split()))
    assert replica.process.poll() is None
