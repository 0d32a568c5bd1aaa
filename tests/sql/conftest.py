import pytest

from tests.support.sql.fixtures import SERVERS, mysql, postgresql, site  # noqa: F401
from tiphys.sql.database import connect, open_file


@pytest.fixture(params=["sqlite", *SERVERS])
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
