"""An event loop's selector that, under load, lets answers gather and takes several at a time.

Woken for each one, the interpreter starts every time with cold processor caches. The pause is in
proportion to the calls that are waiting, so the server has work meanwhile. A few calls have none.
"""

import selectors
import time
from collections.abc import Callable

FEWEST_CALLS = 4
SECONDS_A_CALL = 0.001
LONGEST_SECONDS = 0.03


class GatheringSelector(selectors.DefaultSelector):
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        super().__init__()
        self.calls_in_flight: Callable[[], int] = lambda: 0
        self._clock, self._sleep = clock, sleep
        self._woken_at = clock()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:  # The loop has work.
            return super().select(0)
        if (calls := self.calls_in_flight()) >= FEWEST_CALLS:
            # Time spent working counts, so a loop that is itself the bottleneck never pauses.
            due = self._woken_at + min(calls * SECONDS_A_CALL, LONGEST_SECONDS)
            if (pause := min(due - self._clock(), timeout or LONGEST_SECONDS)) > 0:
                self._sleep(pause)
                timeout = timeout and timeout - pause
        ready = super().select(timeout)
        self._woken_at = self._clock()
        return ready
