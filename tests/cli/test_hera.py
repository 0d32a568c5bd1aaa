"""Each command that takes files takes Hera's."""

import json
import os
import shlex
import sys

import pytest

from tiphys.app.files.documents import Files
from tiphys.app.files.python_choice import implied_source
from tiphys.cli.main import main
from tiphys.spec.types.kinds import Workflow

FLOW = """\
from hera.workflows import Steps, Step, Workflow, WorkflowTemplate, script
from hera.workflows.models import TemplateRef

@script(command=[PYTHON])
def say():
    print("hello")

with WorkflowTemplate(name="lib", entrypoint="say") as lib:
    say()
print("importing")
"""
USER = """
with Workflow(name="NAME", entrypoint="main") as NAME, Steps(name="main"):
    Step(name="greet", template_ref=TemplateRef(name="lib", template="say"))
NAME.create()
"""


def flow(*names):
    users = (USER.replace("NAME", name) for name in names)
    return FLOW.replace("PYTHON", repr(sys.executable)) + "".join(users)


@pytest.fixture
def tiphys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / ".home"))
    for name, users in (("none", ""), ("one", "a"), ("two", "ab")):
        (tmp_path / f"{name}.py").write_text(flow(*users))

    (tmp_path / "empty.py").touch()

    def run(line):
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        return exit_.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("lint two.py", 0, "Checked 3 objects: no errors."),
        ("lint one.py empty.py", 0, "empty.py defines no Hera workflow"),
        ("lint empty.py", 2, "empty.py:__main__"),
        ("lint two.py:lib", 0, "Checked 1 object: no errors."),
        ("lint --templates absent.py one.py", 2, "absent.py"),
        ("graph two.py:b", 0, "greet"),
        ("graph two.py", 2, "Choose one with --name: a, b."),
        ("submit --dry-run two.py", 2, "Name one: two.py:a, two.py:b"),
        ("submit --dry-run two.py:b", 0, "  name: b\n"),
        ("submit --dry-run none.py", 0, "generateName: lib-"),
        ("submit --dry-run two.py:lib", 0, "generateName: lib-"),
        ("submit --dry-run http://127.0.0.1/flow.py", 2, "runs it only from a file"),
        ("convert one.py", 2, "`tiphys submit --dry-run one.py` prints its workflow"),
        ("apply none.py", 0, "WorkflowTemplate 'lib' created"),
        ("template create two.py:lib", 0, "lib"),
    ],
)
def test_commands(tiphys, line, status, words):
    found, output = tiphys(line)
    assert (found, words in output) == (status, True), output


@pytest.mark.slow
def test_a_run_fails_and_is_retried_with_the_edited_file(cli):
    (cli.folder / "flow.py").write_text(flow("a").replace('print("hello")', "exit(1)"))
    failed = json.loads(cli("run", "flow.py", "-o", "json", status=1).stdout)
    assert failed["status"]["phase"] == "Failed"
    (cli.folder / "flow.py").write_text(flow("a"))
    cli("retry", "a", "--file", "flow.py:a", "--wait")
    assert "hello" in cli("logs", "a").stdout


def test_a_template_goes_to_a_cluster_as_a_workflow_that_holds_it(tiphys):
    files = Files(["none.py"], print)
    assert implied_source(files, gives_templates=False) is None
    (workflow,) = files.of_kind(Workflow)
    assert (workflow.metadata.generate_name, workflow.spec.templates[0].name) == ("lib-", "say")


IN_A_NAMESPACE = """\
from hera.workflows import *

with CronWorkflow(name="c", namespace="argo", entrypoint="a", schedules=["0 0 * * *"]) as w:
    secret = SecretEnv(name="S", secret_name="s", secret_key="k")
    Container(name="a", image="x", command=["sh", "-c", "echo got $S"], env=[secret])
"""


@pytest.mark.slow
def test_a_cron_workflow_runs_once_and_has_the_projects_secrets_in_its_namespace(cli):
    (cli.folder / "flow.py").write_text(IN_A_NAMESPACE)
    (cli.folder / "tiphys.yaml").write_text("{version: 1, secrets: {s: {k: {env: K}}}}")
    cli.environment["K"] = "it"
    cli("allow")
    assert "got it" in cli("run", "flow.py", "--log").stdout


RUNNER = """\
from hera.workflows import Workflow, script
from team.words import WORD

@script(constructor="runner")
def say():
    print(WORD)

with Workflow(name="w", entrypoint="say") as w:
    say()
"""


@pytest.mark.slow
def test_a_runner_script_imports_its_package_and_hera_with_nothing_activated(cli):
    package = cli.folder / "flows/team"
    package.mkdir(parents=True)
    for name, text in (("__init__", ""), ("words", "WORD = 'hello'"), ("etl", RUNNER)):
        (package / f"{name}.py").write_text(text)
    cli.environment["PATH"] = os.defpath
    cli.environment.pop("VIRTUAL_ENV", None)
    cli("run", "flows/team/etl.py", "--runner", "sandbox")
    assert "hello" in cli("logs", "w").stdout
    test = {"name": "t", "steps": {"say": "real"}, "expect": {"steps": {"say": {"log": "hello"}}}}
    header = {"apiVersion": "tiphys.io/v1", "kind": "WorkflowTest", "files": ["flows/team/etl.py"]}
    cli("test", cli.write(header | {"tests": [test]}, name="a.test.yaml"))
