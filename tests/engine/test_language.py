"""Exact values, refusals and limits. The order and outcome of steps are in tests/scenarios."""

import json

import pytest

from tests.support.engine.short_forms import does, given, world
from tiphys.spec import keys, names
from tiphys.spec.config.settings import Config
from tiphys.spec.yaml.reading import decode


@pytest.mark.parametrize("text", ['a"b', "a\\b", "a\nb", "é<&>"])
def test_a_field_of_an_item_arrives_as_plain_text(text):
    items = json.dumps([{"k": text}])
    step = f"name: a, template: work, withItems: {items}, arguments: {does('{{item.k}}')}"
    run = world(f"steps: [[{{{step}}}]]").play()
    (step,) = run.steps.values()
    assert step.template.container["args"] == [text]


def test_numbers_in_a_list_keep_their_digits():
    run = world(
        "steps: [[{name: a, template: work, withParam: '[20240131, 1.50, 12345678901234567890]',"
        f" arguments: {does('{{item}}')}}}]]"
    ).play()
    values = [step.template.container["args"][0] for step in run.steps.values()]
    assert values == ["20240131", "1.50", "12345678901234567890"]


def test_gathered_objects_keep_their_digits():
    writes = does('out={"id": 9007199254740993}')
    run = world(f"""
        steps:
        - [{{name: a, template: work, withItems: [1], arguments: {writes}}}]
        - [{{name: b, template: work, arguments: {does("{{steps.a.outputs.parameters.o}}")}}}]
    """).play()
    assert given(run, "w[1].b") == '[{"id":9007199254740993}]'


def test_stopping_a_long_loop_makes_no_node_for_each_item():
    run = world(
        "{parallelism: 2, steps: [[{name: a, template: work, withSequence: {count: 5000}}]]}"
    ).play(seconds=2.5)
    run.edit(shutdown="Stop").play()
    assert run.workflow.status.phase == "Failed"
    assert len(run.workflow.status.nodes) < 15


def test_the_message_says_why_a_deadline_is_not_retried_on_error():
    run = world(
        "{timeout: 5s, container: {image: x, args: [for=99]}}",
        templateDefaults={"retryStrategy": {"limit": 10, "retryPolicy": "OnError"}},
    ).play()
    assert list(run.starts) == ["w(0)"]
    assert "retryPolicy OnError does not cover the phase Failed" in run.workflow.status.message


@pytest.mark.parametrize(
    ("policy", "place"),
    [
        ("onError", "invalid spec: spec.templateDefaults.retryStrategy.retryPolicy: "),
        ("{{='on' + 'Error'}}", ""),
    ],
)
def test_a_misspelt_default_policy_is_refused_before_anything_runs(policy, place):
    defaults = {"retryStrategy": {"limit": 10, "retryPolicy": policy}}
    run = world("container: {image: x}", templateDefaults=defaults).play()
    assert run.workflow.status.message.startswith(f"{place}onError is not a valid RetryPolicy")
    assert not run.starts


def test_two_names_with_one_hash_get_distinct_ids_and_steps():
    seen = {}
    for number in range(10**6):
        name = f"t{number * 7919:x}"
        other = seen.setdefault(names.fnv1a(f"w.{name}"), name)
        if other != name:
            break
    tasks = [{"name": each, "template": "work"} for each in (other, name)]
    run = world(json.dumps({"dag": {"tasks": tasks}}))
    run.reloads = lambda: True
    run.play()
    assert len({step.name for step in run.steps.values()}) == 2
    assert run.workflow.status.progress == "2/2"


def test_a_path_that_holds_a_tag_can_itself_be_named():
    run = world("""
        inputs: {parameters: [{name: p, value: a}]}
        container: {image: x, args: ["{{outputs.parameters.o.path}}"]}
        outputs: {parameters: [{name: o, valueFrom: {path: "/{{inputs.parameters.p}}.txt"}}]}
    """).play()
    assert run.steps["w"].template.container["args"] == ["/a.txt"]


def test_endless_recursion_ends_at_the_depth_limit():
    run = world("steps: [[{name: again, template: main}]]").play()
    assert run.workflow.status.phase == "Failed"
    assert any("recursion depth" in node.message for node in run.workflow.status.nodes.values())


def test_an_endless_sequence_is_refused_at_once():
    run = world("dag: {tasks: [{name: a, template: work, withSequence: {count: 2000000000}}]}")
    assert "at most 1,000,000 items" in run.play().node("w.a").message


def test_an_invalid_workflow_fails_with_the_lint_message():
    status = world("steps: [[{name: a, template: wrok}]]").play().workflow.status
    assert status.phase == "Failed"
    assert status.message.startswith("invalid spec:")
    assert "wrok" in status.message


def test_a_restricted_controller_refuses_a_workflow_of_its_own_making():
    config = decode({"workflowRestrictions": {"templateReferencing": "Strict"}}, Config)
    run = world("container: {image: x}", config=config).play()
    assert "must use workflowTemplateRef" in run.workflow.status.message
    assert not run.starts


def test_defaults_reach_the_workflow_and_set_its_expiry():
    defaults = {"spec": {"ttlStrategy": {"secondsAfterCompletion": 60}, "onExit": "work"}}
    run = world(
        "container: {image: x}", config=decode({"workflowDefaults": defaults}, Config)
    ).play()
    assert "w.onExit" in run.starts
    assert run.workflow.metadata.annotations[keys.EXPIRES_AT] == "2030-01-01T00:01:02Z"
