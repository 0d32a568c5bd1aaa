"""Running a test's own coroutine on the virtual loop."""

import asyncio

from tiphys.testing.virtual_time import DEFAULT_START, VirtualTimeLoop


def clock():
    """The running virtual loop's time of day, in seconds since 1970."""
    loop = asyncio.get_running_loop()
    if not isinstance(loop, VirtualTimeLoop):
        raise RuntimeError("the virtual clock is read outside run_in_virtual_time")
    return loop.clock()


def run_in_virtual_time(main, *, start=DEFAULT_START):
    """Like `asyncio.run`. Raises Deadlock where that would hang."""
    with asyncio.Runner(loop_factory=lambda: VirtualTimeLoop(start)) as runner:
        return runner.run(main)
