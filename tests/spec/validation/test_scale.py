import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.spec.limits import MAX_PROBLEMS
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.template import DAGTask, DAGTemplate, Template, WorkflowStep
from tiphys.spec.types.values import Arguments, Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation import ordering
from tiphys.spec.validation.validate import validate

LEAF = Template("leaf", container={"image": "alpine"})


def workflow(*templates):
    spec = WorkflowSpec(entrypoint=templates[0].name, templates=[*templates, LEAF])
    return Workflow(metadata=ObjectMeta(name="large"), spec=spec)


def reading(tag):
    return Arguments([Parameter("p", value=f"{{{{{tag}}}}}")])


def chain(size, first_depends=""):
    tasks = [DAGTask("t0", "leaf", depends=first_depends)]
    for n in range(1, size):
        arguments = reading(f"tasks.t{n // 2}.id")
        tasks.append(DAGTask(f"t{n}", "leaf", arguments=arguments, depends=f"t{n - 1}"))
    return workflow(Template("main", dag=DAGTemplate(tasks[::-1])))


def steps(size):
    later = ([WorkflowStep(f"s{n}", "leaf", arguments=reading("steps.s.id"))] for n in range(size))
    return workflow(Template("main", steps=[[WorkflowStep("s", "leaf")], *later]))


def nested_calls(size):
    names = [*(f"t{n}" for n in range(size)), "leaf"]
    return workflow(
        *(Template(names[n], steps=[[WorkflowStep("s", names[n + 1])]]) for n in range(size))
    )


def calls_to_validate(resource):
    count = 0

    def on_event(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(on_event)
    try:
        assert validate(resource, None) == []
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("build", [chain, steps, nested_calls])
def test_work_grows_with_size_and_needs_no_deep_stack(build):
    assert calls_to_validate(build(3000)) < 3.2 * calls_to_validate(build(1000))


def test_a_long_cycle_is_reported_once_and_briefly():
    (problem,) = validate(chain(5000, first_depends="t4999"), None)
    assert "cycle" in problem.message
    assert len(problem.message) < 300


def test_validation_stops_after_many_errors():
    tasks = [DAGTask(f"t{n}", "absent") for n in range(MAX_PROBLEMS + 9)]
    problems = validate(workflow(Template("main", dag=DAGTemplate(tasks))), None)
    assert len(problems) == MAX_PROBLEMS + 1
    assert "stopped after" in problems[-1].message


@settings(deadline=None)
@given(st.lists(st.sets(st.integers(0, 11), max_size=3), min_size=12, max_size=12))
def test_ancestry_agrees_with_a_plain_search(choices):
    graph = {str(n): [str(each) for each in chosen if each < n] for n, chosen in enumerate(choices)}
    ancestors = {}
    for name, needs in graph.items():
        ancestors[name] = set(needs).union(*(ancestors[each] for each in needs))
    pairs = [(name, target) for name in graph for target in graph]
    order, cycles = ordering.sort_and_find_cycles(dict(reversed(graph.items())))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "_TARGETS_AT_ONCE", 5)
        unrelated = ordering.unrelated_pairs(graph, order, pairs)
    assert cycles == []
    assert unrelated == {(name, target) for name, target in pairs if target not in ancestors[name]}
