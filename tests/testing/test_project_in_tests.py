"""`test`, `lint` and `graph` use the project file."""

import json
from pathlib import Path

import pytest

from tests.support.cli import manifest, shell
from tiphys.cli.main import main
from tiphys.testing import Real, ScenarioError, run_workflow

PROJECT = """\
version: 1
files: [lib.json]
images: {app: {command: [sh, greet.sh]}}
secrets: {s: {k: {env: WORD}}}
stubs: {greet: {result: stubbed}}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TIPHYS_RUNNER", "host")
    monkeypatch.setenv("WORD", "hello")
    secret = {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    greet = {"name": "greet", "container": {"image": "app", "env": [secret]}}
    inner = {"name": "outer", "steps": [[{"name": "greet", "template": "greet"}]]}
    call = {"name": "call", "templateRef": {"name": "lib", "template": "outer"}}
    library = [manifest(inner, greet, name="lib", kind="WorkflowTemplate")]
    library += [manifest(shell("spare", ""), name="spare", kind="WorkflowTemplate")]
    Path("lib.json").write_text(json.dumps(library))
    Path("flow.json").write_text(json.dumps(manifest({"name": "main", "steps": [[call]]})))
    Path("greet.sh").write_text("echo $S")
    Path("tiphys.yaml").write_text(PROJECT)


def tiphys(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main(list(words))
    return ended.value.code, "".join(capsys.readouterr())


def test_the_library_needs_no_consent_and_only_what_is_used_counts(capsys):
    assert tiphys(capsys, "lint", "--offline", "flow.json")[0] == 0
    assert "greet" in tiphys(capsys, "graph", "--offline", "flow.json")[1]
    test = "{apiVersion: tiphys.io/v1, kind: WorkflowTest, files: [flow.json], tests: [{name: t}]}"
    Path("a.test.yaml").write_text(test)
    status, output = tiphys(capsys, "test")
    assert (status, "Reached 2 of 2 steps" in output) == (0, True), output


def test_lint_checks_the_project_file(capsys):
    assert tiphys(capsys, "lint", "tiphys.yaml") == (0, "Checked 1 object: no errors.\n")
    Path("tiphys.yaml").write_text("version: 1\nstub: {}")
    status, output = tiphys(capsys, "lint", "tiphys.yaml")
    assert (status, "Did you mean 'stubs'?" in output) == (2, True), output


def test_a_real_step_has_the_stand_ins_once_they_are_allowed(capsys):
    with pytest.raises(ScenarioError, match="tiphys allow"):
        run_workflow("flow.json", steps={"greet": Real()})
    assert tiphys(capsys, "allow")[0] == 0
    assert run_workflow("flow.json", steps={"greet": Real()}).step("greet").result == "hello"


def test_a_python_file_of_the_library_runs_only_with_consent(capsys):
    Path("tiphys.yaml").write_text("version: 1\nfiles: [lib.json, more.py]")
    Path("more.py").write_text("open('ran', 'w')")
    status, output = tiphys(capsys, "lint", "flow.json")
    assert (status, "left out more.py" in output, Path("ran").exists()) == (0, True, False)
    tiphys(capsys, "allow")
    tiphys(capsys, "lint", "flow.json")
    assert Path("ran").exists()
