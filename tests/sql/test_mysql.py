"""What is particular to MySQL and MariaDB."""

import random

import pytest
import sqlalchemy as sa

from tests.support.sql.workflows import finished
from tiphys.base.errors import TooLarge, Unavailable
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import connect

pytestmark = pytest.mark.slow


@pytest.fixture(params=["mysql", "mariadb"])
def site(request):
    return request.getfixturevalue(request.param).new_database()


async def test_mysql_options_choose_tls(site):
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


async def test_no_option_of_the_go_driver_reaches_the_server(site):
    switches = ["rejectReadOnly", "multiStatements", "compress", "clientFoundRows", "allowAllFiles"]
    switches += ["checkConnLiveness", "columnsWithAlias", "allowOldPasswords"]
    options = dict.fromkeys([*switches, "allowFallbackToPlaintext"], "true")
    options |= {"connectionAttributes": "a:b", "timeTruncate": "1s", "tls": "0"}
    site.settings["mysql"]["options"] = options | {"wait_timeout": "77"}
    database = connect(site.settings, site.secrets)
    assert await database.read(None, lambda db: db.scalar(sa.text("SELECT @@wait_timeout"))) == 77
    await database.close()


async def test_a_mysql_connection_that_has_become_read_only_is_replaced(site):
    archive = Archive(connect(site.settings, site.secrets))
    await archive.put(finished("a"))
    demotion = sa.text("SET SESSION TRANSACTION READ ONLY")
    await archive.database.read(None, lambda db: db.execute(demotion))
    with pytest.raises(Unavailable, match="READ ONLY"):
        await archive.put(finished("b"))
    await archive.put(finished("b"))
    await archive.close()


async def test_a_row_beyond_max_allowed_packet_is_too_large_and_no_outage(site):
    def of_size(size):
        workflow = finished("a")
        workflow.status.nodes["a"].message = random.Random(0).randbytes(size).hex()
        return workflow

    archive, run = Archive(connect(site.settings, site.secrets)), site.server.execute
    ((usual,),) = run("SELECT @@max_allowed_packet")
    run(f"SET GLOBAL max_allowed_packet = {1 << 20}")
    try:
        await archive.put(of_size(400_000))
        with pytest.raises(TooLarge, match="max_allowed_packet is 1048576"):
            await archive.put(of_size(8_000_000))
        assert (await archive.get("uid-a")).status == of_size(400_000).status
    finally:
        run(f"SET GLOBAL max_allowed_packet = {usual}")
        await archive.close()


async def test_mariadb_takes_an_ed25519_login_over_verified_tls(mariadb, monkeypatch):
    site = mariadb.new_database()
    password = f"PASSWORD('{site.secret['password']}')"
    mariadb.execute(f"ALTER USER {site.name} IDENTIFIED VIA ed25519 USING {password} REQUIRE SSL")
    monkeypatch.setenv("SSL_CERT_FILE", str(mariadb.certificates.authority))
    site.settings["mysql"]["options"] = {"tls": "true"}
    database = connect(site.settings, site.secrets)
    user = await database.read(None, lambda db: db.scalar(sa.func.current_user()))
    assert user == f"{site.name}@%"
    await database.close()
