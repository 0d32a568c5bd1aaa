"""Trying again after a passing fault. The helpers in pods use it, so it needs no event loop."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

PAUSES_SECONDS = (0.5, 1.0, 2.0, 4.0)


def growing_pauses(first: float, longest: float, factor: float = 2) -> Iterator[float]:
    pause = first
    while True:
        yield pause
        pause = min(pause * factor, longest)


def with_retries(action: Callable[[], T], passing: type[Exception]) -> T:
    for pause in PAUSES_SECONDS:
        try:
            return action()
        except passing:
            time.sleep(pause)
    return action()
