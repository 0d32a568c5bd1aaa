"""Earlier tries where only the annotation keeps them, as on a cluster."""

import random

import pytest

from tests.support.played import played, step, steps
from tiphys.base.errors import NotFound
from tiphys.operations.kept_tries import LONGEST_RECORD
from tiphys.operations.requests import RetryOptions
from tiphys.operations.retry import retry
from tiphys.operations.tries import earlier_try, tries_of
from tiphys.ports.runner import LogLine
from tiphys.results.diff import Comparison
from tiphys.service.artifacts import open_artifact
from tiphys.service.backend import LogOptions
from tiphys.service.logs import WorkflowLogs
from tiphys.service.tries import as_next_try, read_try
from tiphys.spec import keys
from tiphys.stores.given import NothingGiven


def again(world, **options):
    change = as_next_try(lambda w: retry(w, world.now, RetryOptions(**options)), is_stored=False)
    change(world.workflow)
    world._begin_again().play()
    assert len(world.workflow.metadata.annotations[keys.TRIES]) <= LONGEST_RECORD


def noise(size):
    return random.Random(size).randbytes(size).hex()


async def test_the_oldest_tries_make_room_for_the_newest():
    world = played(steps([step("a", out=noise(5000))], [step("b", exit=1)]))
    for _ in range(6):
        again(world)
    assert (await read_try(world.workflow, 6, None)).status.phase == "Failed"
    assert await read_try(world.workflow, 7, None) is world.workflow
    with pytest.raises(NotFound, match=r"try 1 of w is not kept\. On a cluster"):
        await read_try(world.workflow, 1, None)


async def test_a_large_try_keeps_the_steps_that_ran_again():
    world = played(steps([step("a")], [step("b", exit=1)]))
    world.node("w[0].a").message = noise(40_000)
    again(world)
    first = await read_try(world.workflow, 1, None)
    assert earlier_try(first.metadata).is_partial
    assert [n.display_name for n in first.status.nodes.values() if n.type == "Pod"] == ["b"]
    assert [each.name for each in Comparison(first, world.workflow).diff({}, 0).steps] == ["b"]


async def test_a_retry_goes_ahead_without_room_or_with_a_damaged_record():
    world = played(steps([step("b", exit=1)]))
    world.workflow.metadata.annotations |= {keys.TRIES: "{", "large": "x" * (240 << 10)}
    again(world)
    assert tries_of(world.workflow.metadata).number == 2
    with pytest.raises(NotFound, match="not kept"):
        await read_try(world.workflow, 1, None)


async def test_what_a_later_try_wrote_never_passes_for_an_earlier_ones(tmp_path):
    world = played(steps([step("kept", "make")], [step("redone", "make")]))
    kept, redone = (world.node(name) for name in ("w[0].kept", "w[1].redone"))
    again(world, from_nodes=["redone"])
    world.node("w[1].redone").outputs = redone.outputs  # As under a repository's key format.
    first = await read_try(world.workflow, 1, None)
    await open_artifact(None, NothingGiven(), first, kept, kept.outputs.artifacts[0], tmp_path)
    with pytest.raises(NotFound, match="try 2 wrote to the same key"):
        await open_artifact(
            None, NothingGiven(), first, redone, redone.outputs.artifacts[0], tmp_path
        )

    class Pods:
        async def read_log(self, workflow, pod, container, **options):
            yield LogLine("of the pod that has the name now")

    stream = WorkflowLogs(Pods(), None, LogOptions()).read(first)
    assert (await anext(stream)).pod.endswith(kept.id.rpartition("-")[2])
    with pytest.raises(NotFound, match="try 1 has no log of redone any more"):
        await anext(stream)
