import asyncio
import time

import pytest

from tests.support.virtual_time import clock, run_in_virtual_time
from tiphys.testing.virtual_time import Deadlock

YEAR = 365 * 86400


def test_the_clock_jumps_to_each_timer_in_turn():
    woken = []

    async def nap(seconds):
        await asyncio.sleep(seconds)
        woken.append(clock())

    async def main():
        await asyncio.gather(nap(10 * YEAR), nap(0.5), nap(3600))

    run_in_virtual_time(main(), start=1000)
    assert woken == [1000.5, 4600, 1000 + 10 * YEAR]


@pytest.mark.parametrize("pause", [1e-9, 6e-8, 0.1, 1 / 3])
def test_short_timers_fire_after_years_and_never_early(pause):
    async def main():
        now = asyncio.get_running_loop().time
        await asyncio.sleep(10 * YEAR)
        for _ in range(10):
            due = now() + pause
            await asyncio.gather(asyncio.sleep(pause), asyncio.sleep(pause + 6e-8))
            assert due <= now() < due + 1e-5

    run_in_virtual_time(main())


def test_time_stands_while_a_thread_works():
    async def main():
        async with asyncio.timeout(0.001):
            await asyncio.to_thread(time.sleep, 0.05)
        return clock()

    assert run_in_virtual_time(main(), start=7) == 7


def test_a_wait_that_nothing_can_end_raises():
    async def main():
        await asyncio.Event().wait()

    with pytest.raises(Deadlock):
        run_in_virtual_time(main())


def test_turns_come_in_order_and_after_all_that_the_last_one_caused():
    seen = []

    async def take(name, turn):
        await turn
        for _ in range(3):
            await asyncio.sleep(0)
        seen.append((name, clock()))

    async def main():
        after = asyncio.get_running_loop().turn_after
        turns = {"late": after(9), "a": after(5), "b": after(5), "c": after(5)}
        after(99).cancel()
        await asyncio.gather(*(take(*each) for each in reversed(turns.items())))

    run_in_virtual_time(main(), start=0)
    assert seen == [("a", 5), ("b", 5), ("c", 5), ("late", 9)]
