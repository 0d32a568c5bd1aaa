"""Which failure decides a workflow, before it has ended and after."""

import msgspec
import pytest

from tests.support.engine.short_forms import does, world
from tiphys.explain.explain import explain
from tiphys.explain.outlook import decisive_failures
from tiphys.operations.written import path_of

FAILS, SLOW = (
    f"template: work, arguments: {does('exit=1')}",
    f"template: work, arguments: {does('for=99')}",
)
INNER = f"{{name: inner, steps: [[{{name: bad, {FAILS}}}, {{name: slow, {SLOW}}}]]}}"
FLAKY = """{name: flaky, retryStrategy: {limit: 1, backoff: {duration: 50s}},
  container: {image: x, args: [exit=1]}}"""


def dag(*tasks):
    return f"dag: {{tasks: [{', '.join(f'{{{task}}}' for task in tasks)}]}}"


def steps(*group):
    return f"steps: [[{', '.join(f'{{{step}}}' for step in group)}]]"


def named(workflow):
    return [path_of(workflow, node) for node in decisive_failures(workflow)]


X, Z = f"name: x, {FAILS}", f"name: z, {SLOW}"
EXCUSE = ", continueOn: {failed: true}"
CASES = {
    "plain task": (dag(X, Z), ["x"], ["x"]),
    "plain step": (steps(X, Z), ["x"], ["x"]),
    "excused task": (dag(X + EXCUSE, Z), [], []),
    "excused step": (steps(X + EXCUSE, Z), [], []),
    "handler that runs": (dag(X, Z + ", depends: x.Failed"), [], []),
    "handler to come": (dag(X, Z, "name: h, template: work, depends: x.Failed && z"), [], []),
    "follower to come": (dag(X, Z, "name: h, template: work, depends: x && z"), ["x"], ["x"]),
    "handler of the omitted": (
        dag(
            X,
            Z,
            "name: v, template: work, depends: x && z",
            "name: h, template: work, depends: v.Omitted",
        ),
        [],
        [],
    ),
    "excused, then a culprit": (
        dag(X + EXCUSE, Z, f"name: v, {FAILS}, dependencies: [x]"),
        ["v"],
        ["v"],
    ),
    "nested": (dag("name: o, template: inner"), ["o.bad"], ["o.bad"]),
    "nested and excused": (steps("name: o, template: inner" + EXCUSE), [], []),
    "nested and handled": (
        dag("name: o, template: inner", "name: h, template: work, depends: o.Failed"),
        [],
        [],
    ),
    "being retried": (steps("name: f, template: flaky"), [], ["f(1)"]),
    "loop": (dag(X + ", withItems: [a, b]", Z), ["x(0:a)", "x(1:b)"], ["x(0:a)", "x(1:b)"]),
}


@pytest.mark.parametrize(("main", "meanwhile", "at_last"), CASES.values(), ids=CASES)
def test_only_a_failure_that_nothing_makes_up_for_is_named(main, meanwhile, at_last):
    run = world(main, INNER, FLAKY).play(10)
    assert run.workflow.status.phase == "Running"
    before = msgspec.json.encode(run.workflow)
    assert named(run.workflow) == meanwhile
    assert msgspec.json.encode(run.workflow) == before

    workflow = run.play().workflow
    assert named(workflow) == at_last
    assert workflow.status.phase == ("Failed" if at_last else "Succeeded")
    if at_last:
        assert explain(workflow, now=run.now).causes[0].name == at_last[0]


@pytest.mark.parametrize(
    ("duration", "summary", "details"),
    [
        ("", "waits to be resumed", []),
        ("50", "waits out its duration, 50", ["It goes on by itself in 40 seconds."]),
        (
            "{{inputs.parameters.d}}",
            "waits out its duration, 30s",
            ["It goes on by itself in 20 seconds."],
        ),
    ],
)
def test_a_timed_suspend_step_waits_for_nobody(duration, summary, details):
    inputs = "{parameters: [{name: d, default: 30s}]}"
    run = world(f"{{inputs: {inputs}, suspend: {{duration: '{duration}'}}}}").play(10)
    [cause] = explain(run.workflow, now=run.now).causes
    assert (cause.summary, cause.details) == (summary, details)
