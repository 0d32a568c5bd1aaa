import pytest

from tests.support.engine.graphs import finished, phases
from tiphys.operations import steering
from tiphys.operations.fields import NodeSelector
from tiphys.operations.requests import NodeValues, Refused, SubmitOptions
from tiphys.operations.submit import apply_options, from_template
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import Empty
from tiphys.spec.types.status import Node
from tiphys.spec.types.template import TemplateRef
from tiphys.spec.types.values import Inputs, Outputs, Parameter, ValueFrom

NOW = 1_800_000_000


@pytest.fixture
def waiting():
    table = "w DAG Running - w.a w.b w.c \n w.a Suspend Running w \n w.b Suspend Running w"
    return finished(f"{table} \n w.c Pod Running w", "Running")


def expect(workflow, default=None):
    source = ValueFrom(supplied=Empty(), default=default)
    node = workflow.status.nodes["id:w.a"]
    node.outputs = Outputs([Parameter("verdict", value_from=source, global_name="said")])
    return node


def test_resume_lifts_the_suspension_and_passes_every_gate_with_its_defaults(waiting):
    gate = expect(waiting, default="no")
    steering.suspend(waiting)
    steering.resume(waiting, NOW)
    assert not steering.is_suspended(waiting)
    assert list(phases(waiting).values()) == ["Running", "Succeeded", "Succeeded", "Running"]
    assert gate.outputs.parameters[0].value == "no"


def test_an_output_with_no_default_must_be_set_once_before_resume(waiting):
    expect(waiting)
    with pytest.raises(Refused, match="'verdict' has not been set"):
        steering.resume(waiting, NOW)
    values = NodeValues(output_parameters={"verdict": "yes"})
    steering.set_nodes(waiting, NOW, "displayName=a", values)
    assert waiting.status.outputs.parameters == [Parameter("said", value="yes")]
    with pytest.raises(Refused, match="already set"):
        steering.set_nodes(waiting, NOW, "displayName=a", values)
    steering.resume(waiting, NOW)
    assert phases(waiting)["w.a"] == "Succeeded"


def test_stop_with_a_selector_fails_only_those_gates(waiting):
    steering.stop(waiting, NOW, "displayName!=a", "denied")
    assert list(phases(waiting).values()) == ["Running", "Running", "Failed", "Running"]
    assert (waiting.status.nodes["id:w.b"].message, waiting.spec.shutdown) == ("denied", "")
    with pytest.raises(Refused, match="no suspend nodes matching"):
        steering.stop(waiting, NOW, "displayName=c")


@pytest.mark.parametrize(
    "verb", [steering.suspend, steering.terminate, lambda w: steering.stop(w, NOW)]
)
def test_a_finished_workflow_cannot_be_steered(verb):
    with pytest.raises(Refused, match="completed workflow"):
        verb(finished("w Pod Failed -"))


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("", True),
        ("templateName==inner,templateRef.name=library", True),
        (r"inputs.parameters.p.value=a\,b\=c", True),
        ("inputs.parameters.absent.value!=x", True),
        ("phase=Running,id=other", False),
    ],
)
def test_node_selectors(selector, matches):
    inputs = Inputs([Parameter("p", value="a,b=c")])
    reference = TemplateRef(name="library", template="inner")
    node = Node(id="n", phase="Running", template_ref=reference, inputs=inputs)
    assert NodeSelector(selector).matches(node) is matches


def test_submit_options_override_a_workflow():
    workflow = from_template("build")
    options = SubmitOptions(
        name="mine",
        parameters=["a=1", "b=x=y", "a=2"],
        labels="k=v",
        priority=0,
        artifacts=["in=up/1"],
    )
    apply_options(workflow, options, [Artifact(name="in")])
    arguments = workflow.spec.arguments
    assert [(each.name, each.value) for each in arguments.parameters] == [("a", "2"), ("b", "x=y")]
    assert arguments.artifacts[0].s3.key == "up/1"
    assert (workflow.metadata.name, workflow.metadata.labels["k"], workflow.spec.priority) == (
        "mine",
        "v",
        0,
    )
    with pytest.raises(Refused, match="matched no artifact"):
        apply_options(workflow, SubmitOptions(artifacts=["other=k"]))
