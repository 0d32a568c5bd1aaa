import gc
import os
import signal
from contextlib import closing

import pytest

from tests.support.cli import Shell
from tests.support.project import PROJECT

os.environ["PATH"] = os.pathsep.join(
    [str(PROJECT / ".venv/bin"), str(PROJECT / ".tools/bin"), os.environ["PATH"]]
)

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Each full search for garbage goes through all that the tests have imported, so make them rare.
gc.set_threshold(50_000, 20, 20)

# A test is slow if it needs a database, S3 or registry server, a browser or the released Tiphys.
SLOW_FIXTURES = {"browser", "distribution", "released_source", "seaweed"}
SLOW_FIXTURES |= {"mariadb", "mysql", "postgresql", "postgresql_tls"}


@pytest.fixture(scope="session")
def shared():
    """The folder of cases that real Argo ran, which is kept beside the project."""
    folder = PROJECT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture
def cli(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        yield shell


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("TIPHYS_CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr[2]}"
    return report
