"""Steps that run for real, one at a time, under the runner of `tiphys run` in a passing home."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from tiphys.base.errors import NotFound, PortError
from tiphys.controller.settings import SharedSettings
from tiphys.local.detection import choose_runner, runner_wish
from tiphys.local.home import artifact_folder
from tiphys.local.runner.runner import LocalRunner
from tiphys.local.supervisor.removal import remove_tree
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec import keys
from tiphys.spec.locations import driver_of, key_of, placed_at, repository_location, with_key
from tiphys.spec.types.artifact import ArtifactLocation, S3Artifact
from tiphys.spec.types.status import COMPLETED
from tiphys.testing._errors import faulty
from tiphys.testing._harness.session import Session
from tiphys.testing._project import ProjectObjects

T = TypeVar("T")


class RealSteps:
    """The runner needs real time, so it has an event loop and a thread to itself."""

    def __init__(self, session: Session) -> None:
        project = session.project
        self._given = ProjectObjects(project, session.namespace) if project else None
        wish = runner_wish(default=project.settings.runner if project else None)
        try:
            runner = choose_runner(wish, host_option="TIPHYS_RUNNER=host")
        except PortError as error:
            raise faulty(f"cannot run a step for real: {error}") from None
        self._session = session
        self._home = Path(tempfile.mkdtemp(prefix="tiphys-test-"))
        artifact_folder(self._home).symlink_to(session.artifacts.repository)
        workflow = session.workflow.metadata
        # A container engine names what it makes after the UID, and tests may run side by side.
        annotations = workflow.annotations | {keys.RUNNER: runner}
        uid = os.urandom(16).hex()
        self._workflow = structs.replace(workflow, annotations=annotations, uid=uid)
        self._started: dict[str, StepKey] = {}
        self._reports: dict[str, StepReport] = {}
        self._news = asyncio.Event()
        self._turn = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._loop.run_forever)
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()

    async def run(self, step: Step) -> StepReport:
        """Its final report, or a daemon's once it is ready. The virtual clock stands meanwhile.

        Raises TimeoutError if it really takes longer than its deadline leaves it.
        """
        left = None if step.deadline is None else step.deadline - self._session.loop.clock()
        self._started[step.node_id] = StepKey(step.name, step.node_id)
        template = structs.replace(step.template, archive_location=self._folder_of(step))
        # The test may look at a result that no step reads.
        step = structs.replace(
            step, workflow=self._workflow, template=template, deadline=None, captures_result=True
        )
        report = self._submit(self._run(step, left))
        self._session.loop.stand_still_until(report)
        return await report

    def end_of(self, daemon: Step) -> asyncio.Future[StepReport]:
        return self._submit(self._wait_for(daemon, lambda report: False))

    def stop(self, node_id: str) -> None:
        if key := self._started.get(node_id):
            self._loop.call_soon_threadsafe(lambda: self._steps.stop(key, force=True))

    def close(self) -> None:
        """Give each attempt its log, and remove all that the steps have left."""
        try:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.shutdown()
            self._loop.close()
            remove_tree(str(self._home))

    def _folder_of(self, step: Step) -> ArtifactLocation | None:
        """A test never uses production's repository: its keys are in the home's folder."""
        own, found = step.template.archive_location, self._session.workflow.status
        reference = found.artifact_repository_ref
        repository = repository_location(reference.artifact_repository if reference else None)
        if own is None or driver_of(own) != driver_of(repository):
            return own
        if own != placed_at(own, with_key(repository, key_of(own))):
            return own  # The template has a whole location of its own.
        return placed_at(own, ArtifactLocation(s3=S3Artifact(key=key_of(own).lstrip("/"))))

    def _submit(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    # The rest is on the runner's loop.

    async def _open(self) -> None:
        session = self._session
        settings = SharedSettings(session.config)
        self._runner = LocalRunner(self._home, session.store, settings, self._given)
        self._steps = self._runner.open(self._workflow, 1, self._note)

    def _note(self, report: StepReport) -> None:
        self._reports[report.node_id] = report
        self._news.set()

    async def _run(self, step: Step, seconds: float | None) -> StepReport:
        async with self._turn, asyncio.timeout(seconds):
            self._steps.start(step)
            return await self._wait_for(step, lambda now: now.ready and bool(step.template.daemon))

    async def _wait_for(self, step: Step, is_enough: Callable[[StepReport], bool]) -> StepReport:
        while True:
            report = self._reports.get(step.node_id)
            if report and (report.phase in COMPLETED or is_enough(report)):
                return report
            self._news.clear()
            await self._news.wait()

    async def _close(self) -> None:
        try:
            for key in self._started.values():
                with suppress(NotFound):
                    lines = [e.text async for e in self._runner.read_log(self._workflow, key.name)]
                    self._session.attempts.by_node[key.node_id].log = "\n".join(lines)
        finally:
            await self._runner.remove(self._workflow)
            await self._steps.close()
