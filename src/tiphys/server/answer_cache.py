"""Answers of the API server that are kept for a moment, since nearly every request needs them."""

from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar, cast

from cachetools import TTLCache

T = TypeVar("T")

# How long a revoked token or right may still read from the index, the archive and the artifacts.
_TTL_SECONDS = 10
_MOST_ANSWERS = 10_000


class AnswerCache:
    """A failure is not kept, so a new right works at once."""

    def __init__(self) -> None:
        self._answers = TTLCache[Hashable, Any](_MOST_ANSWERS, _TTL_SECONDS)

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        with suppress(KeyError):
            return cast(T, self._answers[key])
        answer = self._answers[key] = await ask()
        return answer
