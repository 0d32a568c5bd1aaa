"""A failure is never taken for a success, and a step never gets a tag in place of a value."""

import pytest
from msgspec import structs

from tests.support.engine.short_forms import does, given, world
from tiphys.engine.recursion import TOO_DEEP

DAEMON = "{name: daemon, daemon: true, container: {image: x, args: [for=3, exit=7]}}"


def task(name, what="out=1", more=""):
    return f"{{name: {name}, template: work, arguments: {does(what)}, {more}}}"


def phase(run):
    return run.play().workflow.status.phase


@pytest.mark.parametrize("loop", ["", "withItems: [1, 2]"])
@pytest.mark.parametrize(("wish", "ends"), [("", "Failed"), ("failed: true", "Succeeded")])
def test_a_daemon_that_crashes_fails_its_dag(loop, wish, ends):
    daemon = f"{{name: db, template: daemon, continueOn: {{{wish}}}, {loop}}}"
    use = task("use", "for=9", "dependencies: [db]")
    assert phase(world(f"dag: {{tasks: [{daemon}, {use}]}}", DAEMON)) == ends


@pytest.mark.parametrize(
    ("first", "second", "ends"),
    [
        ("", "continueOn: {failed: true}", "Failed"),
        ("continueOn: {failed: true}", "when: 1 == 2", "Succeeded"),
        ("continueOn: {error: true}", "continueOn: {failed: true}", "Failed"),
    ],
)
def test_continue_on_forgives_only_the_task_that_has_it(first, second, ends):
    tasks = [task("a", "exit=1", first), task("b", more=f"dependencies: [a], {second}")]
    assert phase(world(f"dag: {{tasks: [{', '.join(tasks)}]}}")) == ends


def test_continue_on_must_cover_every_item():
    loop = task("a", "exit={{item}}", "withItems: [64, 1], continueOn: {failed: true}")
    assert phase(world(f"dag: {{tasks: [{loop}]}}")) == "Error"


@pytest.mark.parametrize("shape", ["steps: [[%s]]", "dag: {tasks: [%s]}"])
def test_continue_on_does_not_forgive_a_stop_or_the_deadline(shape):
    main = shape % task("a", "for=100", "continueOn: {failed: true}")
    assert phase(world(main).play(5).edit(shutdown="Stop")) == "Failed"
    assert phase(world(main, activeDeadlineSeconds=5)) == "Failed"


def test_a_hook_of_the_workflow_that_cannot_start_is_an_error():
    hooks = {"h": {"template": "work", "expression": "asInt('x') > 0"}}
    run = world(f"steps: [[{task('a')}]]", hooks=hooks)
    assert (phase(run), "could not start" in run.workflow.status.message) == ("Error", True)


@pytest.mark.parametrize(
    ("field", "value"),
    [("outputs.parameters.o", "unset"), ("outputs.result", "")],
)
def test_an_exit_hook_gets_a_value_from_a_step_that_left_none(field, value):
    hook = f"hooks: {{exit: {{template: work, arguments: {does(f'out={{{{steps.a.{field}}}}}')}}}}}"
    run = world(f"steps: [[{task('a', 'exit=64', hook)}]]").play()
    assert given(run, "w[0].a.onExit") == f"out={value}"


EXPORT = """
name: export
container: {image: x}
outputs: {parameters: [{name: o, globalName: g, valueFrom: {path: /o}}]}
"""
SKIPPED = "{name: a, template: export, when: 1 == 2}"


@pytest.mark.parametrize("tag", ["{{%s}}", "{{=%s}}"])
def test_a_global_output_that_nothing_gave_is_empty_only_in_an_exit_handler(tag):
    reader = task("b", "out=" + tag % "workflow.outputs.parameters.g")
    run = world(f"steps: [[{SKIPPED}], [{reader}]]", EXPORT)
    assert phase(run) == "Failed"
    assert "no step that exports it has given it a value" in run.node("w[1].b").message
    run = world(
        f"steps: [[{SKIPPED}]]", EXPORT, f"{{name: bye, steps: [[{reader}]]}}", onExit="bye"
    )
    assert (phase(run), given(run, "w.onExit[0].b")) == ("Succeeded", "out=")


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
    assert TOO_DEEP in {node.message for node in nodes}


def test_a_stop_ends_a_recursion():
    pause = task("p", "for=10", "continueOn: {failed: true}")
    run = world(f"steps: [[{pause}], [{{name: a, template: main}}, {{name: b, template: main}}]]")
    before = len(run.play(35).workflow.status.nodes)
    assert phase(run.edit(shutdown="Stop")) == "Failed"
    assert len(run.workflow.status.nodes) == before
