"""The released Tiphys, taken from this repository's history, writes what these tests open."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import Shell
from tests.support.release import unpack_release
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


@pytest.fixture(scope="package")
def released_source(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release")) / "src"


@pytest.fixture(params=servers("postgresql", "mysql"))
def site(request):
    return new_site(request, request.param)


@pytest.fixture
def old(tmp_path, released_source):
    with closing(Shell(tmp_path)) as shell:
        shell.environment["PYTHONPATH"] = str(released_source)
        ask = [sys.executable, "-c", "import tiphys; print(tiphys.__file__)"]
        found = subprocess.check_output(ask, env=shell.environment, text=True)
        assert Path(found).is_relative_to(released_source)
        yield shell


@pytest.fixture
def new(tmp_path):
    """Today's Tiphys, in the same folder and home."""
    with closing(Shell(tmp_path)) as shell:
        yield shell
