"""Input artifacts, functions as steps, and assertions on artifacts, in Python and in YAML."""

import asyncio
import gc
import json
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import manifest, shell
from tiphys.cli.main import main
from tiphys.testing import Fail, Real, ScenarioError, Succeed, run_workflow

BUCKET = {"s3": {"endpoint": "s3.invalid", "bucket": "production", "key": "rows.csv"}}


def artifacts(*names, **more):
    return {"artifacts": [{"name": name, "path": f"/tmp/{name}", **more} for name in names]}


def pipeline(source=BUCKET, **clean):
    """`clean` reads `raw-rows` and writes `rows`, which `total` reads."""
    passed = {"artifacts": [{"name": "rows", "from": "{{steps.clean.outputs.artifacts.rows}}"}]}
    steps = [[{"name": "clean", "template": "clean"}]]
    steps += [[{"name": "total", "template": "total", "arguments": passed}]]
    report = {"artifacts": [{"name": "out", "from": "{{steps.total.outputs.artifacts.report}}"}]}
    sum_ = {"parameters": [{"name": "the-sum", "valueFrom": {"path": "/tmp/sum"}}]}
    return manifest(
        {"name": "main", "steps": steps, "outputs": report},
        shell(
            "clean",
            "cp -r /tmp/raw-rows /tmp/rows",
            inputs=artifacts("raw-rows", **source),
            outputs=artifacts("rows"),
            **clean,
        ),
        shell(
            "total",
            "false",
            inputs=artifacts("rows") | {"parameters": [{"name": "factor", "value": "10"}]},
            outputs=artifacts("report") | sum_,
        ),
    )


def total(rows: Path, factor: int, report: Path):
    amount = factor * sum(map(int, rows.read_text().split()))
    report.mkdir()
    (report / "sum.txt").write_text(f"total {amount}\n")
    print("added")
    return {"the_sum": amount}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("1\n2\n")


def test_a_file_passes_through_a_real_step_to_a_function(monkeypatch, tmp_path):
    monkeypatch.setenv("TIPHYS_RUNNER", "sandbox")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    given = {"raw-rows": Path("rows.csv")}
    run = run_workflow(pipeline(), artifacts=given, steps={"clean": Real(), "total": total})
    assert run.step("clean").artifacts == {"rows": "1\n2\n"}, str(run)
    step = run.step("total")
    assert (step.outputs, step.result, step.log) == ({"the-sum": "30"}, "added", "added")
    assert step.input_artifacts["rows"] == "1\n2\n"
    assert run.artifacts == {"out": {"sum.txt": "total 30\n"}}


def test_the_files_go_with_the_result(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("tiphys.testing._running.OBSERVERS", [])  # The plugin keeps recent runs.
    made = Succeed(artifacts={"rows": b"\xff"})
    contents = run_workflow(pipeline(), steps={"clean": made}).step("total").input_artifacts
    gc.collect()
    assert contents["rows"] == b"\xff"
    del contents
    gc.collect()
    assert not list(tmp_path.glob("tiphys-test-*"))


def test_a_template_alone_takes_a_folder_and_what_a_step_made_is_not_replaced():
    Path("tree/inner").mkdir(parents=True)
    Path("tree/inner/a").write_text("a")
    alone = run_workflow(pipeline(), entrypoint="total", artifacts={"rows": Path("tree")})
    assert alone.step("total").input_artifacts["rows"] == {"inner/a": "a"}
    for made in ("made", b"made"):
        steps = {"clean": Succeed(artifacts={"rows": made})}
        whole = run_workflow(pipeline(), artifacts={"rows": "given"}, steps=steps)
        assert whole.step("total").input_artifacts["rows"] == "made"


def test_a_step_finds_by_its_key_what_a_function_put_in_a_bucket():
    flow = pipeline()
    flow["spec"]["templates"][0]["steps"][1][0]["arguments"] = artifacts("rows", **BUCKET)
    flow["spec"]["templates"][1]["outputs"] = artifacts("rows", **BUCKET)
    run = run_workflow(flow, steps={"clean": lambda: {"rows": b"4"}, "total": total})
    assert run.step("total").outputs == {"the-sum": "40"}


async def later():
    await asyncio.sleep(0)
    return [1]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda: {"a": 1}, ("Succeeded", 0, '{"a":1}')),
        (lambda **given: sorted(given), ("Succeeded", 0, '["raw_rows"]')),
        (later, ("Succeeded", 0, "[1]")),
        (lambda: 1 / 0, ("Failed", 1, "")),
        (lambda: exit(3), ("Failed", 3, "")),
        (lambda: Fail(4, result="x"), ("Failed", 4, "x")),
    ],
)
def test_what_a_function_does_is_what_the_step_does(function, expected):
    flow = pipeline({"raw": {"data": "x"}})
    step = run_workflow(flow, entrypoint="clean", steps={"clean": function}).step("clean")
    assert (step.phase, step.exit_code, step.result) == expected


def test_an_exception_is_retried_and_an_assertion_fails_the_test():
    flow = pipeline(retryStrategy={"limit": 1})
    assert run_workflow(flow, steps={"clean": [lambda: 1 / 0, Succeed()]}).phase == "Succeeded"
    assert "ZeroDivisionError" in run_workflow(flow, steps={"clean": lambda: 1 / 0}).why()

    def checks():
        raise AssertionError("mine")

    with pytest.raises(AssertionError, match="mine"):
        run_workflow(flow, steps={"clean": [checks, Succeed()]})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"artifacts": {"raw_rows": "x"}}, "Did you mean 'raw-rows'?"),
        ({"artifacts": {"raw-rows": "rows.csv"}}, "give a Path"),
        ({"artifacts": {"raw-rows": Path("absent")}}, "absent does not exist"),
        ({"steps": {"clean": lambda raw_rows: 1}}, "outside the test"),
        ({"steps": {"total": total}}, "scripts none for the step that makes it"),
        ({"steps": {"total": lambda factr: 1}}, "Did you mean 'factor'?"),
        ({"steps": {"total": lambda: {"the-sum": 1, "sun": 2}}}, "no output parameter 'sun'"),
    ],
)
def test_a_slip_is_an_error(arguments, words):
    with pytest.raises(ScenarioError) as raised:
        run_workflow(pipeline(), **arguments)
    assert words in str(raised.value)


STEPS = """\
from near import SUFFIX

def clean(raw_rows: str):
    assert raw_rows, "no rows"
    return {"rows": raw_rows + SUFFIX}
"""
HEADER = """\
apiVersion: tiphys.io/v1
kind: WorkflowTest
files: [flow.json]
artifacts: {raw-rows: {fromFile: data/a}}
steps:
  clean: {call: 'steps.py:clean'}
  total: {succeed: {artifacts: {report: {fromFile: data}}}}
tests:
"""


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ("expect: {steps: {clean: {artifacts: {rows: 'one!'}}}}", 0, ""),
        ("expect: {steps: {clean: {artifacts: {rows: one}}}}", 1, "assert 'one!' == 'one'"),
        ("expect: {steps: {total: {inputArtifacts: {rows: {matches: '^o'}}}}}", 0, ""),
        ("expect: {artifacts: {out: {fromFile: data}, out/a: one, x: {exists: false}}}", 0, ""),
        ("expect: {artifacts: {out: {fromFile: near.py}}}", 1, "the content of team/near.py"),
        ("expect: {artifacts: {out/b: {contains: ''}}}", 1, "assert None contains"),
        ("expect: {artifacts: {out: {exists: false}}}", 1, "does not exist"),
        ("artifacts: {raw-rows: ''}", 1, "no rows"),
        ("artifacts: {raw-rows: data/a}", 2, "{fromFile: data/a}"),
        ("artifacts: {raw-rows: {fromFile: b}}", 2, "team/b does not exist"),
        ("steps: {clean: {call: 'steps.py:claen'}}", 2, "Did you mean 'clean'?"),
        ("steps: {clean: {call: steps.py}}", 2, "a file and a function"),
    ],
)
def test_the_yaml_format(capsys, fields, status, words):
    Path("team/data").mkdir(parents=True)
    files = {"data/a": "one", "near.py": "SUFFIX = '!'", "steps.py": STEPS}
    files |= {"flow.json": json.dumps(pipeline()), "a.test.yaml": f"{HEADER}- name: t\n  {fields}"}
    for name, text in files.items():
        Path("team", name).write_text(text)
    with pytest.raises(SystemExit) as ended:
        main(["test"])
    output = "".join(capsys.readouterr())
    assert (ended.value.code, words in output) == (status, True), output
