"""Answers of the API server that are kept for a moment, since nearly every request needs them."""

import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

# How long a revoked token or right may still read from the index, the archive and the artifacts.
REMEMBERED_SECONDS = 10
_MOST = 10_000


class Remembered:
    """A failure is not kept, so a new right works at once."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[float, Any]] = {}

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        now = time.monotonic()
        while self._answers:
            oldest = next(iter(self._answers))
            if self._answers[oldest][0] > now and len(self._answers) < _MOST:
                break
            del self._answers[oldest]
        if (kept := self._answers.get(key)) and kept[0] > now:
            answer: T = kept[1]
            return answer
        answer = await ask()
        self._answers.pop(key, None)
        self._answers[key] = (now + REMEMBERED_SECONDS, answer)
        return answer
