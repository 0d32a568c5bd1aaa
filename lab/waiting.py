"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable

from lab.errors import LabError

TIMEOUT_SECONDS = 600


def wait_for(
    what: str,
    condition: Callable[[], object],
    *,
    seconds: float = TIMEOUT_SECONDS,
    pause: float = 1,
    passing: tuple[type[Exception], ...] = (),
    check: Callable[[], None] = lambda: None,
) -> None:
    """The `passing` errors of the condition mean "not yet". Any error of `check` ends the wait."""
    deadline, problem = time.monotonic() + seconds, "not ready"
    while time.monotonic() < deadline:
        check()
        try:
            if condition():
                return
        except passing as error:
            problem = str(error)
        time.sleep(pause)
    raise LabError(f"gave up waiting for {what}: {problem}")
