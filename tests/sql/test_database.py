import asyncio

import pytest
import sqlalchemy as sa

from tests.support.sql.workflows import finished
from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import connect, open_file
from tiphys.sql.migrations import Schema


def adding(table):
    return lambda db: db.execute(sa.text(f"CREATE TABLE {table} (n int)"))


async def test_each_migration_runs_once_and_a_newer_schema_is_refused(place, tmp_path):
    async def use(*tables):
        opened = connect(place.settings, place.secrets) if place else open_file(tmp_path / "db")
        schema = Schema("trial", [adding(table) for table in tables])
        try:
            return await opened.read(schema, lambda db: sa.inspect(db).get_table_names())
        finally:
            await opened.close()

    await asyncio.gather(*(use("a") for _ in range(4)))
    assert sorted(await use("a", "b")) == ["a", "b", "tiphys_schema"]
    with pytest.raises(PortError, match="version 2, from a newer Tiphys"):
        await use("a")


async def test_skip_migration_makes_no_table(site):
    archive = Archive(connect(site.settings | {"skipMigration": True}, site.secrets))
    with pytest.raises(PortError, match="tiphys_archive"):
        await archive.put(finished("a"))
    await archive.close()


async def test_f32_a_new_password_is_read_from_the_secret(site):
    archive = Archive(connect(site.settings, site.secrets))
    await archive.put(finished("a"))
    site.server.set_password(site.name, "rotated")
    with pytest.raises(Unavailable) as caught:
        await archive.get("uid-a")
    assert site.secret["password"] not in str(caught.value)
    site.secret["password"] = "rotated"
    assert (await archive.get("uid-a")).metadata.name == "a"
    await archive.close()


async def test_a_missing_secret_is_not_a_missing_workflow(postgresql):
    async def secrets(selector):
        raise NotFound("secret 'database' not found")

    archive = Archive(connect(postgresql.new_database().settings, secrets))
    with pytest.raises(Unavailable, match="secret 'database' not found"):
        await archive.get("uid")
    await archive.close()


async def test_under_reconnection_config_a_call_waits_for_the_server(postgresql, monkeypatch):
    async def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 5:
            postgresql.start()

    site, pauses = postgresql.new_database(), []
    patience = {"maxRetries": 3, "baseDelaySeconds": 1, "retryMultiple": 2, "maxDelaySeconds": 5}
    database = connect(site.settings | {"reconnectionConfig": patience}, site.secrets)
    await database.read(None, lambda db: None)
    monkeypatch.setattr(asyncio, "sleep", pause)
    postgresql.stop()
    with pytest.raises(Unavailable, match="the database is unavailable"):
        await database.read(None, lambda db: None)
    assert await database.read(None, lambda db: db.scalar(sa.select(1))) == 1
    assert pauses == [2, 4, 5, 2, 4]

    # A transaction that was cut off may have been committed, so it is not repeated.
    cut_off = sa.text("SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(Unavailable):
        await database.read(None, lambda db: db.execute(cut_off))
    assert len(pauses) == 5
    await database.close()


SERVER = {"host": "127.0.0.1", "database": "argo"}
ON = {"enabled": True}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "neither postgresql nor mysql"),
        ({"postgresql": SERVER, "mysql": SERVER}, "choose one"),
        ({"postgresql": {"host": "127.0.0.1"}}, "a host and a database"),
        ({"postgresql": SERVER | {"port": "x"}}, "postgresql.port"),
        ({"postgresql": SERVER | {"tableName": "a;b"}}, "postgresql.tableName"),
        ({"postgresql": SERVER | {"azureToken": ON}}, "needs postgresql.userNameSecret"),
        ({"postgresql": SERVER | {"awsRDSToken": ON}}, "SSL must be enabled"),
        ({"postgresql": SERVER | {"azureToken": ON, "awsRDSToken": ON}}, "only one of"),
        ({"mysql": SERVER, "reconnectionConfig": {"maxRetries": -1}}, "reconnectionConfig.maxR"),
        ({"mysql": SERVER | {"options": {"tls": "mine"}}}, "mysql.options.tls"),
        ({"mysql": SERVER | {"options": {"serverPubKey": "k"}}}, "mysql.options.serverPubKey"),
        ({"mysql": SERVER, "connectionPool": {"connMaxLifetime": "soon"}}, "connMaxLifetime"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, words):
    with pytest.raises(PortError, match=words):
        connect(settings, None)
