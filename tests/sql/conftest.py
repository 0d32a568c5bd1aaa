import pytest

from tests.support.sql.fixtures import (  # noqa: F401
    mariadb,
    mysql,
    new_site,
    pgbouncer_session,
    pgbouncer_transaction,
    postgresql,
    postgresql_tls,
    servers,
)
from tiphys.sql.database import connect, open_file

# What passes under transaction pooling with TLS needs no session, so CI leaves out the two between.
SERVERS = servers("postgresql", "pgbouncer_transaction", "mysql", "mariadb")


@pytest.fixture(params=SERVERS)
def site(request):
    return new_site(request, request.param)


@pytest.fixture(params=["sqlite", *SERVERS])
def place(request):
    """A server's empty database, or None for SQLite."""
    return None if request.param == "sqlite" else new_site(request, request.param)


@pytest.fixture
async def database(place, tmp_path):
    opened = connect(place.settings, place.secrets) if place else open_file(tmp_path / "test.db")
    yield opened
    await opened.close()
