"""Corners where Tiphys does better than Argo, and limits. The conformance suite has the rest."""

import json

import pytest

from tests.support.engine.short_forms import does, given, world
from tests.support.engine.world import START
from tiphys.spec import keys, names
from tiphys.spec.config.settings import Config
from tiphys.spec.yaml.reading import decode


def test_a_task_that_errs_on_its_outputs_is_not_hidden_by_an_omitted_leaf():
    run = world(
        "dag: {tasks: [{name: a, template: inner}, {name: b, template: work, depends: a}]}",
        """
        name: inner
        steps: [[{name: s, template: work}]]
        outputs: {parameters: [{name: number, valueFrom: {expression: "asInt('x')"}}]}
        """,
    ).play()
    assert run.workflow.status.phase == "Error"
    assert run.node("w.b").phase == "Omitted"


@pytest.mark.parametrize("text", ['a"b', "a\\b", "a\nb", "é<&>"])
def test_a_field_of_an_item_arrives_as_plain_text(text):
    items = json.dumps([{"k": text}])
    step = f"name: a, template: work, withItems: {items}, arguments: {does('{{item.k}}')}"
    run = world(f"steps: [[{{{step}}}]]").play()
    (step,) = run.steps.values()
    assert step.template.container["args"] == [text]


def test_no_item_runs_if_one_lacks_a_field():
    step = f"name: a, template: work, arguments: {does('{{item.k}}')}"
    run = world(f"""steps: [[{{{step}, withParam: '[{{"k": 1}}, {{"j": 2}}]'}}]]""").play()
    assert run.workflow.status.message == "failed to resolve {{item.k}}"
    assert not run.starts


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


def test_a_loop_whose_items_are_all_skipped_gives_its_defaults():
    run = world(f"""
        steps:
        - [{{name: a, template: work, withItems: [1], when: "{{{{item}}}} == 2"}}]
        - [{{name: b, template: work, arguments: {does("{{steps.a.outputs.parameters.o}}")}}}]
    """).play()
    assert given(run, "w[1].b") == '["unset"]'


def test_a_retried_item_is_gathered_once_and_a_hook_gets_the_last_attempt():
    run = world(
        f"""
        steps:
        - - name: a
            template: flaky
            withItems: [x, z]
            hooks:
              exit: {{template: work, arguments: {does("{{steps.a.outputs.parameters.o}}")}}}
        - [{{name: b, template: work, arguments: {does("{{steps.a.outputs.parameters.o}}")}}}]
        """,
        """
        name: flaky
        retryStrategy: {limit: 1}
        container: {image: x, args: ["exit={{=retries == '0' ? 1 : 0}}", "out=try{{retries}}"]}
        outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}
        """,
    ).play()
    assert given(run, "w[1].b") == '["try1","try1"]'
    assert given(run, "w[0].a(0:x).onExit") == "try1"


def test_a_missing_output_is_an_error_and_not_an_endless_wait():
    run = world(f"""
        dag:
          tasks:
          - {{name: a, template: work}}
          - {{name: b, template: work, depends: a, arguments: {does("{{tasks.a.hostNodeName}}")}}}
    """).play()
    assert run.node("w.b").message == "failed to resolve {{tasks.a.hostNodeName}}"
    assert run.workflow.status.phase == "Error"


def test_a_memoized_template_with_retries_is_cached():
    run = world(
        "steps: [[{name: a, template: kept}], [{name: b, template: kept}]]",
        """
        name: kept
        retryStrategy: {limit: 1}
        memoize: {key: k, cache: {configMap: {name: c}}}
        container: {image: x}
        """,
    ).play()
    assert list(run.starts) == ["w[0].a(0)"]
    assert run.node("w[1].b").memoization_status.hit


def test_a_waiter_names_the_holder_and_gets_the_mutex_when_the_holder_fails():
    run = world(
        "dag: {tasks: [{name: a, template: locked}, {name: b, template: locked}]}",
        """
        name: locked
        synchronization: {mutexes: [{name: m}]}
        container: {image: x, args: [exit=1, for=5]}
        """,
    ).play(seconds=2)
    assert run.node("w.b").phase == "Pending"
    assert run.node("w.b").message.endswith(f"Held by n/w/{run.node('w.a').id}")
    assert run.play().starts == {"w.a": 1, "w.b": 1}
    assert run.most_at_once == 1


def test_the_exit_handler_runs_after_the_deadline():
    run = world(
        f"steps: [[{{name: a, template: work, arguments: {does('for=500')}}}]]",
        activeDeadlineSeconds=10,
        onExit="work",
    ).play()
    assert run.node("w[0].a").message == "Step exceeded its deadline"
    assert run.node("w.onExit").phase == "Succeeded"
    assert (run.workflow.status.phase, run.now) == ("Failed", START + 11)


@pytest.mark.parametrize(("shutdown", "has_exit_handler"), [("Stop", True), ("Terminate", False)])
def test_a_suspended_workflow_can_be_shut_down(shutdown, has_exit_handler):
    run = world(
        "steps: [[{name: a, template: work}], [{name: b, template: work}]]", onExit="work"
    ).play(seconds=0.5)
    run.edit(suspend=True).play(seconds=60)
    assert list(run.starts) == ["w[0].a"]
    run.edit(shutdown=shutdown).play()
    assert run.workflow.status.message == f"Stopped with strategy '{shutdown}'"
    assert ("w.onExit" in run.starts) == has_exit_handler
    assert "w[1].b" not in run.starts


def test_stopping_a_long_loop_makes_no_node_for_each_item():
    run = world(
        "{parallelism: 2, steps: [[{name: a, template: work, withSequence: {count: 5000}}]]}"
    ).play(seconds=2.5)
    run.edit(shutdown="Stop").play()
    assert run.workflow.status.phase == "Failed"
    assert len(run.workflow.status.nodes) < 15


def test_a_daemon_alone_does_not_use_up_the_parallelism():
    run = world(
        "steps: [[{name: d, template: server}], [{name: a, template: work}]]",
        "{name: server, daemon: true, container: {image: x, args: [for=9999]}}",
        parallelism=1,
    ).play()
    assert (run.workflow.status.phase, run.now) == ("Succeeded", START + 1)


def test_a_ready_daemon_releases_its_dependants_in_a_dag():
    run = world(
        f"""
        dag:
          tasks:
          - {{name: d, template: server}}
          - {{name: a, template: work, depends: d, arguments: {does("{{tasks.d.ip}}")}}}
        """,
        "{name: server, daemon: true, container: {image: x, args: [for=9999]}}",
    ).play()
    assert given(run, "w.a") == "::1"
    assert run.node("w.d").phase == "Succeeded"
    assert not run.reports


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


def test_backoff_grows_to_its_cap_even_without_a_limit():
    run = world("""
        retryStrategy: {backoff: {duration: 10s, factor: 3, cap: 1m}}
        container: {image: x, args: ["exit={{=retries == '4' ? 0 : 1}}"]}
    """).play()
    assert run.now - START == 5 + 10 + 30 + 60 + 60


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


def test_a_metric_is_emitted_once_and_a_bad_one_becomes_a_condition():
    run = world("""
        container: {image: x, args: [for=7]}
        metrics:
          prometheus:
          - {name: took, help: h, gauge: {value: "{{duration}}"}}
          - {name: bad, help: h, counter: {value: "{{status}}"}}
    """).play()
    assert [(sample.name, sample.value) for sample in run.samples] == [("took", 7)]
    assert "'Succeeded' is not a number" in run.workflow.status.conditions[0].message
