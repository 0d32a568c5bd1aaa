import json
import os
import subprocess

import pytest

from tiphys.base.errors import NotFound, PortError
from tiphys.ports.archive import ArchiveQuery
from tiphys.spec.types.base import ObjectMeta
from tiphys.sql.archive.archive import Archive
from tiphys.sql.argo_tables import import_archive
from tiphys.sql.database import connect
from tiphys.sql.offload import Offload

NODES = {"w": {"id": "w", "phase": "Succeeded", "finishedAt": None, "inputs": {}, "new": 1}}


def as_go_writes(number, **spec):
    message = "ARGO_POSTGRES_NULL_REPLACEMENT🙂"
    return {
        "metadata": {"name": f"w{number}", "namespace": "ns", "labels": {"team": "red"}},
        "spec": {"templates": [{"name": "main", "container": {"name": ""}}], **spec},
        "status": {"startedAt": "2024-01-01T00:00:00Z", "nodes": NODES, "message": message},
    }


def fill_argo_archive(site, bodies):
    """The columns that we read, with the types that Argo 4.1's migrations leave."""
    kind = "jsonb" if site.server.kind == "postgresql" else "json"
    site.execute(
        "CREATE TABLE argo_archived_workflows (clustername varchar(64), uid varchar(128),"
        f" instanceid varchar(64), workflow {kind}, PRIMARY KEY (clustername, uid))"
    )
    site.execute(
        "INSERT INTO argo_archived_workflows VALUES ('default', :uid, '', :body)",
        [{"uid": f"uid-{n}", "body": json.dumps(body)} for n, body in enumerate(bodies)],
    )


async def run_import(database, archive, **options):
    return [progress async for progress in import_archive(database, archive, **options)][-1]


async def test_an_import_copies_what_it_can_and_may_be_repeated(site):
    database = connect(site.settings, site.secrets)
    archive = Archive(database, "tiphys")
    with pytest.raises(NotFound, match="no table argo_archived_workflows"):
        await run_import(database, archive)
    bodies = [as_go_writes(number) for number in range(120)]
    bodies[7] = as_go_writes(7, entrypoint=["a list"])
    bodies[8]["status"]["startedAt"] = "yesterday"
    bodies[9] = as_go_writes(9, synchronization={"mutex": {"name": "from-3.5"}})
    fill_argo_archive(site, bodies)

    progress = await run_import(database, archive)
    assert (progress.imported, sorted(progress.failures)) == (118, ["uid-7", "uid-8"])
    assert await archive.count(ArchiveQuery(selector="team=red")) == 118
    workflow = await archive.get("uid-9")
    assert workflow.status.message == "\0🙂"
    assert workflow.status.nodes["w"].phase == "Succeeded"
    assert workflow.spec.synchronization.mutexes[0].name == "from-3.5"

    progress = await run_import(database, archive)
    assert (progress.imported, progress.present) == (0, 118)
    with pytest.raises(NotFound, match="It did for: cluster 'default', instance ID ''"):
        await run_import(database, archive, instance_id="wrong")
    await database.close()


async def test_nodes_that_argo_offloaded_are_read_and_carried_on(site):
    database = connect(site.settings, site.secrets)
    offload = Offload(database)
    with pytest.raises(PortError, match="not in 'argo_workflows'"):
        await offload.load("uid", "fnv:1")
    site.execute(
        "CREATE TABLE argo_workflows (clustername varchar(64), uid varchar(128),"
        " version varchar(64), nodes json)"
    )
    row = "INSERT INTO argo_workflows VALUES ('default', 'uid', 'fnv:1', :nodes)"
    site.execute(row, {"nodes": json.dumps(NODES)})
    nodes = await offload.load("uid", "fnv:1")
    assert nodes["w"].phase == "Succeeded"
    version = await offload.save(ObjectMeta(uid="uid"), nodes, base="fnv:1", changed=[])
    assert await offload.load("uid", version) == nodes
    await database.close()


def test_the_import_command_fills_a_home(site, tmp_path):
    fill_argo_archive(site, [as_go_writes(1)])
    url = f"{site.server.kind}://{site.name}@127.0.0.1:{site.server.port}/{site.name}"
    environment = os.environ | {"TIPHYS_DATABASE_PASSWORD": site.secret["password"]}
    command = ["tiphys", "archive", "import", url, "--home", tmp_path]
    printed = subprocess.check_output(command, env=environment, text=True)
    assert printed == "1 imported, 0 already here, 0 failed\n"
