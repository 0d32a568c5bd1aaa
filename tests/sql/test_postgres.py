"""What is particular to PostgreSQL: TLS, and PgBouncer before it."""

import asyncio
from contextlib import suppress

import pytest
import sqlalchemy as sa

from tests.support.servers import make_certificates
from tests.support.sql.fixtures import new_site
from tiphys.base.errors import Unavailable
from tiphys.sql import engines
from tiphys.sql.database import connect


async def is_encrypted(site):
    database = connect(site.settings, site.secrets)
    query = sa.text("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    try:
        return await database.read(None, lambda db: db.scalar(query))
    finally:
        await database.close()


@pytest.fixture
def site(postgresql_tls, tmp_path, monkeypatch):
    """Its server takes no login without TLS, and the system trusts that server's authority."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(postgresql_tls.certificates.authority))
    return postgresql_tls.new_database()


@pytest.mark.parametrize("mode", ["verify-ca", "verify-full"])
@pytest.mark.parametrize("variable", ["PGSSLROOTCERT", "SSL_CERT_FILE"])
async def test_the_systems_authorities_are_trusted(site, tmp_path, monkeypatch, mode, variable):
    site.settings["postgresql"]["sslMode"] = mode
    assert await is_encrypted(site)
    monkeypatch.setenv(variable, str(make_certificates(tmp_path).authority))
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await is_encrypted(site)


@pytest.mark.parametrize("mode", ["", "require"])
async def test_tls_without_verifying_takes_any_authority(site, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("SSL_CERT_FILE", str(make_certificates(tmp_path).authority))
    site.settings["postgresql"] |= {"host": "localhost", "sslMode": mode}
    assert await is_encrypted(site)


async def test_require_verifies_once_the_user_names_authorities(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PGSSLROOTCERT", str(make_certificates(tmp_path).authority))
    site.settings["postgresql"]["sslMode"] = "require"
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await is_encrypted(site)


async def test_only_verify_full_checks_the_name(site):
    site.settings["postgresql"] |= {"host": "localhost", "sslMode": "verify-ca"}
    assert await is_encrypted(site)
    site.settings["postgresql"]["sslMode"] = "verify-full"
    with pytest.raises(Unavailable, match='does not match host name "localhost"'):
        await is_encrypted(site)


async def test_a_server_that_demands_tls_says_so(site):
    site.settings["postgresql"]["ssl"] = False
    with pytest.raises(Unavailable, match="no encryption"):
        await is_encrypted(site)


@pytest.fixture
async def pooled(request, pgbouncer_transaction):
    site = new_site(request, "pgbouncer_transaction")
    database = connect(site.settings, site.secrets)
    yield site, database
    await database.close()


async def test_a_transaction_leaves_nothing_in_its_session(pooled):
    _, database = pooled
    leftovers = sa.text(
        "SELECT name FROM pg_prepared_statements"
        " UNION SELECT name FROM pg_settings WHERE source = 'session'"
        " UNION SELECT pg_listening_channels()"
        " UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"
    )
    for _ in range(10):  # psycopg would prepare a statement on its sixth use.
        await database.run(None, lambda db: db.scalar(sa.select(1)), writes=True, exclusive="x")
    names = await database.read(None, lambda db: set(db.scalars(leftovers)))
    # PgBouncer sets the first two for each client, and the last ends with this transaction.
    assert names <= {"application_name", "client_encoding", "transaction_isolation"}


@pytest.mark.manual
async def test_a_new_password_reaches_a_pooler_that_keeps_its_clients(pooled, monkeypatch):
    site, database = pooled
    await database.read(None, lambda db: db.scalar(sa.select(1)))
    site.server.behind.set_password(site.name, "rotated")
    site.secret["password"], answer = "rotated", None
    # PgBouncer holds the first query while it tries the old password.
    monkeypatch.setattr(engines, "SILENCE_SECONDS", 2)
    async with asyncio.timeout(30):
        while answer is None:
            await asyncio.sleep(0.1)
            with suppress(Unavailable):
                answer = await database.read(None, lambda db: db.scalar(sa.select(1)))
    assert answer == 1
