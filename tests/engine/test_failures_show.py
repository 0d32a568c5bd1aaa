"""A workflow that succeeded holds no failure that nothing forgave, and no step gets a raw tag."""

import os
import random
import re

import msgspec
import pytest

from tests.support.engine.connected import Connected
from tests.support.engine.world import World

SEEDS = int(os.environ.get("TIPHYS_ENGINE_SEEDS", "150"))
FAILED = ("Failed", "Error")


class Forgiving(Connected):
    """Few steps fail and many may, so that many runs succeed with a failure in them."""

    def behave(self, step):
        dice = random.Random(f"{self.seed}/{step.node_name}")
        seconds = dice.choice((3, 10**6, 10**6)) if step.template.daemon else dice.randint(1, 9)
        return seconds, dice.choices((0, 1, 64), (20, 2, 1))[0], str(dice.randint(0, 3))


def is_forgiven(generator, world, node):
    """By the manual's rules, from the spec and the names of the nodes."""
    nodes = world.workflow.status.nodes
    step = generator.calls[node.template_name]
    if attempt := re.fullmatch(r"(.*)\((\d+)\)", node.name):
        retry = world.node(attempt[1])
        is_last = world.node(f"{attempt[1]}({int(attempt[2]) + 1})") is None
        if not is_last or (retry.pod_ip and retry.phase == "Succeeded"):
            return True  # The next attempt stands for it, or a daemon's would have.
        return retry.phase in FAILED and is_forgiven(generator, world, retry)
    if node.template_name in generator.hook_owner and node.type != "Skipped":
        return node.name != "w.onExit"
    if step.get("continueOn", {}).get(node.phase.lower()):
        return True
    if not node.boundary_id:
        return False
    boundary = nodes[node.boundary_id]
    if boundary.phase in FAILED:
        return is_forgiven(generator, world, boundary)
    return (
        boundary.type == "DAG"
        and not node.pod_ip
        and any(
            other.boundary_id == boundary.id
            and other.phase in ("Succeeded", *FAILED)
            and other.template_name not in generator.hook_owner
            and node.template_name in generator.earlier[other.template_name]
            for other in nodes.values()
        )
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_success_hides_no_failure_and_no_tag_is_left(seed):
    generator, dice = Forgiving(seed), random.Random(seed)
    world = World(generator.spec(), behave=generator.behave, reloads=lambda: dice.random() < 0.2)
    world.play()
    status = world.workflow.status
    assert not status.message.startswith("invalid spec"), status.message
    for step in world.steps.values():
        assert b"{{" not in msgspec.json.encode(step.template), step.node_name
    for node in status.nodes.values() if status.phase == "Succeeded" else ():
        if node.phase in FAILED and node.type != "StepGroup":
            assert is_forgiven(generator, world, node), node.name
