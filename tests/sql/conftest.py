import pytest

from tests.sql.servers import Mysql, Postgres
from tiphys.sql.database import connect, open_file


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


@pytest.fixture(params=["postgresql", "mysql"])
def site(request):
    return request.getfixturevalue(request.param).new_database()


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def place(request):
    """A server's empty database, or None for SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue(request.param).new_database()


@pytest.fixture
async def database(place, tmp_path):
    opened = connect(place.settings, place.secrets) if place else open_file(tmp_path / "test.db")
    yield opened
    await opened.close()
