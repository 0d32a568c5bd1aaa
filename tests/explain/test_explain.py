"""`why` names the true cause, for each kind of failure and of wait."""

import json
import sys

import pytest

from tests.support.engine.world import START, World, workflow_of
from tiphys.base.errors import NotFound
from tiphys.explain.explain import explain
from tiphys.explain.wording import as_text
from tiphys.spec.types.status import (
    MutexHolding,
    MutexStatus,
    Node,
    NodeSynchronizationStatus,
    SynchronizationStatus,
)


def pod(name, *args, **fields):
    return {"name": name, "container": {"image": "x", "args": list(args)}, **fields}


LEAVES = [pod("ok"), pod("bad", "exit=3"), pod("late", "exit=4", "for=9"), pod("slow", "for=100")]


def call(name, template=None, **fields):
    return {"name": name, "template": template or name, **fields}


def dag(*tasks, name="main", **fields):
    return {"name": name, "dag": {"tasks": list(tasks)}, **fields}


def steps(*groups, name="main", **fields):
    return {"name": name, "steps": [g if isinstance(g, list) else [g] for g in groups], **fields}


def world(*templates, **spec):
    return World({"templates": [*templates, *LEAVES], **spec})


def why(played, node=""):
    return explain(played.workflow, node, now=played.now)


def kinds(explanation):
    return [(cause.name, cause.kind) for cause in explanation.causes]


def test_the_root_cause_lies_past_parents_and_attempts():
    inner = steps(call("ok"), call("bad"), name="inner", retryStrategy={"limit": 1})
    played = world(dag(call("inner"), call("after", "ok", depends="inner")), inner).play()
    (cause,) = why(played).causes
    assert (cause.name, cause.summary) == ("inner(1).bad", "failed with exit code 3")
    assert cause.details == ["This was the last of 2 attempts at inner: No more retries left."]
    assert cause.pod == played.steps["w.inner(1)[1].bad"].name


def test_a_failure_that_was_handled_is_no_cause():
    excused = call("excused", "bad", continueOn={"failed": True})
    caught = [call("bad"), call("catch", "ok", depends="bad.Failed")]
    late = call("late")
    for main in (dag(*caught, late), dag(excused, late), steps([excused, late])):
        assert kinds(why(world(main).play())) == [("late", "failed")]


def test_the_first_failure_comes_first_and_alike_items_are_one():
    played = world(dag(call("late"), call("many", "bad", withSequence={"count": 30}))).play()
    first, second = why(played).causes
    assert (first.name, first.alike, second.name) == ("many(0:0)", 29, "late")


def test_a_template_whose_own_output_is_broken_is_the_cause():
    outputs = {"parameters": [{"name": "x", "valueFrom": {"expression": "1 / asInt('a')"}}]}
    excused = call("bad", continueOn={"failed": True})
    played = world(steps(call("inner")), steps(excused, name="inner", outputs=outputs)).play()
    (cause,) = why(played).causes
    assert (cause.name, cause.kind) == ("inner", "error")
    assert "output parameter 'x'" in cause.summary


def test_an_exit_handler_an_invalid_spec_a_deadline_and_a_stop():
    assert kinds(why(world(steps(call("ok")), onExit="bad").play())) == [("onExit", "failed")]
    assert "template name 'nope' undefined" in as_text(why(world(steps(call("nope"))).play()))
    (late,) = why(world(steps(call("slow")), activeDeadlineSeconds=5).play()).causes
    assert (late.name, late.kind) == ("slow", "deadline")
    assert "The workflow has activeDeadlineSeconds: 5." in late.details
    stopped = world(steps(call("slow"))).play(5).edit(shutdown="Terminate").play()
    assert why(stopped).causes[0].summary == "was ended by a request to terminate the workflow"


@pytest.mark.parametrize(
    ("phase", "message", "kind"),
    [
        ("Failed", "main: OOMKilled (exit code 137)", "out-of-memory"),
        ("Failed", "OOMKilled (exit code 137)", "out-of-memory"),
        ("Failed", "The node was low on resource: memory.", "evicted"),
        ("Error", "pod deleted", "lost"),
        ("Error", "wait: Error (exit code 64): open /tmp/x: no such file", "error"),
        ("Pending", 'pods "w" is forbidden: exceeded quota: small, requested: pods=1', "quota"),
        ("Pending", 'ImagePullBackOff: Back-off pulling image "x"', "image"),
        ("Pending", "Unschedulable: 0/3 nodes are available: 3 Insufficient cpu.", "scheduler"),
        ("Pending", "PodInitializing", "starting"),
    ],
)
def test_what_a_pod_reports(phase, message, kind):
    workflow = workflow_of({"templates": [pod("main")]})
    workflow.status.phase = "Running" if phase == "Pending" else phase
    node = Node("w", "w", "w", "Pod", "main", phase=phase, message=message)
    node.started_at = workflow.metadata.creation_timestamp
    workflow.status.nodes["w"] = node
    assert kinds(explain(workflow, now=START)) == [("w", kind)]


def test_a_skipped_step_shows_its_condition_with_the_values():
    when = "{{steps.flip.outputs.result}} == {{workflow.parameters.side}}"
    played = world(
        steps(call("flip"), call("win", "ok", when=when)),
        pod("flip", "out=tails"),
        arguments={"parameters": [{"name": "side", "value": "heads"}]},
    ).play()
    (cause,) = why(played, "win").causes
    assert cause.summary.endswith("false: tails == heads")
    assert cause.details == [
        f"when: {when}",
        "steps.flip.outputs.result = tails",
        "workflow.parameters.side = heads",
    ]


def test_an_omitted_task_leads_to_the_failure_before_it():
    tasks = [call("bad"), call("b", "ok", depends="bad"), call("c", "inner", depends="b")]
    played = world(dag(*tasks), steps(call("deep", "ok"), name="inner")).play()
    answer = why(played, "c")
    assert kinds(answer) == [("c", "omitted"), ("bad", "failed")]
    assert answer.causes[0].details == ["b is Omitted."]
    assert kinds(why(played, "deep")) == [("deep", "not-reached"), *kinds(answer)]


@pytest.mark.parametrize("shape", ["dag", "steps"])
def test_a_step_without_a_node_waits_for_its_dependency(shape):
    tasks = [call("slow"), call("b", "ok", depends="slow"), call("c", "ok", depends="b")]
    main = dag(*tasks) if shape == "dag" else steps(call("slow"), call("b", "ok"), call("c", "ok"))
    played = world(main).play(10)
    answer = why(played, "c")
    assert kinds(answer) == [("c", "dependency"), ("slow", "running")]
    assert answer.causes[0].summary == f"waits for {'b' if shape == 'dag' else 'slow'} to end"
    assert kinds(why(played)) == [("slow", "running")]


@pytest.mark.parametrize("shape", [dag, lambda *calls, **more: steps(list(calls), **more)])
@pytest.mark.parametrize("owner", ["the workflow", "the template main"])
def test_a_parallelism_limit_and_who_fills_it(shape, owner):
    limit = {"parallelism": 2}
    own, spec = ({}, limit) if owner == "the workflow" else (limit, {})
    loop = call("many", "slow", withParam="{{workflow.parameters.items}}")
    items = {"parameters": [{"name": "items", "value": "[1,2,3,4,5]"}]}
    played = world(shape(loop, call("z", "ok"), **own), arguments=items, **spec).play(10)
    for asked in ("z", "many", ""):
        cause = why(played, asked).causes[0]
        assert cause.summary == f"waits for a slot, since {owner} has parallelism: 2"
        assert cause.details[0] == "Taken by many(0:1) and many(1:2)."
    assert "Items of its loop that have not begun: 3." in why(played, "many").causes[0].details


def test_a_backoff_says_when_it_ends_and_what_failed():
    flaky = pod("flaky", "exit=7", retryStrategy={"limit": 3, "backoff": {"duration": "1h"}})
    (cause,) = why(world(steps(call("flaky")), flaky).play(601)).causes
    assert cause.summary == "waits out a backoff of 1 hour 0 minutes before attempt 2"
    assert cause.details == [
        "That is due in 50 minutes 0 seconds.",
        "flaky(0) failed with exit code 7.",
    ]


def test_a_lock_names_its_present_holder_and_not_the_one_in_the_message():
    locked = pod("locked", "for=10", synchronization={"mutexes": [{"name": "m"}]})
    played = world(dag(call("turn", "locked", withSequence={"count": 8})), locked).play(15)
    assert played.node("w.turn(0:0)").id in played.node("w.turn(7:7)").message
    (cause,) = why(played, "turn(7:7)").causes
    assert cause.summary == "waits for the lock n/Mutex/m"
    assert cause.details == ["Held by turn(1:1) in this workflow."]


def test_a_whole_workflow_waits_for_a_lock_or_for_the_controller():
    waiter, holder = (workflow_of({"templates": [pod("main")]}) for _ in range(2))
    assert kinds(explain(waiter, now=START)) == [("w", "controller")]
    holder.metadata.name, holder.status.phase = "other", "Running"
    held = MutexStatus([MutexHolding("n/Mutex/m", "n/other")])
    holder.status.synchronization = SynchronizationStatus(held)
    waiter.status.phase = "Pending"
    waiter.status.message = "Waiting for n/Mutex/m lock. Lock status: 0/1"
    assert explain(waiter, now=START, others=[holder]).causes[0].details == ["Held by n/other."]
    waiter.status.message = "Workflow processing has been postponed because too many workflows"
    assert "Running now: n/other." in as_text(explain(waiter, now=START, others=[holder]))


def test_suspension():
    gate = {"name": "gate", "suspend": {}}
    assert kinds(why(world(steps(call("gate")), gate).play(5))) == [("gate", "suspended")]
    paused = world(steps(call("slow"), call("ok"))).play(5).edit(suspend=True).play(200)
    assert kinds(why(paused))[0] == ("w", "suspended")
    assert kinds(why(paused, "ok")) == [("ok", "suspended")]


def test_an_unknown_step_gets_a_suggestion():
    with pytest.raises(NotFound, match="Did you mean 'slow'"):
        why(world(steps(call("slow"))).play(1), "slwo")


def test_every_workflow_that_argo_ran_has_an_answer_for_each_node(shared):
    failed = 0
    for path in sorted((shared / "conformance/expected").glob("*.json")):
        record = json.loads(path.read_text())
        if not record.get("nodes"):
            continue
        workflow = from_record(record)
        for node in workflow.status.nodes:
            assert explain(workflow, node, now=START).causes, (path.name, node)
        if record["phase"] in ("Failed", "Error"):
            failed += 1
            for cause in explain(workflow, now=START).causes:
                assert "child '" not in cause.summary, path.name
    assert failed > 20


def from_record(record):
    """The records keep Argo's nodes, with names in place of IDs."""
    written = record["nodes"]
    workflow = workflow_of({})
    workflow.metadata.name = min(written, key=len)
    workflow.status.phase, workflow.status.message = record["phase"], record["message"]
    for name, node in written.items():
        workflow.status.nodes[name] = Node(
            id=name,
            name=name,
            display_name=node["displayName"],
            type=node["type"],
            phase=node["phase"],
            message=node.get("message", ""),
            boundary_id=node.get("boundary", ""),
            children=node.get("children"),
            started_at=workflow.metadata.creation_timestamp,
        )
    return workflow


@pytest.mark.parametrize("state", ["failed", "omitted", "locked", "dependent"])
def test_the_work_is_linear(state):
    def calls_for(size):
        chain = [call(f"t{n}", "ok", depends=f"t{n - 1}" if n else "many") for n in range(size)]
        loop = call("many", "slow" if state in ("locked", "dependent") else "bad")
        played = world(dag(loop | {"withSequence": {"count": size}}, *chain))
        played.play(5 if loop["template"] == "slow" else None)
        for node in played.workflow.status.nodes.values():
            if state == "locked" and node.type == "Pod":
                node.synchronization_status = NodeSynchronizationStatus("n/Mutex/m")
        count = 0

        def note(frame, event, argument):
            nonlocal count
            count += 1

        sys.setprofile(note)
        try:
            why(played, f"t{size - 1}" if state in ("omitted", "dependent") else "")
        finally:
            sys.setprofile(None)
        return count

    assert calls_for(800) < 4.5 * calls_for(200)
