"""The table in failure-modes.md is whole, and names only tests that exist and that CI runs."""

import re

from tests.support.project import PROJECT

PAGE = (PROJECT / "tests/reliability/failure-modes.md").read_text()


def rows_of(text):
    return dict(re.findall(r"^\| (F\d+[a-z]?) \|(.*)$", text, re.MULTILINE))


def test_every_failure_mode_has_a_row_that_names_a_test(shared):
    rows = rows_of(PAGE)
    assert list(rows) == list(rows_of((shared / "failure-modes.md").read_text()))
    assert [name for name, row in rows.items() if "`test_" not in row] == []


def test_every_test_that_the_page_names_exists():
    sources = "\n".join(path.read_text() for path in (PROJECT / "tests").rglob("test_*.py"))
    defined = set(re.findall(r"^(?:async )?def (test_\w+)", sources, re.MULTILINE))
    assert set(re.findall(r"`(test_\w+)`", PAGE)) - defined == set()


def test_ci_runs_every_lab_test_that_the_page_names():
    chosen = set((PROJECT / "tests/lab/tests.txt").read_text().splitlines())
    left_out = [
        name
        for path in (PROJECT / "tests/lab").glob("test_*.py")
        for name in re.findall(r"^(?:async )?def (test_\w+)", path.read_text(), re.MULTILINE)
        if f"`{name}`" in PAGE and not {path.name, f"{path.name}::{name}"} & chosen
    ]
    assert left_out == []
