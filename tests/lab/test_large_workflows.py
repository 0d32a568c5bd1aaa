"""Workflows that outgrow one object, with the limit lowered so that they do it quickly."""

import json

import pytest

from tests.lab.cluster import config_map, wait_for, workflow
from tests.sql.servers import Postgres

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
    server.remove()


def test_with_a_database_nodes_are_offloaded_and_archived(
    database, namespace, replicas, monkeypatch
):
    login = [f"--from-literal={key}={value}" for key, value in database.secret.items()]
    namespace.kubectl("create", "secret", "generic", "database", *login)
    persistence = database.settings | {"nodeStatusOffLoad": True, "archive": True}
    namespace.apply(
        config_map("workflow-controller-configmap", persistence=json.dumps(persistence))
    )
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
