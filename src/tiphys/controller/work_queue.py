"""A queue of keys for background work, in which a key that fails holds up no other."""

import asyncio
import contextlib
import heapq
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeAlias

from tiphys.base.errors import Conflict, PortError
from tiphys.base.log_throttle import LogThrottle
from tiphys.base.retrying import growing_pauses
from tiphys.ports.listener import Listener

log = logging.getLogger(__name__)

Key: TypeAlias = tuple[str, str]  # A namespace and a name.

_FIRST_RETRY_SECONDS = 0.5
# The clock may jump, and the loop's timers stand still while a laptop sleeps.
_LONGEST_SLEEP_SECONDS = 10


class WorkQueue:
    """Calls `do` for each key that is due, never twice at once, and again after a failure.

    `do` reads what is true now, and returns when it next wants the key, if ever.
    """

    def __init__(
        self,
        title: str,
        do: Callable[[Key], Awaitable[float | None]],
        listener: Listener,
        clock: Callable[[], float],
        *,
        workers: int = 4,
        longest_retry: float = 60,
        name: str = "",
    ) -> None:
        """With a `name`, the listener is told of its work."""
        self._tell = partial((listener if name else Listener()).queue, name)
        self._title, self._do, self._listener, self._clock = title, do, listener, clock
        self._workers, self._longest_retry = workers, longest_retry
        self._queue: asyncio.Queue[Key] = asyncio.Queue()
        self._wanted: dict[Key, float] = {}  # Each since when.
        self._busy: set[Key] = set()
        self._times: dict[Key, float] = {}
        self._heap: list[tuple[float, Key]] = []
        self._times_changed = asyncio.Event()
        self._failures: dict[Key, tuple[Iterator[float], LogThrottle]] = {}
        self._retries: dict[Key, asyncio.TimerHandle] = {}

    def add(self, key: Key) -> None:
        if key not in self._wanted:
            self._wanted[key] = self._clock()
            self._tell("added")
            if key not in self._busy:
                self._queue.put_nowait(key)

    def add_unless_failing(self, key: Key) -> None:
        """For a key whose own failed attempt may be what changed."""
        if key not in self._busy and key not in self._retries:
            self.add(key)

    def add_at(self, key: Key, time: float) -> None:
        """Replaces any other time for the key."""
        if self._times.get(key) != time:
            self._times[key] = time
            heapq.heappush(self._heap, (time, key))
            self._times_changed.set()

    def cancel(self, key: Key) -> None:
        self._times.pop(key, None)
        if len(self._heap) > 2 * len(self._times) + 100:
            self._heap = sorted((time, each) for each, time in self._times.items())

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._workers):
                    tasks.create_task(self._work())
                await self._keep_time()
        finally:
            for retry in self._retries.values():
                retry.cancel()

    async def _keep_time(self) -> None:
        while True:
            self._times_changed.clear()
            now = self._clock()
            while self._heap and self._heap[0][0] <= now:
                time, key = heapq.heappop(self._heap)
                if self._times.get(key) == time:
                    del self._times[key]
                    self.add(key)
            # At least a millisecond, or rounding could keep a virtual clock from getting there.
            sleep = max(self._heap[0][0] - now, 0.001) if self._heap else None
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(sleep and min(sleep, _LONGEST_SLEEP_SECONDS)):
                    await self._times_changed.wait()

    async def _work(self) -> None:
        while True:
            key = await self._queue.get()
            began = self._clock()
            self._tell("begun", began - self._wanted.pop(key))
            self._busy.add(key)
            if retry := self._retries.pop(key, None):
                retry.cancel()
            try:
                again = await self._do(key)
            except Exception as error:
                self._retry_later(key, error)
            else:
                self._failures.pop(key, None)
                if again is not None:
                    self.add_at(key, again)
            self._busy.remove(key)
            self._tell("ended", self._clock() - began)
            if key in self._wanted:
                self._queue.put_nowait(key)
            await asyncio.sleep(0)

    def _retry_later(self, key: Key, error: Exception) -> None:
        self._tell("failed")
        if key not in self._failures:
            pauses = growing_pauses(_FIRST_RETRY_SECONDS, self._longest_retry)
            self._failures[key] = pauses, LogThrottle(self._clock)
        pauses, log_throttle = self._failures[key]
        if not isinstance(error, Conflict):
            self._listener.fault(None, error)
            if log_throttle.is_due(str(error)):
                what = f"{self._title} {'/'.join(filter(None, key))}".strip()
                trace = not isinstance(error, PortError)
                log.warning("%s failed, and will be tried again: %s", what, error, exc_info=trace)
        self._retries[key] = asyncio.get_running_loop().call_later(next(pauses), self.add, key)
