"""Files of tests, under `tiphys test` and under pytest."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.project import PROJECT
from tiphys.cli.main import main
from tiphys.testing import run_workflow

FLOW = """\
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: coin}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: flip, template: work}
        - - {name: win, template: work, when: "{{steps.flip.outputs.result}} == heads"}
          - name: lose
            when: "{{steps.flip.outputs.result}} == tails"
            inline: {steps: [[{name: cry, template: work}]]}
    - {name: work, container: {image: busybox, command: ["true"]}}
"""
HERA = """\
from hera.workflows import Steps, Workflow, script

@script(constructor="runner")
def hello():
    print("hello")

with Workflow(name="hello", entrypoint="main") as flow, Steps(name="main"):
    hello()
"""
HEADER = "apiVersion: tiphys.io/v1\nkind: WorkflowTest\nfiles: [flow.yaml]\ntests:\n"
HEADS = """\
  - name: heads
    steps:
      flip: {succeed: {result: heads, duration: 90}}
    expect:
      elapsed: {atLeast: 1m, atMost: 2m}
      steps: {win: Succeeded, cry: NotReached, flip: {result: {matches: ^he}}}
"""
WRONG = """\
  - name: wrong <&>
    steps: {flip: {fail: {exitCode: 3}}}
    expect:
      order: [flip, win]
      steps:
        flip: {attempts: 2}
"""


@pytest.fixture
def tiphys_test(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(FLOW)

    def run(text, *words):
        (tmp_path / "flow.test.yaml").write_text(text)
        with pytest.raises(SystemExit) as ended:
            main(["test", *words])
        return ended.value.code, "".join(capsys.readouterr())

    return run


def run_pytest(folder, *words):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *words]
    command += ["-p", "no:schemathesis"]  # It is slow to import.
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_coverage_names_what_no_test_reached(tiphys_test):
    status, output = tiphys_test(HEADER + HEADS)
    assert status == 0
    assert output.splitlines()[2:-1] == [
        "flow.yaml:10: main.win: its condition was never false",
        "flow.yaml:11: main.lose never ran",
        "flow.yaml:12: main.lose: its condition was never true",
        "flow.yaml:13: main.lose.cry never ran",
        "Reached 2 of 4 steps and 2 of 4 branches (50%).",
    ]
    assert tiphys_test(HEADER + HEADS, "--fail-under", "51")[0] == 1
    tails = "  - {name: tails, steps: {flip: {succeed: {result: tails}}}}\n"
    assert tiphys_test(HEADER + HEADS + tails, "--fail-under", "100")[0] == 0


def test_a_failure_reads_like_pytest_s_and_reaches_junit(tiphys_test):
    status, output = tiphys_test(HEADER + HEADS + WRONG, "--junit-xml", "out/junit.xml")
    assert status == 1
    for line in (
        "flow.test.yaml .F",
        "E   assert 'Failed' == 'Succeeded'",
        ">           flip: {attempts: 2}\nE   assert 1 == 2\n",
        "E    +  where 1 = step('flip').attempts",
        "flow.test.yaml:16: AssertionError",
        "E    +  but win did not run",
        "flip failed with exit code 3",
        "1 failed, 1 passed",
    ):
        assert line in output
    passed, failed = ElementTree.parse("out/junit.xml").iter("testcase")
    assert (passed.get("name"), len(passed), failed.get("name")) == ("heads", 0, "wrong <&>")
    assert "assert 1 == 2" in failed.find("failure").text
    assert tiphys_test(HEADER + HEADS + WRONG, "-k", "head")[0] == 0


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("expcet: {}", "Did you mean 'expect'?"),
        ("expect: {phase: Succeded}", "Did you mean 'Succeeded'?"),
        ("expect: {steps: {flip: {atempts: 1}}}", "Did you mean 'attempts'?"),
        ("expect: {elapsed: soon}", "not a duration"),
        ("expect: {message: {matches: '('}}", "invalid regular expression"),
        ("steps: {flip: sucseed}", "Did you mean 'succeed'?"),
        ("steps: {flip: {fail: {exitCode: 0}}}", "from 1 to 255"),
        ("steps: {flip: {fail: {}, times: -1}}", "times must be"),
        ("steps: {flip: {succeed: 3}}", "expected a mapping"),
        ("steps: {flop: fail}", "Did you mean 'flip'?"),
        ("steps: [flip]", "expected a mapping"),
        ("parameters: {day: 1}", "nothing uses the parameter 'day'"),
        ("files: [absent.yaml]", "absent.yaml: error: cannot read it"),
        ("files: [absent.py:flow]", "cannot load absent.py"),
        ("startTime: noon", "expected a time"),
    ],
)
def test_a_fault_in_a_test_has_its_line(tiphys_test, fields, words):
    status, output = tiphys_test(f"{HEADER}  - name: t\n    {fields}\n")
    assert (status, words in output, "flow.test.yaml:6" in output) == (2, True, True), output


def test_an_unknown_version_and_an_invalid_workflow(tiphys_test, tmp_path):
    status, output = tiphys_test(HEADER.replace("/v1", "/v2") + HEADS)
    assert (status, "version of the format is unknown" in output) == (2, True)
    (tmp_path / "flow.yaml").write_text(FLOW.replace("flip, template: work", "flip, template: x"))
    status, output = tiphys_test(HEADER + "  - {name: t, expect: {phase: Failed}}")
    assert (status, "flow.yaml:9:" in output) == (2, True), output


def test_an_object_in_a_python_file(tiphys_test, tmp_path):
    (tmp_path / "flow.py").write_text(f"import yaml\nflow = yaml.safe_load({FLOW!r})")
    assert tiphys_test(HEADER.replace("flow.yaml", "flow.py:flow") + HEADS)[0] == 0


@pytest.mark.parametrize(
    ("path", "packages", "module"),
    [
        ("etl.py", [], "etl"),
        ("src/team/flows/etl.py", ["src/team", "src/team/flows"], "team.flows.etl"),
    ],
)
def test_a_hera_file_has_the_name_that_import_gives_it(
    tiphys_test, tmp_path, path, packages, module
):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    for package in packages:
        (tmp_path / package / "__init__.py").touch()
    (tmp_path / path).write_text(HERA)
    test = "  - {name: t, expect: {steps: {hello: {command: {contains: ' MODULE:hello'}}}}}"
    test = test.replace("MODULE", module)
    status, output = tiphys_test(HEADER.replace("flow.yaml", f"{path}:flow") + test)
    assert status == 0, output


def test_python_files_of_two_folders_each_import_their_own_neighbour(tiphys_test, tmp_path):
    tests = ""
    for index, folder in enumerate("aba"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "common.py").write_text(f"TEXT = {FLOW.replace('true', folder)!r}")
        (tmp_path / folder / "flow.py").write_text("from common import TEXT as flow")
        expect = f"{{steps: {{flip: {{command: {folder}}}}}}}"
        tests += f"  - {{name: t{index}, files: ['{folder}/flow.py:flow'], expect: {expect}}}\n"
    header = HEADER.replace("files: [flow.yaml]", "steps: {flip: {succeed: {result: heads}}}")
    status, output = tiphys_test(header + tests)
    assert status == 0, output


def test_a_file_and_a_test_may_give_the_seed(tiphys_test, tmp_path):
    flow = FLOW.replace('"true"', '"{{=sprig.randInt(0, 1000)}}"')
    (tmp_path / "flow.yaml").write_text(flow)
    header = HEADER.replace("tests:", "seed: 7\nsteps: {flip: {succeed: {result: x}}}\ntests:")
    tests = "".join(
        f"  - {{name: t{seed}, {own}expect: {{steps: {{flip: {{command: {drawn}}}}}}}}}\n"
        for seed, own in ((7, ""), (0, "seed: 0, "))
        for drawn in run_workflow(flow, seed=seed).step("flip").command
    )
    status, output = tiphys_test(header + tests)
    assert (status, "2 passed" in output) == (0, True), output


@pytest.mark.slow
def test_pytest_collects_files_shows_the_workflow_and_gathers_coverage(tmp_path):
    (tmp_path / "flow.yaml").write_text(FLOW)
    (tmp_path / "flow.test.yaml").write_text(HEADER + HEADS + WRONG)
    (tmp_path / "other.test.yaml").write_text("another: tool's")
    (tmp_path / "test_flow.py").write_text(
        "from tiphys.testing import *\n"
        "def test_tails():\n"
        "    steps = {'flip': Succeed(result='tails'), 'cry': Evict()}\n"
        "    run = run_workflow('flow.yaml', steps=steps)\n"
        "    assert run.phase == 'Succeeded'\n"
    )
    status, output = run_pytest(tmp_path, "--tiphys-coverage", "-n", "2")
    assert status == 1
    for words in ("2 failed, 1 passed", "E   assert 1 == 2", "lose.cry was evicted", "(100%)"):
        assert words in output


def test_the_example_passes_and_reaches_everything():
    status, output = run_pytest(PROJECT, "examples/sales-report", "--tiphys-fail-under=100")
    assert (status, "11 passed" in output) == (0, True), output


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        ([], 1, "lib.yaml"),
        (["--cover", "flow.yaml"], 0, "Reached"),
        (["--omit", "vendor"], 0, "Reached"),
        (["--cover", "flow.test.yaml"], 1, "No test ran a workflow from the files that count."),
    ],
)
def test_coverage_can_leave_out_files_of_others(tiphys_test, tmp_path, words, status, shown):
    unused = [{"name": f"t{index}", "suspend": {}} for index in range(50)]
    library = {"kind": "WorkflowTemplate", "metadata": {"name": "l"}, "spec": {"templates": unused}}
    (tmp_path / "vendor").mkdir()
    (tmp_path / "vendor/lib.yaml").write_text(str(library))
    header = HEADER.replace("flow.yaml", "flow.yaml, vendor")
    found, output = tiphys_test(header + HEADS, "--fail-under", "30", *words)
    assert (found, shown in output, "lib.yaml" in output) == (status, True, not words), output
    if words == ["--omit", "vendor"]:
        found, output = run_pytest(tmp_path, "--tiphys-omit=vendor", "--tiphys-fail-under=30")
        assert (found, "flow.yaml:" in output, "lib.yaml" in output) == (0, True, False), output


@pytest.mark.slow
def test_a_function_may_be_a_script_of_a_hera_file_that_creates_its_workflow(tiphys_test, tmp_path):
    (tmp_path / "etl.py").write_text(f"{HERA}flow.create()\n")
    test = "  - name: t\n    steps: {hello: {call: 'etl.py:hello'}}\n"
    test += "    expect: {steps: {hello: {result: hello}}}"
    status, output = tiphys_test(HEADER.replace("flow.yaml", "etl.py") + test)
    assert status == 0, output
    assert sys.modules["hera.workflows"].Workflow.create.__name__ == "create"
