"""The public Python interface, used as its documentation says."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import tiphys.testing
from tests.support.cli import in_turn, manifest, shell
from tiphys.testing import Error, Evict, Fail, Real, ScenarioError, Succeed, run_workflow

WORK = shell("work", "true")
TAKES_X = {"inputs": {"parameters": [{"name": "x"}]}}


def gives(name, **source):
    return {"outputs": {"parameters": [{"name": name, "valueFrom": source}]}}


def with_x(value):
    return {"arguments": {"parameters": [{"name": "x", "value": value}]}}


def dag(*tasks, name="main", **more):
    return {"name": name, "dag": {"tasks": [{"template": "work"} | t for t in tasks]}, **more}


def test_the_public_names_never_change():
    names = "Error Evict Fail Real ScenarioError StepResult Succeed WorkflowResult run_workflow"
    assert tiphys.testing.__all__ == names.split()
    assert [getattr(tiphys.testing, name).__name__ for name in names.split()] == names.split()


def test_the_plugin_loads_nothing_of_the_engine():
    code = "import sys, pytest; a = {*sys.modules}; import tiphys.testing._plugin"
    command = [sys.executable, "-c", f"{code}; print(*{{*sys.modules}} - a)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    own = ["tiphys.testing._discovery", "tiphys.testing._observers", "tiphys.testing._plugin"]
    assert sorted(loaded) == ["tiphys", "tiphys.testing", *own]


def test_hours_of_backoff_pass_on_the_virtual_clock():
    retry = {"limit": 5, "retryPolicy": "Always", "backoff": {"duration": "1h", "factor": 2}}
    flow = manifest(in_turn("work"), WORK | {"retryStrategy": retry})
    attempts = [Fail(7), Evict(), Error(), Succeed(duration=timedelta(seconds=30))]
    run = run_workflow(flow, steps={"work": attempts})
    assert (run.phase, run.elapsed) == ("Succeeded", 7 * 3600 + 30)
    assert (run.step("work").attempts, run.step("work").exit_code) == (4, 0)
    spent = run_workflow(flow, steps={"work": Fail(7, message="no")})
    assert (spent.phase, spent.step("work").attempts) == ("Failed", 6)
    assert "failed with exit code 7" in spent.why()


def test_outputs_reach_later_steps_and_items_are_scripted_apart():
    flow = manifest(
        dag(
            {"name": "list", "template": "list"},
            {"name": "each", "depends": "list", "withParam": "{{tasks.list.outputs.result}}"}
            | with_x("{{item}}"),
            {"name": "sum", "depends": "each"} | with_x("{{tasks.each.outputs.parameters.y}}"),
            parallelism=2,
        ),
        shell("list", "true"),
        shell("work", "echo {{inputs.parameters.x}}", **TAKES_X, **gives("y", path="/y")),
    )
    steps = {
        "list": Succeed(result=["a.b", "c", "d"]),
        "each": Succeed(outputs={"y": "{{=upper(inputs.parameters.x)}}"}, duration=10),
        "each(d)": Succeed(outputs={"y": "last"}, duration="1m"),
    }
    run = run_workflow(flow, steps=steps)
    assert run.step("sum").inputs == {"x": '["A.B","C","last"]'}
    assert run.step("each(0:*)").command == ["sh", "-c", "echo a.b"]
    assert run.order == ["list", "each(0:a.b)", "each(1:c)", "each(2:d)", "sum"]
    assert (run.max_parallel, run.elapsed, len(run.steps("work"))) == (2, 70, 4)
    assert run.ran_in_order("list", "each", "sum")
    assert not run.ran_in_order("each(a.b)", "each(c)")
    assert not run.ran_in_order("sum", "list")


def test_each_level_of_a_recursion_takes_the_next_behavior():
    again = {"name": "again", "template": "main", "when": "{{steps.flip.outputs.result}} == tails"}
    main = {"name": "main", "steps": [[{"name": "flip", "template": "work"}], [again]]}
    flips = [Succeed(result=side) for side in ("tails", "tails", "heads")]
    run = run_workflow(manifest(main, WORK), steps={"flip": flips})
    assert [flip.result for flip in run.steps("flip")] == ["tails", "tails", "heads"]


def test_a_suspend_step_waits_until_the_test_resumes_it():
    gate = {"name": "gate", "suspend": {}, **gives("answer", supplied={})}
    then = {"name": "work", "template": "work"} | with_x("{{steps.gate.outputs.parameters.answer}}")
    main = {"name": "main", "steps": [[{"name": "gate", "template": "gate"}], [then]]}
    flow = manifest(main, gate, WORK | TAKES_X)
    waiting = run_workflow(flow, steps={"*": Succeed()})
    assert (waiting.phase, waiting.step("work").phase) == ("Running", "NotReached")
    assert "gate waits to be resumed" in str(waiting)
    run = run_workflow(flow, steps={"gate": Succeed(duration="48h", outputs={"answer": True})})
    assert (run.step("work").inputs, run.step("work").started) == ({"x": "true"}, 48 * 3600)


def test_a_resume_disturbs_neither_running_steps_nor_locks():
    locked = WORK | {"synchronization": {"mutexes": [{"name": "m"}]}}
    tasks = ({"name": "gate", "template": "gate"}, {"name": "each", "withItems": [1, 2, 3]})
    flow = manifest(dag(*tasks), {"name": "gate", "suspend": {}}, locked)
    run = run_workflow(flow, steps={"gate": Succeed(duration=5), "each": Succeed(duration=10)})
    assert (run.phase, run.elapsed, run.max_parallel) == ("Succeeded", 30, 1)


def test_deadlines_stops_and_daemons():
    long = {"work": Succeed(duration="1h")}
    limited = run_workflow(manifest(WORK | {"activeDeadlineSeconds": 60}), steps=long)
    assert (limited.phase, limited.elapsed) == ("Failed", 60)
    server = shell("server", "true", daemon=True)
    flow = manifest(in_turn("server", "work"), server, WORK, shell("bye", "true"), onExit="bye")
    assert run_workflow(flow, steps=long).phase == "Succeeded"
    stopped = run_workflow(flow, steps=long, stop_after="5m")
    assert (stopped.phase, stopped.elapsed, stopped.order[-1]) == ("Failed", 300, "onExit")
    assert run_workflow(flow, steps=long, terminate_after=1).step("bye").phase == "NotReached"


def test_templates_config_maps_and_a_cron_workflow_s_time():
    size = {"semaphores": [{"configMapKeyRef": {"name": "sizes", "key": "k"}}]}
    library = manifest(WORK | TAKES_X | {"synchronization": size}, kind="WorkflowTemplate")
    task = {"name": "t", "templateRef": {"name": "w", "template": "work"}, "withItems": [1, 2, 3]}
    main = {"name": "main", "dag": {"tasks": [task | with_x("{{workflow.scheduledTime}}")]}}
    cron = manifest(main, name="nightly", kind="CronWorkflow")
    cron["spec"] = {"schedules": ["0 2 * * *"], "workflowSpec": cron["spec"]}
    sizes = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: sizes}\ndata: {k: '2'}"
    start = datetime(2031, 5, 6, 2, tzinfo=UTC)
    run = run_workflow(cron, library, sizes, start_time=start, steps={"t": Succeed(duration=1)})
    assert (run.max_parallel, run.step("t(3)").inputs) == (2, {"x": "2031-05-06T02:00:00Z"})
    alone = run_workflow(cron, library, sizes, workflow="w", parameters={"x": 1})
    assert alone.step("work").inputs == {"x": "1"}


def test_a_hera_object():
    from hera.workflows import DAG, Container, Workflow

    with Workflow(generate_name="hera-", entrypoint="main") as flow:
        work = Container(name="work", image="busybox", command=["true"])
        with DAG(name="main"):
            work(name="a") >> work(name="b")
    run = run_workflow(flow, steps={"a": Fail()})
    assert (run.phase, run.step("b").phase) == ("Failed", "Omitted")


async def test_a_real_step_takes_scripted_inputs_even_inside_an_event_loop(monkeypatch, tmp_path):
    monkeypatch.setenv("TIPHYS_RUNNER", "sandbox")
    file = {"artifacts": [{"name": "f", "path": "/tmp/f"}]}
    passed = {"artifacts": [{"name": "f", "from": "{{tasks.make.outputs.artifacts.f}}"}]}
    flow = manifest(
        dag(
            {"name": "make", "template": "make"},
            {"name": "use", "depends": "make", "arguments": passed},
        ),
        shell("make", "exit 1", outputs=file),
        shell("work", "tr a-z A-Z < /tmp/f; exit 5", inputs=file),
    )
    run = run_workflow(flow, steps={"make": Succeed(artifacts={"f": "hi\n"}), "use": Real()})
    assert (run.step("use").log, run.step("use").exit_code) == ("HI", 5)
    assert "| HI" in run.why()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"steps": {"eahc": Fail()}}, "Did you mean 'each'"),
        ({"steps": {"main": Fail()}}, "only holds other steps"),
        ({"steps": {"each(9)": Fail()}}, "names no item. These ran: each(0:1)"),
        ({"steps": {"each": Fail}}, "expected Succeed()"),
        ({"steps": {"each": Succeed(outputs={"z": 1})}}, "has no output parameter 'z'"),
        ({"steps": {"each": Fail(container="z")}}, "has no init container or sidecar 'z'"),
        ({"steps": {"each": Fail()}}, "would go on for ever"),
        ({"parameters": {"nope": 1}}, "nothing uses the parameter 'nope'"),
        ({"entrypoint": "nope"}, "template name 'nope' undefined"),
        ({"workflow": "nope"}, "no workflow named nope"),
        ({"stop_after": "soon"}, "not a duration"),
    ],
)
def test_a_slip_in_a_test_is_an_error_and_not_a_pass(arguments, words):
    flow = manifest(dag({"name": "each", "withItems": [1]}), WORK | {"retryStrategy": {}})
    with pytest.raises(ScenarioError) as caught:
        run_workflow(flow, **arguments)
    assert words in str(caught.value)


def test_a_slip_in_an_assertion_is_one_too():
    with pytest.raises(ScenarioError, match="Did you mean 'work'"):
        run_workflow(manifest(in_turn("work"), WORK)).step("wrok")
