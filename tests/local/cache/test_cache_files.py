import os

import pytest

from tiphys.local.cache.project_files import ProjectFiles
from tiphys.local.cache.store import CacheStore, Result
from tiphys.local.cache.trees import left_out_of, matcher, read_tree
from tiphys.spec.project.types import Project
from tiphys.spec.types.values import Outputs


def add(store, key, size, limit=2500):
    with store.adding(key, Result("w", "uid", Outputs()), limit) as folder:
        (folder / "0").write_bytes(bytes(size))


def test_the_results_that_went_unused_for_longest_go_first(tmp_path):
    store = CacheStore(tmp_path)
    for age, key in enumerate("abc"):
        add(store, key, 1000)
        os.utime(store.find(key)[1], (age, age))
    assert store.find("a")
    store.trim(2500)
    assert [key for key in "abc" if store.find(key)] == ["a", "c"]


def test_a_result_larger_than_the_cache_is_not_kept(tmp_path):
    with pytest.raises(OSError, match="larger than cacheSize"):
        add(store := CacheStore(tmp_path), "a", 2501)
    assert store.usage() == (0, 0)


def test_a_link_that_leads_to_another_folder_of_the_tree_is_a_change(tmp_path):
    def digests_with_link_to(name):
        (tmp_path / "latest").unlink(missing_ok=True)
        (tmp_path / "latest").symlink_to(name)
        return read_tree(str(tmp_path), left_out=left_out_of([], [])).digests

    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    assert digests_with_link_to("a") != digests_with_link_to("b")


def test_only_an_empty_file_is_taken_for_vims_probe(tmp_path):
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/4913").write_text("a sample")
    (tmp_path / "4913").touch()
    found = read_tree(str(tmp_path), left_out=left_out_of([], [])).digests
    assert [path for path in found if "4913" in path] == ["samples/4913"]


@pytest.mark.parametrize("is_worktree", [False, True])
def test_a_commit_counts_for_a_project_that_lies_below_its_repository(tmp_path, is_worktree):
    (root := tmp_path / "clone/service").mkdir(parents=True)
    git = tmp_path / ("main/.git" if is_worktree else "clone/.git")
    (git / "refs").mkdir(parents=True)
    if is_worktree:
        (git / "worktrees/clone").mkdir(parents=True)
        (git / "worktrees/clone/commondir").write_text("../..\n")
        (tmp_path / "clone/.git").write_text(f"gitdir: {git}/worktrees/clone\n")

    def digest_at(commit):
        (git / "refs/main").write_text(commit)
        files = ProjectFiles(Project(root=str(root)), tmp_path, CacheStore(tmp_path))
        return files.listing(files.tree(str(root)), None, "git describe")[0]

    assert digest_at("1") != digest_at("2")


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
        ("**/data", "data/a", "metadata/a"),
        ("src/**/test", "src/a/b/test", "src/latest"),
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
