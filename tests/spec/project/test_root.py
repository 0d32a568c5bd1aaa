import pytest

from tiphys.local.project.loading import load_project
from tiphys.spec.hera.target import import_of
from tiphys.spec.project.root import repository_of, working_tree_of
from tiphys.spec.project.types import Overrides


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "repo/service/flows").mkdir(parents=True)
    (tmp_path / "repo/service/flows/flow.py").touch()
    return tmp_path


@pytest.mark.parametrize("mark", [".git", "pyproject.toml", "requirements.txt", ".venv"])
def test_a_stray_mark_makes_no_project_of_the_home(home, mark):
    (home / mark).touch()
    file = home / "repo/service/flows/flow.py"
    assert (repository_of(file), working_tree_of(file)) == (None, None)
    assert str(home) not in import_of(file, b"").first


def test_a_project_file_does(home):
    (home / "tiphys.yaml").touch()
    assert repository_of(home / "repo/flow.py") == home


def test_a_repository_alone_is_not_shown_to_steps(home):
    (home / "repo/.git").mkdir()
    assert load_project(None, [str(home / "repo/service/flows/flow.py")], Overrides()) is None


def test_a_python_file_imports_from_its_repository_and_from_what_its_steps_see(home):
    (home / "repo/.git").mkdir()
    (home / "repo/service/requirements.txt").touch()
    file = home / "repo/service/flows/flow.py"
    how, project = import_of(file, b""), load_project(None, [str(file)], Overrides())
    assert project.root == str(home / "repo/service")
    assert str(home / "repo") in how.first
    assert project.root in how.last
