"""Argo's archive and ours, in one database."""

import json

import pytest

from tests.support.sql.workflows import finished
from tiphys.ports.archive import ArchiveQuery
from tiphys.spec.types.base import ObjectMeta
from tiphys.sql.archive.archive import Archive
from tiphys.sql.archive.copying import copy_from_argo, copy_to_argo
from tiphys.sql.argo_tables import write_archived
from tiphys.sql.database import connect
from tiphys.sql.offload import Offload


@pytest.fixture
async def archive(site):
    database = connect(site.settings, site.secrets)
    yield Archive(database)
    await database.close()


def create_argos_tables(site, *, creation=", creationtimestamp timestamp NOT NULL"):
    """With the types that Argo 4.1's migrations leave."""
    kind = "jsonb" if site.server.kind == "postgresql" else "json"
    key = "clustername varchar(64) NOT NULL, uid varchar(128) NOT NULL"
    site.execute(
        f"CREATE TABLE argo_archived_workflows ({key}, instanceid varchar(64) NOT NULL,"
        " name varchar(256) NOT NULL, namespace varchar(256) NOT NULL, phase varchar(25) NOT NULL,"
        f" startedat timestamp NOT NULL, finishedat timestamp NOT NULL, workflow {kind} NOT NULL"
        f"{creation}, PRIMARY KEY (clustername, uid))"
    )
    site.execute(
        f"CREATE TABLE argo_archived_workflows_labels ({key}, name varchar(317), value varchar(63),"
        " PRIMARY KEY (clustername, uid, name), FOREIGN KEY (clustername, uid)"
        " REFERENCES argo_archived_workflows (clustername, uid) ON DELETE CASCADE)"
    )


async def archive_as_argo(archive, *workflows, instance_id=""):
    def write(db):
        for each in workflows:
            each.metadata.labels["by"] = "argo"
            write_archived(db, "default", instance_id, each)

    await archive.database.run(None, write, writes=True)


async def in_argos_archive(archive):
    query = (
        "SELECT w.name, finishedat, l.value FROM argo_archived_workflows w JOIN"
        " argo_archived_workflows_labels l ON l.uid = w.uid AND l.name = 'by' ORDER BY w.name"
    )
    rows = await archive.database.read(None, lambda db: db.exec_driver_sql(query).all())
    return [f"{name} {time:%T} {by}" for name, time, by in rows]


async def test_argos_archive_is_copied_once_and_a_deletion_lasts(site, archive):
    assert await copy_from_argo(archive) == 0
    create_argos_tables(site)
    await archive_as_argo(archive, *(finished(f"w{n}", 1000 + n) for n in range(130)))
    await archive_as_argo(archive, finished("foreign"), instance_id="other")
    site.execute(
        """UPDATE argo_archived_workflows SET workflow = '{"spec": 1}' WHERE name = 'w5'"""
    )
    assert await copy_from_argo(archive) == 129
    assert (await archive.get("uid-w7")).status.nodes["w7"].message == "a \0 and a 🙂"
    await archive.delete("uid-w7")
    await archive_as_argo(archive, finished("w8", 5000))  # It was retried.
    assert await copy_from_argo(archive) == 1
    assert await archive.count(ArchiveQuery()) == 128
    assert (await archive.get("uid-w8")).status.started_at == "1970-01-01T01:23:20Z"


@pytest.mark.parametrize("creation", [{}, {"creation": ""}], ids=["argo-4", "argo-3.6"])
async def test_what_tiphys_archived_goes_to_argo_and_the_later_run_wins(site, archive, creation):
    create_argos_tables(site, **creation)
    await archive_as_argo(archive, finished("theirs"), finished("a", 100), finished("b", 300))
    await archive.put_all([finished(name, 200, by="us") for name in ("a", "b", "ours", "expired")])
    await copy_to_argo(archive)
    site.execute("DELETE FROM argo_archived_workflows WHERE name = 'expired'")
    await copy_to_argo(archive)
    assert await in_argos_archive(archive) == [
        "a 00:03:30 us",
        "b 00:05:10 argo",
        "ours 00:03:30 us",
        "theirs 00:16:50 argo",
    ]
    assert (await archive.get("uid-b")).metadata.labels["by"] == "argo"


async def test_nodes_are_offloaded_as_argo_reads_them(site, archive):
    site.execute(
        "CREATE TABLE argo_workflows (clustername varchar(64), uid varchar(128),"
        " version varchar(64), namespace varchar(256) NOT NULL, nodes json NOT NULL,"
        " PRIMARY KEY (clustername, uid, version))"
    )
    offload, meta = Offload(archive.database), ObjectMeta(name="w", namespace="ns", uid="uid")
    nodes = finished("w").status.nodes
    await offload.save(meta, nodes)
    assert await offload.workflows() == [meta]
    version = await offload.save_for_argo(meta, nodes)
    assert await offload.save_for_argo(meta, nodes) == version
    assert await offload.load("uid", version) == nodes
    query = "SELECT nodes FROM argo_workflows"
    stored = await archive.database.read(None, lambda db: db.exec_driver_sql(query).scalar_one())
    assert (json.loads(stored) if isinstance(stored, str) else stored)["w"]["id"] == "w"
