"""Keeping to a rate, by the event loop's clock alone."""

import asyncio


class RateLimit:
    """A token bucket. Callers go in the order in which they came."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._slack = (max(burst, 1) - 1) * self._interval
        self._next_free = float("-inf")

    async def wait(self) -> float:
        """Take a token, and return the seconds spent waiting for it."""
        now = asyncio.get_running_loop().time()
        turn = max(self._next_free, now - self._slack)
        self._next_free = turn + self._interval
        if turn <= now:
            return 0
        await asyncio.sleep(turn - now)
        return turn - now
