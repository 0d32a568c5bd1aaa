"""Getting rid of folders without waiting for the disk."""

import asyncio
import contextlib
import os
from collections.abc import Callable

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.runner.isolations.isolation import Isolation

# Fewer than this are removed by this process, so that a short run leaves nothing going on.
_BATCH = 8
_LINGER_SECONDS = 1


class Removals:
    def __init__(
        self, context: RunnerContext, folders: WorkflowFolders, isolation: Isolation
    ) -> None:
        self._context, self._folder, self._isolation = context, folders.waste, isolation
        self._waiting = [f"{self._folder}/{name}" for name in os.listdir(self._folder)]
        self._timer: asyncio.TimerHandle | None = None
        self._work: set[asyncio.Future[None]] = set()

    def add(self, folder: str) -> None:
        """Its name is free at once."""
        try:
            os.rename(folder, moved := f"{self._folder}/{os.urandom(8).hex()}")
        except OSError:
            return  # It was never made.
        self._waiting.append(moved)
        # The supervisor has no container engine to remove another user's files with.
        if len(self._waiting) >= _BATCH and not self._isolation.is_slow:
            with contextlib.suppress(PortError):
                self._context.link().remove(self._waiting)
                self._waiting = []
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._remove_own)

    def dispose(self, work: Callable[[], None]) -> None:
        """Other tidying that blocks."""
        self._work.add(future := in_thread(work))
        future.add_done_callback(self._work.discard)

    async def close(self) -> None:
        self._remove_own()
        if self._work:
            await asyncio.wait(self._work)

    def _remove_own(self) -> None:
        if self._timer:
            self._timer.cancel()
        folders, self._waiting, self._timer = self._waiting, [], None

        def remove() -> None:
            for folder in folders:
                self._isolation.remove_folder(folder)

        if folders:
            self.dispose(remove)
