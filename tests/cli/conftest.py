from contextlib import closing

import pytest

from tests.support.cli import Shell


@pytest.fixture
def cli(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        yield shell
