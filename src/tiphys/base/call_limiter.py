"""A bound on the calls in flight that slow ones cannot use up."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

# Each call in flight needs a connection, and making one costs both sides as much as several calls.
CALLS_AT_ONCE = 16
# A dead connection, or one namespace's webhook, must not hold up everybody else's calls.
SLOW_SECONDS = 0.5


class CallLimiter:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(CALLS_AT_ONCE)

    async def run(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make the call in its turn. It gives up its place when it ends, or has become slow."""
        await self._places.acquire()
        has_place = True

        def leave() -> None:
            nonlocal has_place
            if has_place:
                has_place = False
                self._places.release()

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, leave)
        try:
            return await call()
        finally:
            timer.cancel()
            leave()
