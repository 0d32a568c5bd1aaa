"""Neither a status nor metadata that a user supplies decides what runs, or where."""

import pytest
from msgspec import structs

from tests.support.engine.world import World, workflow_of
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import WorkflowTemplate
from tiphys.spec.yaml.reading import decode

TEMPLATE = """
templates:
- name: main
  steps: [[{name: a, template: own}], [{name: b, templateRef: {name: t, template: own}}]]
- {name: own, container: {image: IMAGE, args: [for=5]}}
"""


def spec(image):
    return workflow_of(TEMPLATE.replace("IMAGE", image)).spec


def restricted(mode="Strict", own="", **settings):
    config = decode({"workflowRestrictions": {"templateReferencing": mode}, **settings}, Config)
    template = WorkflowTemplate(metadata=ObjectMeta(name="t"), spec=spec("approved"))
    return World(f"{{workflowTemplateRef: {{name: t}}, {own}}}", config=config, objects=[template])


def images(world):
    return [step.template.container["image"] for step in world.play().steps.values()]


@pytest.mark.parametrize("mode", ["Strict", "Secure"])
@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("key", [b"key", None])
def test_copies_of_templates_that_the_controller_did_not_make_are_not_run(mode, has_begun, key):
    world = restricted(mode)
    world.signing_key = key
    status, forged = world.workflow.status, spec("forged")
    status.stored_workflow_template_spec = forged
    status.stored_templates = {"namespaced/t/own": forged.templates[1]}
    if has_begun:
        status.phase = "Running"
        world.workflow.metadata.annotations |= {keys.BEGUN_RUN: "1", keys.SIGNATURE: "1:é"}
    assert images(world) == ["approved", "approved"]


def test_a_copy_that_is_changed_in_mid_run_is_made_anew():
    world = restricted().play(1)
    world.workflow.status.stored_templates["namespaced/t/own"] = spec("forged").templates[1]
    world.reload()
    assert images(world) == ["approved", "approved"]


def test_a_run_keeps_its_own_copy_of_a_template_that_is_edited():
    world = restricted().play(1)
    world.objects[0].spec = spec("edited")
    world.reload()
    assert images(world) == ["approved", "approved"]
    world.steps.clear()
    assert images(world.retry(from_nodes=["a"], parameters=["x=1"])) == ["approved", "approved"]


def test_a_retry_may_not_edit_templates():
    world = restricted().play()
    world.retry(from_nodes=["a"], templates={"namespaced/t": spec("edited")}).play()
    assert "a retry may not edit templates" in world.workflow.status.message
    assert not world.starts


def test_the_operator_may_allow_more_fields():
    own = "serviceAccountName: other"
    assert "may not set serviceAccountName" in restricted(own=own).play().workflow.status.message
    allowed = restricted(own=own, userOverrideAllowlist=["serviceAccountName"])
    assert allowed.play().workflow.status.phase == "Succeeded"


PLAIN = """
arguments: {parameters: [{name: key, value: tiphys.io/runner}]}
templates: [{name: main, container: {image: x}}]
"""


@pytest.mark.parametrize("key", ["tiphys.io/runner", "{{workflow.parameters.key}}"])
@pytest.mark.parametrize("place", ["workflowMetadata", "podMetadata"])
def test_a_spec_cannot_set_the_state_that_tiphys_keeps(place, key):
    world = World(f'{PLAIN}{place}: {{annotations: {{"{key}": host}}}}').play()
    assert "'tiphys.io/runner' cannot be set" in world.workflow.status.message
    assert keys.RUNNER not in world.workflow.metadata.annotations
    assert not world.starts


def test_the_defaults_cannot_either():
    metadata = {"annotations": {keys.RUNNER: "host", "team": "a"}}
    config = decode({"workflowDefaults": {"metadata": metadata}}, Config)
    annotations = World(PLAIN, config=config).play().workflow.metadata.annotations
    assert (annotations["team"], keys.RUNNER in annotations) == ("a", False)


def test_a_workflow_that_claims_to_have_begun_is_still_validated():
    world = World(PLAIN)
    world.workflow.spec = structs.replace(world.workflow.spec, on_exit="absent")
    world.workflow.metadata.annotations[keys.BEGUN_RUN] = "1"
    assert world.play().workflow.status.message.startswith("invalid spec")
