"""The hook that builds the UI into a wheel."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

import hatch_build


@pytest.fixture
def project(tmp_path):
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(hatch_build.PROJECT / name, tmp_path)
    shutil.copytree(
        hatch_build.SOURCE, tmp_path / "ui", ignore=shutil.ignore_patterns("node_modules")
    )
    shutil.copytree(hatch_build.PROJECT / "deploy", tmp_path / "deploy")
    (tmp_path / "src/tiphys").mkdir(parents=True)
    shutil.copy(hatch_build.PROJECT / "src/tiphys/__init__.py", tmp_path / "src/tiphys")
    return tmp_path


def wheel_of(project):
    command = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
    subprocess.run(command, cwd=project, check=True)
    return zipfile.ZipFile(next(project.glob("dist/*.whl")))


@pytest.mark.slow
def test_a_wheel_holds_the_ui_which_is_built_only_once(project, monkeypatch):
    assert b"assets/main-" in wheel_of(project).read("tiphys/server/ui/index.html")
    assert not (project / "ui/node_modules").exists()
    monkeypatch.setenv("PATH", "")
    assert "tiphys/server/ui/index.html" in wheel_of(project).namelist()


@pytest.mark.slow
def test_without_the_packages_all_else_is_still_built(project, monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_cache", str(project / "empty"))
    wheel = wheel_of(project)
    assert "tiphys/__init__.py" in wheel.namelist()
    assert b"npm could not fetch" in wheel.read("tiphys/server/ui/failure.txt")
    monkeypatch.setenv("TIPHYS_UI", "require")
    with pytest.raises(subprocess.CalledProcessError):
        wheel_of(project)


def test_the_lock_file_names_no_registry():
    packages = json.loads((hatch_build.SOURCE / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
