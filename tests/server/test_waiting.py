"""What waits for a person in runs of the real engine, and what resuming would start."""

import pytest

from tests.support.engine.world import World
from tiphys.operations.steering import resume
from tiphys.server.waiting import waiting_in

TEMPLATES = [
    {"name": "gate", "suspend": {}, "inputs": {"parameters": [{"name": "why", "default": "-"}]}},
    {
        "name": "timed",
        "inputs": {"parameters": [{"name": "d"}]},
        "suspend": {"duration": "{{inputs.parameters.d}}"},
    },
    {"name": "work", "container": {"image": "a"}},
    {"name": "slow", "container": {"image": "a", "args": ["for=99"]}},
]


def call(name, template="work", given=None, **more):
    parameters = [{"name": key, "value": value} for key, value in (given or {}).items()]
    return {"name": name, "template": template, "arguments": {"parameters": parameters}, **more}


def play(*templates, **spec):
    return World({"templates": [*templates, *TEMPLATES], **spec}).play(10)


def starts(world):
    gates = waiting_in(world.workflow).gates
    return {gate.label: [(step.name, *step.after) for step in gate.starts] for gate in gates}


def test_a_dag_s_gate_starts_what_the_engine_then_starts():
    tasks = [
        call("gate", "gate"),
        call("slow", "slow"),
        call("deploy", "slow", depends="gate"),
        call("both", depends="gate && slow"),
        call("rejected", depends="gate.Failed"),
        call("undo", depends="rejected"),
        call("verify", depends="deploy"),
        call("apart", depends="slow"),
    ]
    world = play({"name": "main", "dag": {"tasks": tasks}})
    assert sorted(starts(world)["gate"]) == [("both", "slow"), ("deploy",), ("verify", "deploy")]
    resume(world.workflow, world.now)
    world.reload()
    assert set(world.play(10).starts) == {"w.slow", "w.deploy"}
    assert waiting_in(world.workflow) is None


def test_the_last_gate_of_a_nested_template_starts_what_follows_its_caller():
    inner = {"name": "inner", "steps": [[call("ask", "gate", {"why": "v2"})]]}
    deploy = call("deploy", given={"to": "{{workflow.parameters.env}}"}, when="{{steps.a.id}} > 1")
    main = {"name": "main", "steps": [[call("a", "inner")], [deploy], [call("again", "gate")]]}
    arguments = {"parameters": [{"name": "env", "value": "prod"}]}
    world = play(main, inner, arguments=arguments, onExit="work")
    assert starts(world) == {"a.ask": [("deploy",), ("again", "deploy"), ("onExit", "again")]}
    waiting = waiting_in(world.workflow)
    (gate,) = waiting.gates
    assert (gate.inputs, waiting.parameters) == ({"why": "v2"}, {"env": "prod"})
    assert (gate.starts[0].arguments, gate.starts[0].when) == ({"to": "prod"}, "{{steps.a.id}} > 1")
    assert [step.is_approval for step in gate.starts] == [False, True, False]


@pytest.mark.parametrize("kind", ["steps", "dag"])
def test_the_gates_of_a_loop_wait_for_each_other(kind):
    loop = call("ask", "gate", withItems=["a", "b"])
    body = {"steps": [[loop], [call("go")]], "dag": {"tasks": [loop, call("go", depends="ask")]}}
    assert starts(play({"name": "main", kind: body[kind]})) == {
        "ask(0:a)": [("go", "ask(1:b)")],
        "ask(1:b)": [("go", "ask(0:a)")],
    }


@pytest.mark.parametrize("kind", ["steps", "dag"])
def test_a_gate_in_a_loop_of_one_item_at_a_time_starts_the_next_item_first(kind):
    region = {"name": "region", "steps": [[call("ask", "gate")], [call("push")]]}
    loop = call("each", "region", withItems=["a", "b"])
    body = {"steps": [[loop], [call("go")]], "dag": {"tasks": [loop, call("go", depends="each")]}}
    assert starts(play({"name": "main", "parallelism": 1, kind: body[kind]}, region)) == {
        "each(0:a).ask": [
            ("each(0:a).push",),
            ("each", "each(0:a).push"),
            ("go", "each(0:a).push and each"),
        ]
    }


def test_gates_with_and_in_exit_handlers():
    main = {"name": "main", "steps": [[call("ask", "gate", onExit="work")]]}
    assert starts(play(main)) == {"ask": [("ask.onExit",)]}
    end = {"name": "end", "steps": [[call("ask", "gate")], [call("clean")]]}
    assert starts(play(end, entrypoint="work", onExit="end")) == {"onExit.ask": [("onExit.clean",)]}


def test_a_gate_of_a_suspended_workflow_starts_nothing_by_itself():
    world = play({"name": "main", "steps": [[call("ask", "gate")], [call("go")]]})
    assert starts(world.edit(suspend=True))["ask"] == [("go", "the workflow is resumed")]


@pytest.mark.parametrize(("duration", "waits"), [("1h", False), ("", True)])
def test_a_suspend_step_with_a_duration_waits_for_nobody(duration, waits):
    world = play({"name": "main", "steps": [[call("a", "timed", {"d": duration})]]})
    assert (waiting_in(world.workflow) is not None) == waits


def test_a_suspended_workflow_waits_with_all_that_has_not_started():
    main = {"name": "main", "steps": [[call("a")], [call("b")]]}
    assert starts(play(main, suspend=True)) == {"": [("a",), ("b", "a")]}
    assert starts(play(entrypoint="work", suspend=True)) == {"": [("work",)]}
    main = {"name": "main", "steps": [[call("a", "slow")], [call("b")]]}
    assert starts(play(main).edit(suspend=True).play(200)) == {"": [("b",)]}


def test_what_is_left_out_is_counted():
    loop = call("ask", "gate", {"why": "x" * 2500}, withSequence={"count": "25"})
    main = {"name": "main", "steps": [[loop], [call(f"s{n}") for n in range(33)]]}
    waiting = waiting_in(play(main).workflow)
    gate = waiting.gates[0]
    assert (len(waiting.gates), waiting.more_gates) == (20, 5)
    assert (len(gate.starts), gate.more_starts) == (30, 3)
    assert gate.inputs["why"].endswith("x… and 500 more characters")
