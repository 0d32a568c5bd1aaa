from types import SimpleNamespace

import pytest

from tiphys.base.errors import PortError
from tiphys.migration.carrying_out import carry_out, changes_due
from tiphys.migration.plan import Stage


def plan(done, awaited):
    def change(name):
        async def make(client):
            done.append(name)

        return SimpleNamespace(make=make)

    async def waiting_for():
        return awaited

    return [
        Stage("Start", [change("started")]),
        Stage("Drain", [], waiting_for, waits_for_steps=True),
        Stage("Stop", [change("stopped")]),
    ]


async def test_each_stage_is_told_and_then_made():
    done = []
    await carry_out(None, plan(done, ""), None, done.append)
    assert done == [
        "Stage 1 of 3: Start",
        "started",
        "Stage 2 of 3: Drain",
        "Stage 3 of 3: Stop",
        "stopped",
    ]


async def test_nothing_follows_a_stage_that_runs_out_of_time():
    done = []
    with pytest.raises(PortError, match="gave up waiting for 2 pods"):
        await carry_out(None, plan(done, "2 pods"), 0.01, done.append)
    assert done[-2:] == ["Stage 2 of 3: Drain", "  Waiting for 2 pods"]


@pytest.mark.parametrize(("awaited", "later"), [("", ["Stage 3 of 3: Stop"]), ("2 pods", [])])
async def test_changes_that_wait_for_steps_are_not_due(awaited, later):
    done = []
    due, what = await changes_due(plan(done, awaited))
    assert (list(due), what, done) == (["Stage 1 of 3: Start", *later], awaited, [])
