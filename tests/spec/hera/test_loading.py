import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tiphys.spec.hera.source import import_paths_of
from tiphys.spec.problems import InvalidInput
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.reading import Reading, read_paths

HEAD = """\
from hera.workflows import *
from hera.workflows import models as m

def make(name, kind=Workflow, uses="", **more):
    with kind(name=name, entrypoint="main", **more) as made, Steps(name="main"):
        Step(name="a", template_ref=m.TemplateRef(name=uses or "stored", template="main"))
    return made
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def write(path, text, head=HEAD):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(head + text)


def names(*paths):
    return [each.resource.metadata.name for each in read_paths(paths)]


def fault(path):
    with pytest.raises(InvalidInput) as raised:
        read_paths([path])
    return raised.value.render()


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("w = make('a')", "", "a"),
        ("w = make('a'); v = make('b')", "", "a b"),
        ("w = make('a'); v = make('b')", ":v", "b"),
        ("w = make('a'); v = make('b-c')", ":b-c", "b-c"),
        ("flows = [make(n) for n in 'ab']", "", "a b"),
        ("flows = {n: make(n) for n in 'ab'}", ":flows", "a b"),
        ("for n in 'ab': make(n).create()", "", "a b"),
        ("w = make('a').build()", "", "a"),
        ("def build(): return make('a')", ":build", "a"),
        ("def main(): return make('a').create()", ":main", "a"),
        ("def main(): print(make('a').to_yaml())", ":main", "a"),
        ("w = make('a')\nif __name__ == '__main__': 1 / 0", "", "a"),
        ("if __name__ == '__main__': make('a').create(); exit()", ":__main__", "a"),
        ("@script()\ndef a(): 1 / 0\nw = make('a')", ":a", "a"),
        ("import threading as t; w = make('a'); t.Thread(target=t.Event().wait).start()", "", "a"),
        (
            "w = make('a', uses='t'); t = make('t', WorkflowTemplate, 'u')\n"
            "u = make('u', ClusterWorkflowTemplate); spare = make('s', WorkflowTemplate)",
            ":w",
            "a t u",
        ),
    ],
)
def test_which_objects_an_argument_means(text, name, expected):
    write("flow.py", text)
    assert names(f"flow.py{name}") == expected.split()


def test_imported_templates_come_along_and_imported_workflows_do_not():
    write("pyproject.toml", "", head="")
    write("src/team/__init__.py", "from .flows.etl import w", head="")
    write("src/team/flows/__init__.py", "", head="")
    write("src/team/lib.py", "t = make('t', WorkflowTemplate); other = make('o'); other.create()")
    write("src/team/flows/etl.py", "from ..lib import other\nw = make('a', uses='t')")
    write("jobs/near.py", "NAME = 'b'", head="")
    write("jobs/my-job.py", "import near, team.lib\nw = make(near.NAME, uses='t')")
    assert names("src/team/flows/etl.py", "jobs/my-job.py") == ["a", "t", "b"]


def test_a_main_file_runs_as_a_script_only_when_asked():
    write("__main__.py", "w = make('a')\nif __name__ == '__main__': make('b').create()")
    assert (names("__main__.py"), names("__main__.py:__main__")) == (["a"], ["b"])


def test_a_relative_import_needs_no_init_file():
    write("flows/near.py", "NAME = 'b'", head="")
    write("flows/etl.py", "from .near import NAME\nw = make(NAME)")
    assert names("flows/etl.py") == ["b"]


@pytest.mark.parametrize(("text", "folders"), [("", ["flows"]), ("import top", ["flows", "."])])
def test_steps_get_the_working_folder_only_if_the_file_imports_from_it(text, folders):
    write("top.py", "", head="")
    write("flows/etl.py", f"{text}\nw = make('a')")
    paths = import_paths_of(each.source for each in read_paths(["flows/etl.py"]))
    assert [os.path.relpath(each) for each in paths] == folders


def test_an_edit_is_seen_though_it_keeps_the_size_and_the_time():
    write("flow.py", "from near import NAME\nw = make(NAME)")
    for name in "ab":
        write("near.py", f"NAME = '{name}'", head="")
        os.utime("near.py", (1, 1))
        assert names("flow.py") == [name]
    assert not Path("__pycache__").exists()


@pytest.mark.parametrize(
    ("call", "is_cut_short"),
    [
        ("print(w.create().metadata.name, w.get_workflow_link()); w.lint()", False),
        ("t = make('stored', WorkflowTemplate); t.update(); t.create_as_workflow()", False),
        ("WorkflowsService().create_workflow(m.WorkflowCreateRequest(workflow=w.build()))", False),
        ("w.create(wait=True); 1 / 0", True),
        ("w.create(); w.wait(); 1 / 0", True),
        ("w.create(); w.workflows_service.get_workflow('a'); 1 / 0", True),
    ],
)
def test_no_server_is_contacted_and_no_token_is_fetched(call, is_cut_short):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        settings = (
            "from hera.shared import global_config as c\n"
            f"c.host = 'http://127.0.0.1:{server.getsockname()[1]}'\n"
            "c.namespace = 'argo'; c.token = lambda: 1 / 0\n"
            "import socket; socket.setdefaulttimeout(5)\n"
        )
        write("flow.py", f"{settings}w = make('a')\n{call}")
        first, *others = read_paths(["flow.py"])
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [each.resource.metadata.name for each in (first, *others)] in (["a"], ["a", "stored"])
    assert ["was not run" in each.message for each in first.problems] == [True] * is_cut_short


def test_what_the_file_prints_goes_to_standard_error(capsys):
    write("flow.py", "import os; print('one'); os.system('echo two'); w = make('a')")
    assert names("flow.py") == ["a"]
    assert capsys.readouterr() == ("", "one\ntwo\n")


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("", "", "flow.py defines no Hera workflow when it is imported"),
        ("flow = make('a')", ":flwo", "Did you mean flow.py:flow?"),
        ("w = make('a'); n = 1", ":n", "of the type int"),
        ("def f(): pass", ":f", "returns no Hera workflow"),
        ("def (", "", "flow.py:8:1: error: cannot load flow.py: SyntaxError"),
        ("import absent", "", "No module named 'absent'"),
        ("raise SystemExit(3)", "", "SystemExit: 3"),
        ("import os; os._exit(4)", "", "Python ended with the status 4"),
        ("input()", "", "EOFError"),
        ("from hera.events.service import *; EventsService().list_sensors()", "", "Argo's server"),
        ("WorkflowsService().list_workflows()", "", "it calls Argo's server as it is imported"),
    ],
)
def test_a_fault_is_told_in_the_files_terms(text, name, words):
    write("flow.py", text)
    assert words in fault(f"flow.py{name}")


def test_an_exception_shows_only_the_projects_lines():
    write("near.py", "import json\ndef read():\n    return json.loads('')", head="")
    write("flow.py", "import near\nnear.read()", head="")
    first, line, _, callers = fault("flow.py").splitlines()
    assert first.startswith("near.py:3:5: error: cannot load flow.py: JSONDecodeError")
    assert (line, callers) == (
        "    3 |     return json.loads('')",
        "      = Called from flow.py:2.",
    )


def test_a_problem_in_the_workflow_has_its_line_in_the_python_file():
    text = """\
with Workflow(name="a", entrypoint="main") as w:
    Container(name="say", image="busybox")
    with Steps(name="main"):
        Step(name="first", template="say")
        Step(
            name="second",
            template="sya",
        )
"""
    write("flow.py", text)
    (document,) = read_paths(["flow.py"])
    (problem,) = document.place(validate(document.resource, None))
    assert str(problem.position) == "flow.py:14:22"


def test_a_file_with_a_byte_order_mark_and_crlf():
    Path("flow.py").write_bytes(f"\ufeff{HEAD}w = make('a')\n".replace("\n", "\r\n").encode())
    assert names("flow.py") == ["a"]


def test_a_folder_runs_no_python_and_nor_does_a_file_that_is_skipped():
    write("jobs.py/flow.py", "open('ran', 'w')", head="")
    reading = Reading()
    reading.add_path("jobs.py")
    reading.add_path("jobs.py/flow.py", skips_others=True)
    assert (reading.documents, reading.problems, Path("ran").exists()) == ([], [], False)


@pytest.mark.slow
def test_hera_may_be_only_in_the_projects_environment(monkeypatch):
    for place in ("project/.venv", "bare"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", place], check=True)
    monkeypatch.setattr(sys, "executable", os.path.abspath("bare/bin/python"))
    monkeypatch.setenv("PATH", "")
    write("flow.py", "")
    assert "Install Hera in the project's .venv" in fault("flow.py")
    (packages,) = Path("project/.venv").glob("lib/*/site-packages")
    (packages / "hera.pth").write_text(sysconfig.get_path("purelib"))
    write("project/flows/flow.py", "import sys; w = make(sys.prefix.split('/')[-2])")
    assert names("project/flows/flow.py") == ["project"]
