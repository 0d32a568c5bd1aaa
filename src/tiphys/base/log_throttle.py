"""Keeps a fault that lasts from filling the log, though it is met on every retry."""

from collections.abc import Callable

from cachetools import LRUCache

REMINDER_SECONDS = 600
MOST_REMEMBERED = 10_000


class LogThrottle:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._logged_at = LRUCache[int, float](MOST_REMEMBERED)

    def is_due(self, *words: str) -> bool:
        """Whether to log it: the first time, and then as a reminder, since logs rotate."""
        now, key = self._clock(), hash(words)
        if key in self._logged_at and 0 <= now - self._logged_at[key] < REMINDER_SECONDS:
            return False
        self._logged_at[key] = now
        return True

    def reset(self) -> None:
        """The fault is over, so the next one is logged at once, even in the same words."""
        self._logged_at.clear()
