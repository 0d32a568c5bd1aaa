"""Noticing that the author has saved a file."""

import asyncio
import os
import time
from collections.abc import Iterable
from pathlib import Path

from tiphys.base.errors import BadUsage
from tiphys.base.threads import in_thread
from tiphys.local.cache.trees import Stamp, Unreadable, changed_paths, left_out_of, scan, stamp_at
from tiphys.local.runner.isolations.isolation import outermost
from tiphys.local.supervisor.jobs import is_within
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.types import Project

_SHORTEST_PAUSE_SECONDS = 0.05
_GLANCE_SECONDS = 0.01
_MOST_GLANCED_AT = 10
_SOURCES = (".py", ".sh")
_SHORT_RUN_SECONDS = 1
_SETTLING_SECONDS = 0.02  # An editor may save in several writes.


class Watch:
    def __init__(
        self, project: Project, home: Path, named: Iterable[str], earlier: "Watch | None" = None
    ) -> None:
        """`named` are the files and folders of the command line, which may lie elsewhere."""
        settings = project.settings
        self._left_out = left_out_of(settings.ignore, [str(home)])
        self._own = [*filter(None, [project.file]), *project.manifests]
        tops = (project.root, *settings.files, *(settings.python_path or ()), *named)
        self._tops = outermost([os.path.realpath(each) for each in tops])
        environments = (settings, *settings.images.values())
        mounts = [parse_mount(mount) for each in environments for mount in each.mounts]
        self._written = [*settings.volumes.values(), *settings.buckets.values()]
        self._written += [each.source for each in mounts if each.mode == "rw"]
        self._scope = (self._tops, self._own, settings.ignore)
        is_same = earlier and earlier._scope == self._scope
        self._seen: dict[str, Stamp] = earlier._seen if earlier and is_same else self._look()
        if earlier and not is_same:  # It may have missed a save while the files were read.
            self._seen |= {path: each for path, each in earlier._seen.items() if path in self._seen}

    async def wait_for_save(self, *, beside_steps: str = "") -> str:
        """The path of a changed file. `beside_steps` is the runner, while a workflow runs."""
        if beside_steps:  # Looking would only slow a run that is nearly all reused.
            await asyncio.sleep(_SHORT_RUN_SECONDS)
        while True:
            began = time.monotonic()
            if saved := await self.saved_meanwhile(beside_steps=beside_steps):
                return saved
            # The project is read a quarter of the time, and its few manifests in between.
            until = began + max(_SHORTEST_PAUSE_SECONDS, 4 * (time.monotonic() - began))
            while time.monotonic() < until:
                await asyncio.sleep(_GLANCE_SECONDS)
                for path in self._own[:_MOST_GLANCED_AT]:
                    if stamp_at(path) != self._seen.get(path):
                        return await self._settled(path)

    async def saved_meanwhile(self, *, beside_steps: str) -> str:
        now = await in_thread(self._look)
        paths = changed_paths(self._seen, now)
        if saved := [each for each in paths if not self._may_be_a_steps(each, beside_steps)]:
            return await self._settled(saved[0])
        self._seen = now
        return ""

    async def _settled(self, saved: str) -> str:
        await asyncio.sleep(_SETTLING_SECONDS)
        self._seen = await in_thread(self._look)
        return os.path.relpath(saved)

    def _may_be_a_steps(self, path: str, runner: str) -> bool:
        """A run that restarted on its own writes would never end."""
        if not runner or path in self._own or (path.endswith(_SOURCES) and path in self._seen):
            return False
        return runner == "host" or any(is_within(path, each) for each in self._written)

    def _look(self) -> dict[str, Stamp]:
        try:
            found = {
                f"{top}/{path}".rstrip("/"): stamp
                for top in self._tops
                for path, stamp in scan(top, self._left_out).items()
            }
        except Unreadable as error:
            raise BadUsage(f"cannot watch the files: {error}. List some under `ignore`.") from None
        return found | {path: stamp_at(path) for path in self._own}
