"""Waiting out passing faults."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tiphys.ports.errors import Unavailable

T = TypeVar("T")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 30


def pause_after(failures: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE)


async def persist(call: Callable[[], Awaitable[T]]) -> T:
    failures = 0
    while True:
        try:
            return await call()
        except Unavailable:
            failures += 1
            await asyncio.sleep(pause_after(failures))
