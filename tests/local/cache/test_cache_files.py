import os

import pytest

from tiphys.local.cache.project_files import ProjectFiles
from tiphys.local.cache.store import CacheStore, Result
from tiphys.local.cache.trees import matcher
from tiphys.spec.project.types import Project
from tiphys.spec.types.values import Outputs


def add(store, key, size):
    with store.adding(key, Result("w", "uid", Outputs())) as folder:
        (folder / "0").write_bytes(bytes(size))


def test_the_results_that_went_unused_for_longest_go_first(tmp_path):
    store = CacheStore(tmp_path)
    for age, key in enumerate("abc"):
        add(store, key, 1000)
        os.utime(store.find(key)[1], (age, age))
    assert store.find("a")
    store.trim(2500)
    assert [key for key in "abc" if store.find(key)] == ["a", "c"]


def test_a_result_that_a_power_cut_emptied_is_a_miss(tmp_path):
    add(store := CacheStore(tmp_path), "a", 10)
    (store.find("a")[1] / "0").write_bytes(b"")
    assert store.find("a") is None


@pytest.mark.parametrize(
    ("pattern", "matched", "other"),
    [
        ("*.md", "docs/a.md", "a.mdx"),
        ("build", "src/build/a", "rebuild"),
        ("./src/", "src/a/b.py", "lib/src/a.py"),
        ("src/**/*.py", "src/a.py", "a.py"),
    ],
)
def test_patterns(pattern, matched, other):
    assert matcher([pattern])(matched)
    assert not matcher([pattern])(other)


@pytest.mark.parametrize(
    ("step", "other_file", "counts"),
    [
        ("print('the flow of data')", "", False),
        ("python\n-m\nhera.workflows.runner\n-e\nflow:train", "", True),
        ("python\n-m\nflow", "", True),
        ("from flow import SIZE", "", True),
        ("import helper", "from . import (\n    flow,\n)", True),
        ("import helper", "# the flow\nimport os", False),
    ],
)
def test_a_hera_file_counts_for_the_steps_that_can_import_it(tmp_path, step, other_file, counts):
    (tmp_path / "flow.py").write_text("")
    (tmp_path / "helper.py").write_text(other_file)
    project = Project(root=str(tmp_path), manifests=[str(tmp_path / "flow.py")])
    files = ProjectFiles(project, tmp_path / "home", CacheStore(tmp_path / "home"))
    assert ("flow.py" in files.listing(files.tree(str(tmp_path)), None, step)[1]) == counts
