"""Trying again after a passing fault."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PAUSES_SECONDS = (0.5, 1.0, 2.0, 4.0)


def with_retries(action: Callable[[], T], passing: type[Exception]) -> T:
    for pause in PAUSES_SECONDS:
        try:
            return action()
        except passing:
            time.sleep(pause)
    return action()
