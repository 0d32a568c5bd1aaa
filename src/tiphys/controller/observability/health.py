"""Liveness: whether the event loop turns. It calls nothing and depends on no workflow."""

import asyncio
import logging
import sys
import threading
import time
import traceback
from collections.abc import Callable

log = logging.getLogger(__name__)

BEAT_SECONDS = 1
# No pass takes a hundredth of this, even on a starved node. Only a loop that is stuck does.
STALL_SECONDS = 60


class Health:
    def __init__(
        self,
        failed: Callable[[str], None] = lambda check: None,
        lagged: Callable[[float], None] = lambda seconds: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`failed` is given the name of the check when a probe fails, and `lagged` each delay."""
        self._lagged = lagged
        self._failed = failed
        self._clock = clock
        self._last_beat = clock()
        self._loop_thread = threading.get_ident()
        self._broken = ""
        self._stall_logged = False

    async def beat(self) -> None:
        """Show that the running loop turns, until cancelled."""
        self._loop_thread = threading.get_ident()
        while True:
            self._last_beat = self._clock()
            self._stall_logged = False
            await asyncio.sleep(BEAT_SECONDS)
            self._lagged(max(self._clock() - self._last_beat - BEAT_SECONDS, 0))

    def mark_broken(self, cause: str) -> None:
        """Something has stopped that only a restart brings back."""
        self._broken = cause

    def problem(self) -> str:
        """Why this process should be restarted, or "". Any thread may ask."""
        if self._broken:
            self._failed("broken")
            return self._broken
        if (silence := self._clock() - self._last_beat) < STALL_SECONDS:
            return ""
        self._failed("stalled")
        cause = f"the event loop has not turned for {silence:.0f} seconds"
        if not self._stall_logged:
            self._stall_logged = True
            frame = sys._current_frames().get(self._loop_thread)
            stack = "".join(traceback.format_stack(frame)) if frame else ""
            log.error("Not healthy: %s", cause, extra={"stack": stack})
        return cause
