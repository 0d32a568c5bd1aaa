"""Blocking work that must not hold up the event loop, nor the end of the process."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Python waits for a pool's threads on exit, so a long download would outlast Ctrl-C."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()
    # Nobody may be waiting any more, and then its failure is of no interest.
    future.add_done_callback(lambda done: done.cancelled() or done.exception())

    def settle(setter: Callable[[T], None] | Callable[[Exception], None], value: object) -> None:
        if not future.done():
            setter(value)  # type: ignore[arg-type]

    def run() -> None:
        try:
            outcome: tuple[object, object] = future.set_result, work()
        except Exception as error:
            outcome = future.set_exception, error
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(settle, *outcome)  # type: ignore[arg-type]

    threading.Thread(target=run, daemon=True).start()
    return future
