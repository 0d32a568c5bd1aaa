"""Every message has its cause beside it, and a run that has lost them is explained all the same."""

import msgspec
import pytest
from hera.workflows.models import WorkflowStatus as HerasStatus

from tests.support.engine.generated import Generator
from tests.support.engine.world import World
from tiphys.explain.explain import explain
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import exited, other_cause, set_cause
from tiphys.spec.types.kinds import Workflow


def subjects(workflow):
    return [workflow.status, *workflow.status.nodes.values()]


def without_causes(workflow):
    """As Argo's clients write it back, and as the first release stored it."""
    copy = msgspec.json.decode(msgspec.json.encode(workflow), type=Workflow)
    for each in subjects(copy):
        each.cause = None
    return copy


def moments(seed):
    generator = Generator(seed)
    world = World(generator.spec(), behave=generator.behave)
    for seconds in (1, 2, 5, None):
        yield world.play(seconds)


def one_failure():
    template = {"name": "main", "container": {"image": "x", "args": ["exit=1"]}}
    return World({"templates": [template]}).play()


@pytest.mark.parametrize("seed", range(30))
def test_the_reader_finds_in_a_message_the_cause_that_was_stored(seed):
    for world in moments(seed):
        stored, bare = world.workflow, without_causes(world.workflow)
        for each, read in zip(subjects(stored), subjects(bare), strict=True):
            assert bool(each.cause) == bool(each.message)
            if each.cause and each.cause.reason != "Other":
                assert cause_of(read) == cause_of(each)
        assert explain(bare, now=world.now) == explain(stored, now=world.now)


@pytest.mark.parametrize(
    ("cause", "summary"),
    [
        (exited("main", 2, "Stopped with strategy 'Stop'"), "failed with exit code 2"),
        (other_cause("cannot evict the cache"), "failed: cannot evict the cache"),
        (other_cause("timeout"), "failed: timeout"),
    ],
)
def test_words_in_a_message_do_not_change_its_cause(cause, summary):
    world = one_failure()
    set_cause(world.workflow.status.nodes["w"], cause)
    assert explain(world.workflow, now=world.now).causes[0].summary == summary


def test_a_stored_cause_is_small_and_hera_reads_past_it():
    status = msgspec.to_builtins(one_failure().workflow.status)
    assert status["nodes"]["w"]["cause"] == {"reason": "Exited", "exitCode": 1}
    assert HerasStatus(**status).nodes["w"].message == "main: Error (exit code 1)"
