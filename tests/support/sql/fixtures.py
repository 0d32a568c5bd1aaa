"""Database servers that live as long as the folder of tests that imports these."""

import pytest

from tests.support.sql.servers import Mysql, Postgres

SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("postgresql", "mysql")]


def serve(kind):
    program = kind.find()
    if not program:
        pytest.skip(f"needs {kind.kind}: run .ci/setup/50-databases.sh")
    server = kind(program)
    yield server
    server.close()


@pytest.fixture(scope="package")
def postgresql():
    yield from serve(Postgres)


@pytest.fixture(scope="package")
def mysql():
    yield from serve(Mysql)


@pytest.fixture(params=SERVERS)
def site(request):
    return request.getfixturevalue(request.param).new_database()
