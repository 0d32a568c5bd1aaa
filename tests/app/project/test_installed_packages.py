"""Whatever goes through a project's folders agrees on which of them hold installed packages."""

import os

import pytest

from tiphys.app.project.first_file import hera_files_below
from tiphys.artifacts.drivers.stand_in import StandInDriver
from tiphys.local.cache.trees import left_out_of, scan
from tiphys.spec.yaml.reading import files_at
from tiphys.testing._discovery import files_below


def cached(top):
    return scan(top, left_out_of([], []))


def copied(top):
    StandInDriver(top).load("", copy := top.with_name("copy"))
    return copy.rglob("*")


@pytest.mark.parametrize("search", [hera_files_below, files_at, files_below, cached, copied])
def test_only_the_projects_own_files_are_found(tmp_path, search):
    top = tmp_path / "project"
    folders = ("own", "venv", "web/node_modules", "py311", "conda")  # This venv is only so named.
    for folder in folders:
        (top / folder).mkdir(parents=True)
        (top / folder / "flow.py").write_text("import hera")
        (top / folder / "flow.test.yaml").write_text("kind: WorkflowTest")
    (top / "py311/pyvenv.cfg").touch()
    (top / "conda/conda-meta").mkdir()
    found = [str(each) for each in search(top if search is copied else str(top))]
    places = {os.path.dirname(each) for each in found if os.path.basename(each).startswith("flow.")}
    assert set(map(os.path.basename, places)) == {"own", "venv"}
