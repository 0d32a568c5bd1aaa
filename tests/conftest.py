import os
from contextlib import closing

import pytest

from tests.support.cli import Shell
from tests.support.project import PROJECT

os.environ["PATH"] = os.pathsep.join(
    [str(PROJECT / ".venv/bin"), str(PROJECT / ".tools/bin"), os.environ["PATH"]]
)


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("TIPHYS_CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr[2]}"
    return report
