import os

import pytest

from tiphys.base.virtual_env import find_virtual_env


@pytest.fixture(autouse=True)
def nothing_activated(monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def make(folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").touch()
    (folder / "pyvenv.cfg").touch()
    return folder


def test_the_nearest_one_wins_over_a_higher_and_an_activated_one(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(make(tmp_path / "activated")))
    make(tmp_path / ".venv")
    nearest = make(tmp_path / "project" / "venv")
    assert find_virtual_env(tmp_path / "project" / "flows" / "flow.py") == nearest
    assert find_virtual_env(tmp_path / "project") == nearest


def test_the_activated_one_serves_a_project_without_its_own(tmp_path, monkeypatch):
    (tmp_path / ".venv").mkdir()
    assert find_virtual_env(tmp_path) is None
    monkeypatch.setenv("VIRTUAL_ENV", str(make(tmp_path / "activated")))
    assert find_virtual_env(tmp_path) == tmp_path / "activated"


def test_another_users_is_ignored_where_anybody_can_write(tmp_path, monkeypatch):
    theirs = make(tmp_path / ".venv")
    monkeypatch.setattr(os, "geteuid", lambda: theirs.stat().st_uid + 1)
    assert find_virtual_env(tmp_path) == theirs
    tmp_path.chmod(0o1777)
    assert find_virtual_env(tmp_path) is None
