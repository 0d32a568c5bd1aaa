import asyncio

import pytest
import sqlalchemy as sa

from tests.sql.workflows import finished
from tiphys.ports.errors import NotFound, PortError, Unavailable
from tiphys.sql.archive import Archive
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


async def test_mysql_options_choose_tls(mysql):
    site = mysql.new_database()
    site.settings["mysql"]["options"] = {"tls": "skip-verify", "parseTime": "true"}
    database = connect(site.settings, site.secrets)
    cipher = sa.text("SHOW STATUS LIKE 'Ssl_cipher'")
    assert await database.read(None, lambda db: db.execute(cipher).one()[1])
    await database.close()

    site.settings["mysql"]["options"] = {"tls": "true"}
    database = connect(site.settings, site.secrets)
    with pytest.raises(Unavailable, match="certificate"):
        await database.read(None, lambda db: None)
    await database.close()


SERVER = {"host": "127.0.0.1", "database": "argo"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "neither postgresql nor mysql"),
        ({"postgresql": SERVER, "mysql": SERVER}, "choose one"),
        ({"postgresql": {"host": "127.0.0.1"}}, "a host and a database"),
        ({"postgresql": SERVER | {"port": "x"}}, "postgresql.port"),
        ({"postgresql": SERVER | {"tableName": "a;b"}}, "postgresql.tableName"),
        ({"postgresql": SERVER | {"azureToken": {"enabled": True}}}, "azureToken is not supported"),
        ({"mysql": SERVER | {"options": {"tls": "mine"}}}, "mysql.options.tls"),
        ({"mysql": SERVER, "connectionPool": {"connMaxLifetime": "soon"}}, "connMaxLifetime"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, words):
    with pytest.raises(PortError, match=words):
        connect(settings, None)
