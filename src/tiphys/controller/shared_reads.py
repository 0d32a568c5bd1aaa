"""Lets workflows that want the same object at the same time share one read of it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from msgspec import Struct, field

from tiphys.base.errors import PortError

_TIMEOUT_SECONDS = 1  # With another's read, which may have met a dead connection.


class _Queue(Struct):
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    members: int = 0
    begun: int = 0  # How many reads.
    answered: int = 0  # The number of the last read that gave an outcome.
    value: Any = None
    error: PortError | None = None

    async def take_turn(self) -> bool:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await self.turn.acquire()
        except TimeoutError:
            return False

    async def refresh(self, call: Callable[[], Awaitable[Any]]) -> None:
        self.begun += 1
        try:
            self.value, self.error = await call(), None
        except PortError as error:
            self.value, self.error = None, error
        self.answered = self.begun


class SharedReads:
    """An answer comes from a read that began after the question, so it is as fresh as one's own."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, _Queue] = {}

    async def read(self, key: Hashable, call: Callable[[], Awaitable[Any]]) -> Any:
        queue = self._queues.setdefault(key, _Queue())
        too_early = queue.begun
        queue.members += 1
        try:
            if not await queue.take_turn():
                return await call()
            try:
                if queue.answered <= too_early:
                    await queue.refresh(call)
            finally:
                queue.turn.release()
            if queue.error is not None:
                raise queue.error.with_traceback(None)
            return queue.value
        finally:
            queue.members -= 1
            if not queue.members:
                del self._queues[key]
