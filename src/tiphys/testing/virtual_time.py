"""An event loop whose clock jumps to the next timer, so that an hour's wait takes no time."""

import asyncio
import heapq
import math
import selectors
from collections.abc import Callable
from contextvars import Context
from itertools import count
from typing import Any, Final, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

DEFAULT_START: Final = 1_767_225_600.0  # 2026-01-01T00:00:00Z
# The clock moves in whole ticks of about 4 µs. A power of two keeps its sums exact for centuries.
_TICK = 2**-18


class Deadlock(RuntimeError):
    """Every task waits, and no timer or thread is left that could wake one."""


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """Time passes only when every task waits, and never while `asyncio.to_thread` is at work.

    Sockets and other processes are not waited for: a timeout on one expires at once.
    """

    def __init__(self, start: float = DEFAULT_START) -> None:
        self._start = start
        self._serial = count()
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self) -> float:
        """Seconds since the loop was made: what `time.monotonic` is to a real loop."""
        return self._jumping.now

    def clock(self) -> float:
        """Seconds since 1970: pass it wherever `time.time` would go."""
        return self._start + self._jumping.now

    def call_at(
        self,
        when: float,
        callback: Callable[[*Arguments], object],
        *args: *Arguments,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        """Timers lie between ticks, since asyncio may not fire one whose time is exactly now."""
        return super().call_at(_next_tick(when) - _TICK / 2, callback, *args, context=context)

    def turn_after(self, seconds: float) -> asyncio.Future[None]:
        """Like a timer, but done only when every task waits, and one at a time in the order asked.

        So whatever one turn causes has happened before the next, even at the same instant.
        """
        turn = self.create_future()
        if seconds < math.inf:
            when = _next_tick(self.time() + seconds)
            heapq.heappush(self._jumping.turns, (when, next(self._serial), turn))
        return turn

    def stand_still_until(self, work: asyncio.Future[Any]) -> None:
        """No time passes until another thread has done this."""
        self._jumping.threads.add(work)
        work.add_done_callback(self._jumping.threads.discard)

    def run_in_executor(
        self, executor: Any, func: Callable[[*Arguments], T], *args: *Arguments
    ) -> asyncio.Future[T]:
        future = super().run_in_executor(executor, func, *args)
        self.stand_still_until(future)
        return future

    async def shutdown_default_executor(self, *args: Any, **kwargs: Any) -> None:
        task = self.create_task(super().shutdown_default_executor(*args, **kwargs))
        self.stand_still_until(task)
        await task


class _JumpingSelector(selectors.DefaultSelector):
    def __init__(self) -> None:
        super().__init__()
        self.now = 0.0
        self.threads: set[asyncio.Future[Any]] = set()
        self.turns: list[tuple[float, int, asyncio.Future[None]]] = []

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.threads:
            return super().select(0 if timeout == 0 else None)
        if timeout == 0:
            return []
        if ready := super().select(0):
            return ready
        while self.turns and self.turns[0][2].cancelled():
            heapq.heappop(self.turns)
        next_timer = math.inf if timeout is None else _next_tick(self.now + timeout)
        if self.turns and self.turns[0][0] <= next_timer:
            self.now, _, turn = heapq.heappop(self.turns)
            turn.set_result(None)
            return []
        if timeout is None:
            raise Deadlock("every task waits for something that cannot happen")
        self.now = next_timer
        return []


def _next_tick(seconds: float) -> float:
    return math.ceil(seconds / _TICK) * _TICK if math.isfinite(seconds) else seconds
