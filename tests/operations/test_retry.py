"""What a retry and a memoized resubmit keep and run again, case by case."""

import pytest
from msgspec import structs

from tests.support.engine.graphs import finished
from tests.support.engine.world import World, by_arguments
from tiphys.explain.explain import explain
from tiphys.operations.admit import admit
from tiphys.operations.carry_on import complete_reopening
from tiphys.operations.collected import collected_artifacts
from tiphys.operations.lost import Losses
from tiphys.operations.replay import Replay
from tiphys.operations.requests import (
    AffectedSteps,
    Refused,
    ResubmitOptions,
    RetryOptions,
)
from tiphys.operations.resubmit import resubmit
from tiphys.operations.retry import retry
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.locations import key_of
from tiphys.spec.yaml.reading import parse_yaml

TEMPLATES = """
- {name: ok, container: {image: x}, outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}}
- {name: bad, container: {image: x, args: [exit=1]}}
- {name: flaky, container: {image: x}, outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}}
- {name: daemon, daemon: true, container: {image: x, args: [for=1000]}}
- {name: say, inputs: {parameters: [{name: x}]}, container: {image: x}}
- {name: day, container: {image: x, args: ["out={{workflow.parameters.day}}"]}}
- {name: mount, container: {image: x, volumeMounts: [{name: work, mountPath: /w}]}}
- {name: look, container: {image: x, volumeMounts: [{name: work, mountPath: /w, readOnly: true}]}}
- {name: make, container: {image: x}, outputs: {artifacts: [{name: f, path: /f}]}}
- name: take
  inputs: {artifacts: [{name: f, path: /f}]}
  container: {image: x}
  outputs: {artifacts: [{name: f, path: /f}]}
"""
HEADER = """
arguments: {parameters: [{name: day, value: mon}]}
volumeClaimTemplates: [{metadata: {name: work}}]
"""
BOTH = pytest.mark.parametrize("how", ["retry", "resubmit_memoized"])


class Flaky(World):
    """A step whose template or input is `flaky` fails until the workflow is run again."""

    def __init__(self, main, *others, fault=1, **spec):
        own = [{"name": "main", **parse_yaml(main)}, *map(parse_yaml, others)]
        written = {**parse_yaml(HEADER), "templates": own + parse_yaml(TEMPLATES), **spec}
        super().__init__(written, behave=self._behave)
        self.fault = fault
        self.play()

    def _behave(self, step):
        words = [step.template.name, *(each.value for each in step.template.inputs.parameters)]
        return (1, self.fault, "1") if "flaky" in words else by_arguments(step)

    def again(self, how="retry", ends="Succeeded", **options):
        """The steps that run."""
        self.fault = 0
        getattr(self, how)(**options).play()
        assert self.workflow.status.phase == ends, self.workflow.status.message
        return " ".join(sorted(name.rpartition(".")[2] for name in self.starts))

    def condition(self, kind):
        return next((c.message for c in self.workflow.status.conditions if c.type == kind), None)


def steps(*groups):
    return f"steps: [{', '.join(f'[{group}]' for group in groups)}]"


def dag(*tasks):
    return f"dag: {{tasks: [{', '.join(tasks)}]}}"


def call(name, template, more=""):
    return f"{{name: {name}, template: {template}, {more}}}"


def saying(text):
    return f'arguments: {{parameters: [{{name: x, value: "{text}"}}]}}'


def taking(step):
    source = f"{{{{steps.{step}.outputs.artifacts.f}}}}"
    return f'arguments: {{artifacts: [{{name: f, from: "{source}"}}]}}'


FORGIVEN = "continueOn: {failed: true, error: true}"
CASES = {
    "a failure whose handler succeeded": (
        dag(
            call("a", "flaky"),
            call("alert", "ok", "depends: a.Failed"),
            call("b", "ok", "depends: a.Succeeded"),
        ),
        "a b",
    ),
    "a step that depends on a kept success": (
        dag(call("a", "ok"), call("b", "flaky", "depends: a.Succeeded")),
        "b",
    ),
    "only the item that failed": (
        steps(call("a", "say", f"withItems: [ok, flaky], {saying('{{item}}')}"), call("b", "ok")),
        "a(1:flaky) b",
    ),
    "not a forgiven failure that the run built on": (
        steps(call("a", "bad", FORGIVEN), call("b", "ok"), call("c", "flaky")),
        "c",
    ),
    "not one that `depends` is indifferent to": (
        dag(
            call("a", "bad"),
            call("b", "ok", "depends: a.Failed || a.Succeeded"),
            call("c", "flaky", "depends: b && (a.Failed || a.Succeeded)"),
        ),
        "c",
    ),
    "a forgiven failure that nothing built on": (
        steps(call("a", "flaky", FORGIVEN), call("b", "flaky")),
        "a b",
    ),
    "a forgiven failure that a later step turned into the run's": (
        steps(
            call("a", "flaky", FORGIVEN),
            call("report", "ok"),
            call("verdict", "bad", 'when: "{{steps.a.status}} != Succeeded"'),
        ),
        "a report",
    ),
    "a daemon, but not the steps that it has served": (
        steps(call("db", "daemon"), call("seed", "ok"), call("use", "flaky")),
        "db use",
    ),
    "a daemon's client, if a later one may read what it stored": (
        steps(
            call("db", "daemon"),
            call("plain", "ok"),
            call("seed", "say", saying("{{steps.db.ip}}")),
            call("fails", "flaky"),
            call("use", "say", saying("{{steps.db.ip}}")),
        ),
        "db fails seed use",
    ),
    "not the last of a daemon's clients": (
        steps(
            call("db", "daemon"), call("seed", "say", saying("{{steps.db.ip}}")), call("b", "flaky")
        ),
        "b db",
    ),
    "not a daemon that no such step follows": (
        dag(call("db", "daemon"), call("use", "ok", "depends: db.Daemoned"), call("b", "flaky")),
        "b",
    ),
}


@BOTH
@pytest.mark.parametrize("case", CASES)
def test_what_runs_again(case, how):
    main, ran = CASES[case]
    assert Flaky(main).again(how) == ran


def test_a_daemon_that_fails_to_start_again_fails_the_run():
    world = Flaky(
        dag(
            call("db", "daemon"),
            call("a", "ok", "depends: db"),
            call("b", "flaky", "depends: a"),
        )
    )
    world.behave = lambda step: (1, 64 if step.template.daemon else 0, "1")
    world.again(ends="Error")


def test_reopened_templates_wait_for_their_slots():
    inner = "{name: inner, " + steps(call("a", "ok"), call("b", "flaky")) + "}"
    world = Flaky("parallelism: 1\n" + steps(call("each", "inner", "withItems: [1, 2, 3]")), inner)
    assert (world.again(), world.most_at_once) == ("b b b", 1)


def test_attempts_start_afresh_and_hooks_fire_again():
    sturdy = "{name: sturdy, retryStrategy: {limit: 1}, " + steps(call("a", "flaky")) + "}"
    hooks = {"lost": {"template": "ok", "expression": "workflow.status == 'Failed'"}}
    world = Flaky(steps(call("s", "sturdy", "onExit: ok")), sturdy, hooks=hooks)
    world.retry().play()
    assert sorted(world.starts) == [
        "w.hooks.lost",
        "w[0].s(0)[0].a",
        "w[0].s(1)[0].a",
        "w[0].s.onExit",
    ]


def test_a_discarded_global_output_is_gone():
    output = "{parameters: [{name: o, globalName: g, valueFrom: {path: /o}}]}"
    export = f"{{name: export, container: {{image: x}}, outputs: {output}}}"
    main = dag(
        call("a", "flaky"),
        call("alert", "export", "depends: a.Failed"),
        call("b", "ok", "depends: a"),
    )
    world = Flaky(main, export)
    assert world.workflow.status.outputs is not None
    world.again()
    assert world.workflow.status.outputs is None


USES_DAY = steps(call("a", "day"), call("b", "ok"), call("c", "flaky"))


@BOTH
def test_a_new_value_is_refused_for_a_kept_step_that_used_the_old_one(how):
    with pytest.raises(AffectedSteps, match="a: it uses the parameter day, which was 'mon'"):
        Flaky(USES_DAY).again(how, parameters=["day=tue"], affected_steps="refuse")
    assert Flaky(USES_DAY).again(how, parameters=["day=mon"], affected_steps="refuse") == "c"
    assert Flaky(USES_DAY).again(how, parameters=["other=1"], affected_steps="refuse") == "c"
    assert Flaky(USES_DAY).again(how, parameters=["day=tue"], affected_steps="rerun") == "a b c"


@BOTH
def test_kept_steps_that_had_the_old_value_are_recorded(how):
    world = Flaky(USES_DAY)
    assert world.again(how, parameters=["day=tue"]) == "c"
    said = "ran with the old value 'mon' of the parameter day"
    assert world.condition("OldParameterValues") == f"a {said}"
    for asked in ("", "a"):
        causes = explain(world.workflow, asked, now=world.now).causes
        assert ("old-value", "a", said) in [(c.kind, c.name, c.summary) for c in causes]


def test_the_record_lasts_until_the_step_has_the_value_in_force():
    main = steps(call("a", "day"), call("c", "bad"))
    world = Flaky(main)
    for day in ("tue", "wed"):
        world.again(ends="Failed", parameters=[f"day={day}"])
        assert "'mon'" in world.condition("OldParameterValues")
    step = Replay(world.workflow, world.node("w[0].a").id, Config(), world.now).advance([])
    assert step.template.container["args"] == ["out=mon"]
    assert world.again(ends="Failed", parameters=["day=mon"], affected_steps="refuse") == "c"
    assert world.condition("OldParameterValues") is None
    world.again(ends="Failed", parameters=["day=tue"])
    assert world.again(ends="Failed", affected_steps="rerun") == "a c"
    assert world.condition("OldParameterValues") is None


def test_only_the_steps_that_a_value_reaches_are_affected():
    inner = "{name: inner, inputs: {parameters: [{name: x}]}, " + dag(
        call("plain", "ok"), call("uses", "say", saying("{{inputs.parameters.x}}"))
    )
    main = dag(call("a", "inner", saying("{{workflow.parameters.label}}")), call("b", "flaky"))
    values = [
        {"name": "day", "value": "mon"},
        {"name": "label", "value": "{{workflow.parameters.day}}"},
    ]
    world = Flaky(main, inner + "}", arguments={"parameters": values})
    assert world.again(parameters=["day=tue"], affected_steps="rerun") == "b uses"


@pytest.mark.parametrize("shape", [steps, dag])
def test_a_loop_that_goes_on_is_expanded_from_the_new_value(shape):
    loop = call("a", "say", 'withParam: "{{workflow.parameters.day}}", ' + saying("{{item}}"))
    arguments = {"parameters": [{"name": "day", "value": '["ok", "flaky"]'}]}
    world = Flaky(shape(f"{loop}, {call('b', 'ok')}"), arguments=arguments)
    assert world.again(parameters=['day=["make"]']) == "a(0:make)"
    assert not any("0:ok" in name for name in world.phases())


WRITES = steps(call("plain", "ok"), call("write", "mount"), call("c", "flaky"), call("d", "look"))


def test_the_steps_that_filled_a_claim_run_again_once_it_is_gone():
    assert Flaky(WRITES).again() == "c d"
    assert Flaky(WRITES).again("resubmit_memoized") == "c d write"
    collected = {"strategy": "OnWorkflowCompletion"}
    world = Flaky(WRITES, volumeClaimGC=collected)
    assert world.again() == "c d write"
    assert "write, since the volume claim work is gone" in world.condition("StepsRepeated")
    assert Flaky(WRITES, fault=0).again(from_nodes=["d"]) == "c d write"
    unread = steps(call("write", "mount"), call("c", "flaky"))
    assert Flaky(unread, volumeClaimGC=collected).again() == "c"


def collect(world):
    for node in world.workflow.status.nodes.values():
        if node.outputs and node.type == "Pod":
            gone = [structs.replace(each, deleted=True) for each in node.outputs.artifacts]
            node.outputs = structs.replace(node.outputs, artifacts=gone)
    return world


@BOTH
def test_the_steps_that_made_a_needed_artifact_run_again_once_it_is_gone(how):
    main = steps(
        call("unread", "make"),
        call("a", "make"),
        call("b", "take", taking("a")),
        call("c", "flaky"),
        call("d", "take", taking("b")),
    )
    assert Flaky(main).again(how) == "c d"
    assert collect(Flaky(main)).again(how) == "a b c d"
    world = Flaky(main)
    lost = Losses(artifacts={key_of(world.node("w[2].b").outputs.artifacts[0])})
    result = retry(world.workflow, world.now, RetryOptions(), losses=lost)
    assert result.repeated.endswith("b, since its artifact f is gone")


def test_an_artifact_that_is_read_by_its_key_is_needed_too():
    file = '{artifacts: [{name: f, path: /f, s3: {key: "{{workflow.uid}}/f"}}]}'
    put = f"{{name: put, container: {{image: x}}, outputs: {file}}}"
    get = f"{{name: get, container: {{image: x}}, inputs: {file}}}"
    main = steps(call("a", "put"), call("b", "flaky"), call("c", "get"))
    assert collect(Flaky(main, put, get)).again() == "a b c"


CACHED = """
name: cached
memoize: {key: k, cache: {configMap: {name: c}}}
container: {image: x, args: [out=old]}
outputs: {parameters: [{name: o, valueFrom: {path: /o}}], artifacts: [{name: f, path: /f}]}
"""


def test_a_memoized_step_that_is_asked_for_runs():
    assert Flaky(steps(call("a", "cached")), CACHED).again(from_nodes=["a"]) == "a"


def test_an_edited_memoized_step_neither_reads_nor_fills_the_cache():
    main = steps(call("first", "ok"), call("a", "cached"))
    world = Flaky(main, CACHED)
    assert world.again(from_nodes=["first"]) == "first"
    edit = Flaky(main, CACHED.replace("out=old", "out=new")).workflow.spec
    for spec in (edit, None):
        assert world.again(from_nodes=["first"], spec=spec) == "a first"
        assert world.node("w[1].a").outputs.parameters[0].value == "new"
    assert world.cache["k"].outputs.parameters[0].value == "old"


def test_artifact_gc_knows_the_artifacts_of_removed_steps_and_not_those_of_hits():
    main = dag(
        call("a", "flaky"),
        call("alert", "make", "depends: a.Failed"),
        call("b", "cached", "depends: a"),
        call("hit", "cached", "depends: b"),
    )
    world = Flaky(main, CACHED, artifactGC={"strategy": "OnWorkflowDeletion"})
    alert = world.steps["w.alert"].name
    world.again()
    found = sorted(key_of(each.artifact) for each in collected_artifacts(world.workflow))
    assert found == sorted([alert, world.steps["w.b"].name])
    world.workflow.metadata.uid = "of-a-copy"
    assert len(collected_artifacts(world.workflow)) == 1


def test_a_run_that_argo_reopened_gets_its_daemon_and_hooks_back():
    hooks = {"lost": {"template": "ok", "expression": "workflow.status == 'Failed'"}}
    world = Flaky(steps(call("db", "daemon"), call("use", "flaky")), hooks=hooks)
    status = world.workflow.status
    del status.nodes[world.node("w[1].use").id]
    status.phase = ""
    world.node("w").phase = world.node("w[1]").phase = "Running"
    assert complete_reopening(world.workflow, world.now)
    assert not complete_reopening(world.workflow, world.now)
    world.starts.clear()
    world.reload()
    assert sorted(world.play().starts) == ["w.hooks.lost", "w[0].db", "w[1].use"]


def test_argo_reopening_a_run_that_we_once_retried_is_completed_and_settles():
    server = """{name: server, daemon: true, retryStrategy: {limit: 1},
        container: {image: x, args: [for=1000]}}"""
    world = Flaky(steps(call("db", "server"), call("use", "flaky")), server)
    world.again()
    status = world.workflow.status
    del status.nodes[world.node("w[1].use").id]
    status.phase = ""
    world.node("w").phase = world.node("w[1]").phase = "Running"
    assert complete_reopening(world.workflow, world.now)
    assert not complete_reopening(world.workflow, world.now)


def test_a_step_that_argo_reused_counts_as_the_success_that_it_was():
    world = Flaky(dag(call("a", "ok"), call("b", "flaky", "depends: a.Succeeded")))
    node = world.node("w.a")
    node.type, node.phase, node.message = "Skipped", "Skipped", "original pod: w-1"
    assert world.again() == "b"


def test_the_workflow_is_left_as_one_that_has_yet_to_run():
    world = Flaky(USES_DAY)
    workflow, written = world.workflow, world.workflow.spec
    workflow.spec = structs.replace(
        written, shutdown="Stop", suspend=True, active_deadline_seconds=0
    )
    workflow.status.stored_workflow_template_spec = workflow.spec
    retry(workflow, world.now, RetryOptions())
    assert workflow.spec == workflow.status.stored_workflow_template_spec == written
    assert (workflow.status.phase, workflow.status.finished_at) == ("", None)
    assert workflow.metadata.labels == {}
    assert keys.EXPIRES_AT not in workflow.metadata.annotations
    assert workflow.metadata.annotations[keys.RUN_NUMBER] == "3"


def test_selected_successes_run_again():
    options = {"restart_successful": True, "node_field_selector": "displayName=b"}
    assert Flaky(USES_DAY).again(**options) == "b c"


def test_nodes_with_cycles_and_no_templates_do_no_harm():
    workflow = finished("w DAG Failed - w.a w.gone \n w.a Pod Failed w w.b \n w.b Pod Failed w w.a")
    retry(workflow, 0, RetryOptions())
    assert workflow.status.nodes == {}


def test_a_long_chain_of_diamonds_needs_no_recursion_and_no_search_of_every_path():
    tasks = [call("first", "ok"), call("t0a", "flaky"), call("t0b", "flaky")]
    for level in range(1, 1500):
        needs = f"dependencies: [t{level - 1}a, t{level - 1}b]"
        tasks += [call(f"t{level}{side}", "ok", needs) for side in "ab"]
    world = Flaky(dag(*tasks)).retry()
    assert world.phases() == {"w": "Running", "w.first": "Succeeded"}


@pytest.mark.parametrize(
    ("phase", "options", "words"),
    [
        ("Running", {}, "in phase Running"),
        ("Succeeded", {}, "To retry a succeeded workflow"),
        ("Succeeded", {"restart_successful": True}, "To retry a succeeded workflow"),
        ("Failed", {"restart_successful": True, "node_field_selector": "name=x"}, "no node match"),
        ("Failed", {"restart_successful": True, "node_field_selector": "nme=x"}, "no field 'nme'"),
        ("Failed", {"parameters": ["x"]}, "NAME=VALUE"),
        ("Failed", {"affected_steps": "kep"}, "should be keep, rerun or refuse"),
    ],
)
def test_refusals_say_why(phase, options, words):
    with pytest.raises(Refused, match=words):
        retry(finished("w Pod Failed -", phase), 0, RetryOptions(**options))


def test_a_resubmission_copies_the_spec_and_not_the_run():
    old = Flaky(USES_DAY).workflow
    written, old.spec = old.spec, structs.replace(old.spec, shutdown="Terminate", suspend=True)
    new = resubmit(old, ResubmitOptions(priority=3))
    admit(new)
    assert new.spec == structs.replace(written, priority=3)
    assert (new.metadata.generate_name, new.metadata.name, new.status.nodes) == ("w-", "", {})
    assert new.metadata.labels == {keys.RESUBMITTED_FROM: "w"}


def test_a_reused_step_has_no_pod_and_keeps_its_phase():
    world = Flaky(USES_DAY)
    old = world.workflow
    before, original = world.phases(), world.node("w[1].b")
    world.again("resubmit_memoized")
    kept = world.node("again[1].b")
    assert (kept.type, kept.phase, kept.outputs) == ("Skipped", "Succeeded", original.outputs)
    assert kept.message == f"original pod: {original.id}"
    assert world.workflow.status.progress == "3/3"
    assert {node.name: node.phase for node in old.status.nodes.values()} == before
    with pytest.raises(Refused, match="must be Failed/Error"):
        world.resubmit_memoized()
