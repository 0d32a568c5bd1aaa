import asyncio

from tests.support.virtual_time import run_in_virtual_time
from tiphys.kube.runner.lanes import CALLS_OF_WORKFLOW, Lane, LastCaller

CALLS, CALL_SECONDS = 400, 0.01


def seconds_of_fan_out(*, beside_small_workflows):
    async def call(lane):
        async with lane:
            await asyncio.sleep(CALL_SECONDS)

    async def small_workflows(last_caller):
        while beside_small_workflows:
            await call(Lane(last_caller, "small"))

    async def main():
        loop, last_caller = asyncio.get_running_loop(), LastCaller()
        began, lane = loop.time(), Lane(last_caller, "big")
        others = asyncio.create_task(small_workflows(last_caller))
        await asyncio.gather(*(call(lane) for _ in range(CALLS)))
        others.cancel()
        return loop.time() - began

    return run_in_virtual_time(main())


def test_a_fan_out_alone_never_pauses():
    unhindered = CALLS * CALL_SECONDS / CALLS_OF_WORKFLOW
    assert seconds_of_fan_out(beside_small_workflows=False) < 1.01 * unhindered


def test_a_fan_out_gives_way_to_small_workflows_but_goes_on():
    assert 50 < CALLS / seconds_of_fan_out(beside_small_workflows=True) < 100
