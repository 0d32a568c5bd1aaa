"""The pytest plugin. Every pytest run loads it, so it imports the engine only when it must."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from tiphys.testing._discovery import is_test_file
from tiphys.testing._observers import OBSERVERS, FinishedRun

if TYPE_CHECKING:
    from tiphys.testing._coverage import Coverage

_RUNS_SHOWN = 3


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tiphys", "workflow tests")
    group.addoption(
        "--tiphys-coverage",
        action="store_true",
        help="Report the steps and branches of workflows that no test reached.",
    )
    group.addoption(
        "--tiphys-fail-under",
        type=float,
        metavar="PERCENT",
        help="Fail if the tests reach less than this share of the steps and branches.",
    )
    group.addoption(
        "--tiphys-cover",
        action="append",
        default=[],
        metavar="PATH",
        help="Report coverage, and count only this file or folder.",
    )
    group.addoption(
        "--tiphys-omit",
        action="append",
        default=[],
        metavar="PATH",
        help="Report coverage, and leave this file or folder out.",
    )


def pytest_configure(config: pytest.Config) -> None:
    recorder = Recorder(config)
    config.pluginmanager.register(recorder, "tiphys-recorder")
    OBSERVERS.append(recorder.note)
    config.add_cleanup(lambda: OBSERVERS.remove(recorder.note))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_test_file(str(file_path)):
        return None
    from tiphys.testing._files.collecting import WorkflowTests

    return WorkflowTests.from_parent(parent, path=file_path)


class Recorder:
    """Shows a failed test's workflows, and gathers coverage."""

    def __init__(self, config: pytest.Config) -> None:
        self._least: float | None = config.getoption("tiphys_fail_under")
        self._recent: list[FinishedRun] = []
        self._report: list[str] = []
        self._coverage: Coverage | None = None
        covered, omitted = config.getoption("tiphys_cover"), config.getoption("tiphys_omit")
        if absent := [path for path in (*covered, *omitted) if not Path(path).exists()]:
            raise pytest.UsageError(f"{absent[0]}, a path for workflow coverage, does not exist")
        if config.getoption("tiphys_coverage") or covered or omitted or self._least is not None:
            from tiphys.testing import _coverage

            self._coverage = _coverage.Coverage(covered, omitted)

    def note(self, run: FinishedRun) -> None:
        self._recent = [*self._recent, run][-_RUNS_SHOWN:]
        if self._coverage is not None:
            self._coverage.add(run)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            report.sections += [("Captured workflow", str(each.result)) for each in self._recent]
        if report.failed or report.when == "teardown":
            self._recent = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """A worker of pytest-xdist has ended."""
        if self._coverage is not None:
            from tiphys.testing._coverage import Row

            rows = getattr(node, "workeroutput", {}).get("tiphys", ())
            self._coverage.merge(Row(*row) for row in rows)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._coverage is None:
            return
        from tiphys.testing._coverage import describe, shortfall

        rows = self._coverage.rows()
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output["tiphys"] = [tuple(row) for row in rows]
            return
        self._report = describe(rows)
        if complaint := shortfall(rows, self._least or 0):
            self._report.append(complaint)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._report:
            terminalreporter.section("workflow coverage")
            terminalreporter.write_line("\n".join(self._report))
