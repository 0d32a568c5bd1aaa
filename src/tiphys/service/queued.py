"""One stream from several tasks that produce at once."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeAlias, TypeVar

from tiphys.base.errors import first_error

T = TypeVar("T")
Put: TypeAlias = Callable[[T], Awaitable[None]]

_QUEUED = 1000  # Past this, a slow reader holds up the producers.


async def queued(produce: Callable[[Put[T]], Awaitable[None]]) -> AsyncGenerator[T, None]:
    """What `produce` puts, and then what it raises. A generator cannot itself hold a TaskGroup."""
    queue: asyncio.Queue[T | BaseException | None] = asyncio.Queue(_QUEUED)

    async def run() -> None:
        try:
            await produce(queue.put)
        except Exception as error:
            await queue.put(first_error(error))
        else:
            await queue.put(None)

    producer = asyncio.create_task(run())
    try:
        while (item := await queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        producer.cancel()
        await asyncio.wait([producer])
