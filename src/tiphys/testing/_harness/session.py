"""What the parts of one test share."""

import asyncio
from collections.abc import Coroutine
from contextlib import AbstractContextManager
from random import Random
from typing import Any

from tiphys.expressions.host import Host, evaluating_at
from tiphys.spec.config.settings import Config
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.testing._artifacts import Artifacts
from tiphys.testing._harness.attempts import Attempts
from tiphys.testing._harness.script import Script
from tiphys.testing._harness.store import MemoryStore
from tiphys.testing.virtual_time import VirtualTimeLoop

ADDRESS = "127.0.0.1"  # Of every daemon, and of every host name.


class Session:
    def __init__(
        self,
        metadata: ObjectMeta,
        script: Script,
        config: Config,
        start: float,
        seed: int,
        strict: bool,
        artifacts: Artifacts,
        project: Project | None,
    ) -> None:
        self.namespace, self.name = metadata.namespace, metadata.name
        self.script, self.config, self.start = script, config, start
        self.strict, self.artifacts, self.project = strict, artifacts, project
        self.loop = VirtualTimeLoop(start)
        self.store = MemoryStore(self.loop.clock)
        self.host = Host(Random(seed), lambda name: ADDRESS)
        self.attempts = Attempts()
        self.ended: asyncio.Future[None] = self.loop.create_future()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def workflow(self) -> Workflow:
        """As it is stored. It must not be altered."""
        return self.store.peek(Workflow, self.namespace, self.name)

    def evaluating(self) -> AbstractContextManager[None]:
        """For the expressions in a scripted value."""
        return evaluating_at(self.loop.clock(), self.host)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """If it raises, the test ends with that error."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._note_end)
        return task

    def end(self, error: BaseException | None = None) -> None:
        if self.ended.done():
            return
        if error is None:
            self.ended.set_result(None)
        else:
            self.ended.set_exception(error)

    def _note_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self.end(error)
