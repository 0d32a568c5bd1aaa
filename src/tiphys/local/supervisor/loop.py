"""An event loop of descriptors, timers and child processes. asyncio would double a fork's cost."""

import heapq
import os
import resource
import selectors
import signal
import time
from collections.abc import Callable

Callback = Callable[[], object]
OnExit = Callable[[int, resource.struct_rusage], object]


class Timer:
    __slots__ = ("callback", "due")

    def __init__(self, due: float, callback: Callback) -> None:
        self.due = due
        self.callback: Callback | None = callback

    def __lt__(self, other: "Timer") -> bool:
        return self.due < other.due

    def cancel(self) -> None:
        self.callback = None


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timers: list[Timer] = []
        self._children: dict[int, OnExit] = {}
        self._wakeup, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.watch(self._wakeup, self._reap)

    def watch(self, descriptor: int, callback: Callback, *, writing: bool = False) -> None:
        events = selectors.EVENT_WRITE if writing else selectors.EVENT_READ
        self._selector.register(descriptor, events, callback)

    def forget(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def later(self, seconds: float, callback: Callback) -> Timer:
        timer = Timer(time.monotonic() + seconds, callback)
        heapq.heappush(self._timers, timer)
        return timer

    def on_exit(self, pid: int, callback: Callable[[int], object]) -> None:
        self.on_exit_with_usage(pid, lambda code, _: callback(code))

    def on_exit_with_usage(self, pid: int, callback: OnExit) -> None:
        self._children[pid] = callback

    def turn(self) -> None:
        """Wait for something to happen, and handle it."""
        timers = self._timers
        timeout = min(max(timers[0].due - time.monotonic(), 0), 3600) if timers else None
        watched = self._selector.get_map()
        for key, _ in self._selector.select(timeout):
            # An earlier callback may have closed it, and another file may have its number now.
            if watched.get(key.fd) is key:
                key.data()
        now = time.monotonic()
        while timers and timers[0].due <= now:
            if callback := heapq.heappop(timers).callback:
                callback()

    def _reap(self) -> None:
        os.read(self._wakeup, 4096)
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if callback := self._children.pop(pid, None):
                callback(exit_code(status), usage)


def exit_code(status: int) -> int:
    """As a shell or a kubelet gives it: 128 plus the number of a fatal signal."""
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code
