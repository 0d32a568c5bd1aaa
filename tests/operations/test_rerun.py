"""A retry with an edited spec runs what it must, and refuses to keep what the edit changes."""

import pytest

from tests.support.engine.world import World, workflow_of
from tiphys.operations.replay import Replay
from tiphys.operations.requests import Refused
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import WorkflowTemplate

SPEC = """
arguments: {parameters: [{name: day, value: mon}, {name: code, value: "1"}]}
volumes: [{name: used, emptyDir: {}}, {name: spare, emptyDir: {}}]
templates:
- name: main
  dag:
    tasks:
    - {name: fetch, template: fetch, withItems: [a, b]}
    - name: build
      template: build
      depends: fetch
      arguments: {parameters: [{name: kept, value: k}, {name: redone, value: r}]}
    - {name: ship, template: ship, depends: build}
- name: build
  inputs: {parameters: [{name: kept}, {name: redone}]}
  steps:
  - [{name: compile, template: say, arguments: {parameters: [{name: x, value: "{{inputs.parameters.kept}}"}]}}]
  - [{name: check, template: check, arguments: {parameters: [{name: x, value: "{{inputs.parameters.redone}}"}]}}]
- name: fetch
  container: {image: fetcher, args: ["{{workflow.parameters.day}}"], volumeMounts: [{name: used, mountPath: /u}]}
- {name: say, inputs: {parameters: [{name: x}]}, container: {image: sayer}}
- name: check
  inputs: {parameters: [{name: x}]}
  retryStrategy: {limit: 1}
  container: {image: checker, args: ["exit={{workflow.parameters.code}}"]}
- {name: ship, container: {image: shipper}}
"""  # noqa: E501
FIXED = SPEC.replace('value: "1"', 'value: "0"')


def again(world, text=None, *from_nodes, **options):
    spec = text and workflow_of(text).spec
    world.retry(spec=spec, from_nodes=[*from_nodes], **options).play()
    assert world.workflow.status.phase == "Succeeded", world.workflow.status.message
    return sorted(name.rpartition(".")[2] for name in world.starts)


@pytest.mark.parametrize(
    ("old", "new", "ran"),
    [
        ("", "", "check(0) ship"),
        ("image: checker", "image: other", "check(0) ship"),
        ("  retryStrategy: {limit: 1}\n", "", "check ship"),
        ("value: r}", "value: other}", "check(0) ship"),
        ("{name: ship, template: ship,", "{name: send, template: ship,", "check(0) send"),
        ("    tasks:\n", "    tasks:\n    - {name: new, template: ship}\n", "check(0) new ship"),
        (
            "{name: spare, emptyDir: {}}",
            "{name: spare, emptyDir: {medium: Memory}}",
            "check(0) ship",
        ),
        ("volumes:", "parallelism: 1\nvolumes:", "check(0) ship"),
    ],
)
def test_an_edit_to_what_runs_again(old, new, ran):
    assert old in FIXED
    assert again(World(SPEC).play(), FIXED.replace(old, new)) == ran.split()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("fetcher", "other", "fetch(0:a) and 1 more: the edit changes container.image in its"),
        ("value: mon", "value: tue", "it uses the parameter day, which was 'mon' and would be"),
        ("value: k}", "value: other}", "build.compile: it uses the input kept"),
        ("[a, b]", "[a, b, c]", "the edit changes its withItems"),
        ("name: compile", "name: make", "build.compile: the edit removes or renames it"),
        ("  steps:\n", "  steps:\n  - [{name: first, template: ship}]\n", "the edit adds first"),
        ("depends: fetch", "depends: fetch.Succeeded", "build: the edit changes its depends"),
        ("{name: used, emptyDir: {}}", "{name: used, secret: {secretName: s}}", "volumes[used]"),
        ("volumes:", "serviceAccountName: x\nvolumes:", "spec.serviceAccountName"),
        ("volumes:", "templateDefaults: {timeout: 1h}\nvolumes:", "changes timeout"),
        ("volumes:", "entrypoint: ship\nvolumes:", "the entrypoint is no longer main"),
        ("  steps:\n", "  retryStrategy: {limit: 1}\n  steps:\n", "retryStrategy of its template"),
    ],
)
def test_an_edit_to_what_is_kept_is_refused_unless_that_runs_again(old, new, reason):
    edited = FIXED.replace(old, new)
    with pytest.raises(Refused) as refusal:
        again(World(SPEC).play(), edited)
    assert reason in str(refusal.value)
    world = World(SPEC).play()
    again(world, edited, affected_steps="rerun")
    assert world.phases() == World(edited).play().phases()


def test_a_workflow_that_succeeded_runs_from_the_named_step():
    world = World(FIXED).play()
    assert again(world, None, "build.compile") == ["check(0)", "compile", "ship"]
    assert again(world, None, "check(0)") == ["check(0)", "ship"]
    assert again(world, None, "fetch(1:b)") == ["check(0)", "compile", "fetch(1:b)", "ship"]
    with pytest.raises(Refused, match="Did you mean 'ship'"):
        again(world, None, "shop")
    with pytest.raises(Refused, match="Say with --from"):
        again(world, FIXED)


def test_an_edited_template_that_the_workflow_refers_to():
    library = WorkflowTemplate(metadata=ObjectMeta(name="t"), spec=workflow_of(SPEC).spec)
    mended = SPEC.replace("exit={{workflow.parameters.code}}", "exit=0")
    call = "[[{name: all, templateRef: {name: t, template: main}}]]"
    caller = f"{SPEC.partition('templates:')[0]}templates: [{{name: main, steps: {call}}}]"
    for spec in ("workflowTemplateRef: {name: t}", caller):
        edit = {"namespaced/t": workflow_of(mended).spec}
        assert again(World(spec, objects=[library]).play(), templates=edit) == ["check(0)", "ship"]
        edit = {"namespaced/t": workflow_of(mended.replace("sayer", "other")).spec}
        with pytest.raises(Refused, match=r"compile: the edit changes container\.image"):
            again(World(spec, objects=[library]).play(), templates=edit)


def test_a_replay_gives_each_step_as_it_was_run():
    hooked = SPEC.replace("withItems: [a, b]", "withItems: [a, b], onExit: ship")
    world = World(f"onExit: ship\nparallelism: 1\nactiveDeadlineSeconds: 99\n{hooked}").play()
    assert len(world.steps) == 8
    for step in world.steps.values():
        replayed = Replay(world.workflow, step.node_id, Config(), world.now + 1000).advance([])
        assert (replayed.name, replayed.template) == (step.name, step.template)
