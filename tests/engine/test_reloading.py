"""Dropping memory and loading the stored workflow, after any event, gives the same run."""

import os
import random

import msgspec
import pytest

from tests.support.engine.generated import Generator
from tests.support.engine.world import World

SEEDS = int(os.environ.get("TIPHYS_ENGINE_SEEDS", "60"))


def play(seed, reloads=None):
    generator = Generator(seed)
    return World(generator.spec(), behave=generator.behave, reloads=reloads).play()


def stored(world):
    status = msgspec.to_builtins(world.workflow.status)
    status["nodes"] = {node["name"]: node for node in status.get("nodes", {}).values()}
    return status


@pytest.mark.parametrize("seed", range(SEEDS))
def test_reloading_changes_nothing(seed):
    plain = play(seed)
    dice = random.Random(seed)
    for reloaded in (play(seed, lambda: True), play(seed, lambda: dice.random() < 0.3)):
        assert stored(reloaded) == stored(plain)
        assert reloaded.starts == plain.starts
    assert not plain.workflow.status.message.startswith("invalid spec")
    assert set(plain.starts.values()) <= {1}
    assert not plain.reports, "a step was never released"
    assert plain.workflow.status.synchronization is None
    assert not {"Pending", "Running"} & set(plain.phases().values())
    assert "the workflow ended before it" not in str(stored(plain))
