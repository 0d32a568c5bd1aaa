"""Database servers that live as long as the folder of tests that imports these."""

import pytest

from tests.support.sql.servers import Mariadb, Mysql, PgBouncer, Postgres, TlsPostgres


def servers(*in_ci):
    """The names of all the servers' fixtures, as parameters. The others are `manual`."""
    names = ["postgresql", "postgresql_tls", "pgbouncer_session", "pgbouncer_transaction"]
    return [
        pytest.param(name, marks=pytest.mark.slow if name in in_ci else pytest.mark.manual)
        for name in (*names, "mysql", "mariadb")
    ]


def serve(kind, *arguments):
    program = kind.find()
    if not program:
        pytest.skip(f"needs {kind.__name__}: run .ci/setup/5*.sh")
    server = kind(program, *arguments)
    yield server
    server.close()


def new_site(request, name):
    """An empty database on the server that has this fixture."""
    server = request.getfixturevalue(name)
    if server.demands_tls:
        authority = str(server.certificates.authority)
        request.getfixturevalue("monkeypatch").setenv("PGSSLROOTCERT", authority)
    return server.new_database()


@pytest.fixture(scope="package")
def postgresql():
    yield from serve(Postgres)


@pytest.fixture(scope="package")
def postgresql_tls():
    yield from serve(TlsPostgres)


@pytest.fixture(scope="package")
def pgbouncer_session(postgresql):
    yield from serve(PgBouncer, postgresql, "session")


@pytest.fixture(scope="package")
def pgbouncer_transaction(postgresql):
    yield from serve(PgBouncer, postgresql, "transaction")


@pytest.fixture(scope="package")
def mysql():
    yield from serve(Mysql)


@pytest.fixture(scope="package")
def mariadb():
    yield from serve(Mariadb)
