"""Keeps a fault that lasts from filling the log, though it is met on every retry."""

from collections.abc import Callable

REMINDER_SECONDS = 600
MOST_REMEMBERED = 10_000


class LogThrottle:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._made: dict[int, float] = {}  # When each was last made, the oldest first.

    def is_due(self, *words: str) -> bool:
        """Whether to log it: the first time, and then as a reminder, since logs rotate."""
        now, made, key = self._clock(), self._made, hash(words)
        if key in made and 0 <= now - made[key] < REMINDER_SECONDS:
            return False
        made.pop(key, None)
        made[key] = now
        if len(made) > MOST_REMEMBERED:
            del made[next(iter(made))]
        return True
