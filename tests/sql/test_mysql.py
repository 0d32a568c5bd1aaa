"""What is particular to MySQL and MariaDB."""

import pytest
import sqlalchemy as sa

from tests.support.sql.workflows import finished
from tiphys.base.errors import Unavailable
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
