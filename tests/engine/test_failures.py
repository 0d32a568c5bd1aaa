"""A failure is never taken for a success, and a step never gets a tag in place of a value."""

import pytest
from msgspec import structs

from tests.support.engine.short_forms import does, given, world
from tiphys.engine.recursion import TOO_DEEP


def task(name, what="out=1", more=""):
    return f"{{name: {name}, template: work, arguments: {does(what)}, {more}}}"


def phase(run):
    return run.play().workflow.status.phase


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{{=asInt(workflow.name)}}", "failed to evaluate expression"),
        ("{{=sprig.trimm(workflow.name)}}", "trimm"),
        ("{{workflow.scheduledTime}}", "--scheduled-time"),
        ("{{=inputs.parameters.nope}}", "failed to resolve {{inputs.parameters.nope}}"),
    ],
)
def test_a_tag_that_has_no_value_keeps_its_step_from_starting(text, words):
    run = world(f"container: {{image: x, args: ['{text}']}}").play()
    assert (run.workflow.status.phase, run.starts) == ("Error", {})
    assert words in run.workflow.status.message


def test_braces_that_are_text_stay_as_they_are():
    run = world(
        f"steps: [[{task('a')}], [{task('b', 'out={{steps.a.outputs.result}} {{ item }}')}]]"
    )
    data = "{{steps.child.outputs.result}}"
    run.behave = lambda step: (1, 0, data)
    assert (phase(run), given(run, "w[1].b")) == ("Succeeded", f"out={data} {{{{ item }}}}")


def test_an_empty_object_is_still_an_object():
    loop = task("a", "out={{=item.kind ?? 'none'}} {{item}}", "withItems: [{}]")
    assert given(world(f"steps: [[{loop}]]").play(), "w[0].a(0:)") == "out=none {}"


CACHED = "{name: cached, memoize: {key: k, cache: {configMap: {name: c}}}, container: {image: x}}"
READER = task("c", "out={{=steps['b'].outputs['result']}}")
READS_A_HIT = (
    f"steps: [[{{name: a, template: cached}}], [{{name: b, template: cached}}], [{READER}]]"
)


@pytest.mark.parametrize(
    ("result", "runs"), [("ash", 2), ("long" * 2000, 3)], ids=["short", "long"]
)
def test_a_cache_gives_a_result_that_its_writer_never_read(result, runs):
    run = world(READS_A_HIT, CACHED)
    run.behave = lambda step: (1, 0, result)
    assert (phase(run), given(run, "w[2].c"), len(run.starts)) == (
        "Succeeded",
        f"out={result}",
        runs,
    )
    assert run.node("w[0].a").outputs.result is None


@pytest.mark.parametrize(
    ("loop", "text"),
    [
        ("", "{{steps.a.outputs.result}}"),
        ("", "{{=steps.a.outputs.result ?? 'absent'}}"),
        ("withItems: [1]", "{{steps.a.outputs.result}}"),
    ],
)
def test_only_the_reader_of_an_oversized_result_errs(loop, text):
    run = world(f"steps: [[{task('a', more=loop)}], [{task('b')}], [{task('c', f'out={text}')}]]")
    ending = run._ending

    def oversized(*arguments):
        report = ending(*arguments)
        outputs = structs.replace(report.outputs, result=None)
        return structs.replace(report, outputs=outputs, oversized_result=70_000_000)

    run._ending = oversized
    assert (phase(run), len(run.starts), run.node("w[2]").phase) == ("Failed", 2, "Error")
    assert "has 70000000 bytes" in run.workflow.status.message


BRANCHES = [
    "steps: [[{name: a, template: main}, {name: b, template: main}]]",
    "dag: {tasks: [{name: a, template: main, withItems: [1, 2, 3]}]}",
    "{retryStrategy: {limit: 2}, steps: [[{name: a, template: main}, {name: b, template: main}]]}",
]


@pytest.mark.parametrize("main", BRANCHES)
def test_a_branching_recursion_ends_with_its_first_branch_that_is_too_deep(main):
    run = world(main).play()
    nodes = run.workflow.status.nodes.values()
    assert run.workflow.status.phase in ("Failed", "Error")
    assert len(nodes) < 1500
    assert TOO_DEEP.message in {node.message for node in nodes}


def test_a_stop_ends_a_recursion():
    pause = task("p", "for=10", "continueOn: {failed: true}")
    run = world(f"steps: [[{pause}], [{{name: a, template: main}}, {{name: b, template: main}}]]")
    before = len(run.play(35).workflow.status.nodes)
    assert phase(run.edit(shutdown="Stop")) == "Failed"
    assert len(run.workflow.status.nodes) == before
