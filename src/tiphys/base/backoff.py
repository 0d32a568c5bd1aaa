"""Waiting out passing faults, by the event loop's clock alone."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from random import Random
from typing import TypeVar

from tiphys.base.errors import Throttled, Unauthorized, Unavailable
from tiphys.base.retrying import growing_pauses

T = TypeVar("T")
log = logging.getLogger(__name__)


class Backoff:
    """Delays that double up to a cap, with jitter so that callers spread out."""

    def __init__(self, random: Random, first: float = 0.1, cap: float = 15) -> None:
        self._random = random
        self._first, self._cap = first, cap
        self.reset()

    def reset(self) -> None:
        self._pauses = growing_pauses(self._first, self._cap)

    async def wait(self, error: BaseException | None = None) -> None:
        """Sleep for the next delay, and at least as long as the server asked in `error`."""
        delay = next(self._pauses) * self._random.uniform(0.5, 1)
        if isinstance(error, Throttled):
            delay += error.retry_after
        await asyncio.sleep(delay)


async def persist(call: Callable[[], Awaitable[T]], random: Random) -> T:
    """Repeat a call, which must be safe to repeat, for as long as its faults are passing ones."""
    backoff = Backoff(random)
    reported = False
    while True:
        try:
            return await call()
        except (Unavailable, Unauthorized) as error:
            if not reported:
                log.warning("A call failed, and will be repeated: %s", error)
                reported = True
            await backoff.wait(error)
