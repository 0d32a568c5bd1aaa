import pytest

from tests.engine.operations.graphs import finished, phases
from tiphys.engine.operations.requests import Refused, ResubmitOptions, RetryOptions
from tiphys.engine.operations.resubmit import resubmit
from tiphys.engine.operations.retry import retry
from tiphys.spec import keys
from tiphys.spec.names import node_id
from tiphys.spec.values import Outputs
from tiphys.spec.workflow_spec import WorkflowSpec

NOW = 1_800_000_000
DAG = """
w         DAG        Failed     -  w.a
w.a       Pod        Succeeded  w  w.b w.c
w.b       TaskGroup  Failed     w  w.b(0) w.b(1)
w.b(0)    Pod        Succeeded  w  w.d
w.b(1)    Pod        Failed     w  w.d
w.c       Pod        Succeeded  w  w.d
w.d       Skipped    Omitted    w
w.onExit  Pod        Succeeded  -
"""
KEPT = {"w": "Running", "w.a": "Succeeded", "w.c": "Succeeded"}


def retried(table, phase="Failed", **options):
    workflow = finished(table, phase)
    retry(workflow, NOW, RetryOptions(**options))
    return phases(workflow)


def test_failures_their_followers_and_the_exit_handler_go():
    assert retried(DAG) == KEPT | {"w.b": "Running", "w.b(0)": "Succeeded"}


def test_new_parameters_expand_a_failed_loop_again():
    assert retried(DAG, parameters=["n=3"]) == KEPT | {"w.b": "Running"}


def test_selected_successes_go_too():
    options = {"restart_successful": True, "node_field_selector": "displayName=a"}
    assert retried(DAG, **options) == {"w": "Running"}


def test_the_workflow_is_left_as_one_that_has_yet_to_run():
    workflow = finished(DAG)
    workflow.spec = WorkflowSpec(shutdown="Stop", active_deadline_seconds=0)
    workflow.status.stored_workflow_template_spec = workflow.spec
    workflow.metadata.annotations = {keys.RUN_NUMBER: "4", keys.EXPIRES_AT: "never"}
    retry(workflow, NOW, RetryOptions())
    assert workflow.spec == workflow.status.stored_workflow_template_spec == WorkflowSpec()
    assert (workflow.status.phase, workflow.status.finished_at) == ("", None)
    assert workflow.metadata.labels == {"team": "a"}
    assert workflow.metadata.annotations == {keys.RUN_NUMBER: "5"}


CASES = {
    "a failure that the workflow got past stays": (
        """
        w       Steps      Failed     -  w[0]
        w[0]    StepGroup  Succeeded  w  w[0].a
        w[0].a  Pod        Failed     w  w[1]
        w[1]    StepGroup  Failed     w  w[1].b w[1].c
        w[1].b  Pod        Succeeded  w
        w[1].c  Pod        Failed     w
        """,
        {
            "w": "Running",
            "w[0]": "Succeeded",
            "w[0].a": "Failed",
            "w[1]": "Running",
            "w[1].b": "Succeeded",
        },
    ),
    "attempts go together, or stay together": (
        """
        w       DAG    Failed     -  w.a w.b
        w.a     Retry  Succeeded  w  w.a(0) w.a(1)
        w.a(0)  Pod    Failed     w
        w.a(1)  Pod    Succeeded  w
        w.b     Retry  Failed     w  w.b(0) w.b(1)
        w.b(0)  Pod    Error      w
        w.b(1)  Pod    Failed     w
        """,
        {
            "w": "Running",
            "w.a": "Succeeded",
            "w.a(0)": "Failed",
            "w.a(1)": "Succeeded",
            "w.b": "Running",
        },
    ),
    "only the last attempt at a DAG is taken up": (
        """
        w       Retry  Failed  -     w(0) w(1)
        w(0)    DAG    Failed  -     w(0).a
        w(0).a  Pod    Failed  w(0)
        w(1)    DAG    Failed  -     w(1).a
        w(1).a  Pod    Failed  w(1)
        """,
        {"w": "Running", "w(0)": "Failed", "w(0).a": "Failed", "w(1)": "Running"},
    ),
    "a step's own hook does not make up for its failure": (
        """
        w           DAG  Failed     -  w.a
        w.a         Pod  Failed     w  w.a.onExit
        w.a.onExit  Pod  Succeeded  w
        """,
        {"w": "Running"},
    ),
    "a container set goes whole": (
        """
        w      DAG        Failed     -    w.a
        w.a    Pod        Failed     w    w.a.x
        w.a.x  Container  Succeeded  w.a  w.a.y
        w.a.y  Container  Failed     w.a
        """,
        {"w": "Running"},
    ),
    "a stopped suspension waits again": (
        "w DAG Failed - w.a \n w.a Suspend Failed w",
        {"w": "Running"},
    ),
    "a workflow that was stopped between steps goes on": (
        "w DAG Failed - w.a \n w.a Pod Succeeded w w.b \n w.b Skipped Omitted w",
        {"w": "Running", "w.a": "Succeeded"},
    ),
    "a single pod goes": ("w Pod Failed -", {}),
    "cycles and missing nodes do no harm": (
        "w DAG Failed - w.a w.gone \n w.a Pod Failed w w.b \n w.b Pod Failed w w.a",
        {"w": "Running"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_a_retry_keeps(case):
    table, expected = CASES[case]
    assert retried(table) == expected


def test_a_long_chain_of_diamonds_needs_no_recursion_and_no_search_of_every_path():
    lines = ["w DAG Failed - w.0a w.0b"]
    for level in range(5000):
        for side in "ab":
            phase = "Failed Pod" if level == 1 else "Omitted Skipped" if level else "Succeeded Pod"
            state, kind = phase.split()
            lines.append(f"w.{level}{side} {kind} {state} w w.{level + 1}a w.{level + 1}b")
    assert retried("\n".join(lines)) == {"w": "Running", "w.0a": "Succeeded", "w.0b": "Succeeded"}


@pytest.mark.parametrize(
    ("phase", "options", "words"),
    [
        ("Running", {}, "in phase Running"),
        ("Succeeded", {}, "To retry a succeeded workflow"),
        ("Succeeded", {"restart_successful": True}, "To retry a succeeded workflow"),
        (
            "Failed",
            {"restart_successful": True, "node_field_selector": "name=x"},
            "no node matches",
        ),
        ("Failed", {"restart_successful": True, "node_field_selector": "nme=x"}, "no field 'nme'"),
        ("Failed", {"parameters": ["x"]}, "NAME=VALUE"),
    ],
)
def test_refusals_say_why(phase, options, words):
    with pytest.raises(Refused, match=words):
        retried(DAG, phase, **options)


def test_a_resubmission_copies_the_spec_and_not_the_run():
    old = finished(DAG)
    old.spec = WorkflowSpec(entrypoint="main", shutdown="Terminate")
    old.metadata.annotations = {keys.RUNNER: "host", keys.RUN_NUMBER: "2", keys.BEGUN_RUN: "1"}
    new = resubmit(old, NOW, ResubmitOptions(priority=3))
    assert new.spec == WorkflowSpec(entrypoint="main", priority=3)
    assert (new.metadata.generate_name, new.metadata.name, new.status.nodes) == ("w-", "", {})
    assert new.metadata.labels == {"team": "a", keys.RESUBMITTED_FROM: "w"}
    assert new.metadata.annotations == {keys.RUNNER: "host"}


def test_a_memoized_resubmission_keeps_successes_under_its_own_names():
    old = finished(DAG)
    old.status.nodes["id:w.a"].outputs = Outputs(result="42")
    before = phases(old)
    new = resubmit(old, NOW, ResubmitOptions(memoized=True))
    name = new.metadata.name
    assert {key.replace(name, "w"): phase for key, phase in phases(new).items()} == {
        **dict.fromkeys(["w", "w.b"], "Running"),
        **dict.fromkeys(["w.a", "w.b(0)", "w.c"], "Skipped"),
    }
    kept = new.status.nodes[node_id(name, f"{name}.a")]
    assert (kept.outputs.result, kept.message) == ("42", "original pod: id:w.a")
    assert phases(old) == before
    with pytest.raises(Refused, match="must be Failed/Error"):
        resubmit(finished(DAG, "Succeeded"), NOW, ResubmitOptions(memoized=True))
