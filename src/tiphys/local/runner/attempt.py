"""Following one step to its final report, whether we start it or find it on disk."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.runner import reports
from tiphys.local.runner.admission.queue import Ticket
from tiphys.local.runner.files.journal import Journal, Record, append_line, create_journal
from tiphys.local.runner.files.logs import begin_log
from tiphys.local.runner.files.syncing import sync_file_system
from tiphys.local.runner.kubelet.sources import wanted_by_artifacts
from tiphys.local.runner.preparing.launching import Launch, new_record
from tiphys.local.runner.preparing.preparation import open_storage, writer_of
from tiphys.local.runner.run import Run
from tiphys.local.supervisor.jobs import KILL_FILE, STOP_FILE, State
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.project.matching import entry_for
from tiphys.spec.project.types import Stub

if TYPE_CHECKING:
    from tiphys.local.runner.caching import Caching

_POLL_SECONDS = 0.05
_POLL_SECONDS_PER_STEP = 0.0005  # So that thousands of adopted steps cost a few percent of a core.
_LOST = "the step was lost: its supervisor was killed, or the machine restarted"


class Attempt:
    __slots__ = ("_run", "_stopped", "_tell", "folder", "force", "name", "record")

    def __init__(self, run: Run, name: str, tell: Callable[[StepReport], None]) -> None:
        self._run, self.name, self._tell = run, name, tell
        self.folder = run.folders.of_step(name)
        self.record: Record | None = None
        self.force: bool | None = None  # Whether it has been asked to stop, and how.
        self._stopped: asyncio.Future[None] | None = None

    def stop(self, *, force: bool) -> None:
        self.force = force or bool(self.force)
        if self._stopped and not self._stopped.done():
            self._stopped.set_result(None)
        ask_to_stop(self.folder, force=self.force)
        self._run.context.hurry_stop(self.folder, force=self.force)

    async def launch(self, step: Step, ticket: Ticket) -> StepReport | None:
        """None if it was stopped before it could start."""
        run = self._run
        await run.load()
        if stub := stub_for(run, step):
            return await self._stand_in(step, stub, ticket)
        launch = Launch(run, self.folder, step)
        await launch.read()
        if self.force is not None:
            return None
        self.record = record = launch.setting.record
        caching = None
        if run.cache:
            from tiphys.local.runner.caching import Caching

            caching = Caching(run.cache, launch, beside_daemon=bool(run.daemons))
        ended: asyncio.Future[State | None] = asyncio.get_running_loop().create_future()

        def hear(state: State | None) -> None:
            ticket.started()
            if ended.done():
                return
            if state is None or state["phase"] == "Ended":
                ended.set_result(state)
            else:
                self._tell(reports.present_report(record, state, self.folder))

        if not await self._hand_over(launch, caching, hear):
            return caching.hit if caching and self.force is None else None
        with self._running(record):
            state = await ended or await self._poll(record)
        ticket.ended()
        report = await self._conclude(record, state)
        return await in_thread(lambda: caching.keep(report)) if caching else report

    async def _stand_in(self, step: Step, stub: Stub, ticket: Ticket) -> StepReport | None:
        from tiphys.local.runner.stubs import stub_report

        run, template = self._run, step.template
        sources = await run.context.read_sources(run.workflow, wanted_by_artifacts(template))
        if self.force is not None:
            return None
        record = new_record(run, step)
        record.writer = writer_of(step)
        os.mkdir(self.folder)
        storage = open_storage(template, sources, run.context.home, record)
        log = run.folders.log_of(self.name)
        report = await in_thread(lambda: stub_report(step, stub, storage, self.folder, log))
        self._note_writes()
        if not template.daemon:
            return report
        ticket.ended()
        self._tell(report)
        with self._running(record):
            if self.force is None:
                await self._until_stopped()
        return None

    def _until_stopped(self) -> asyncio.Future[None]:
        self._stopped = asyncio.get_running_loop().create_future()
        return self._stopped

    @contextlib.contextmanager
    def _running(self, record: Record) -> Iterator[None]:
        if record.is_daemon:
            self._run.daemons.add(self.name)
        try:
            yield
        finally:
            self._run.daemons.discard(self.name)

    async def recover(self) -> StepReport | None:
        """None if this run has not started the step. Then its folder is to be removed."""
        journal = Journal(self.folder)
        while (look := journal.look()) == (True, None):
            await asyncio.sleep(_POLL_SECONDS)  # An earlier owner's job is on its way.
        self.record = record = journal.record()
        if record is None or look[1] is None:
            return None
        if record.run != self._run.number:
            await end_step(self.folder)
            return None
        with self._running(record):
            state = await self._poll(record)
        return await self._conclude(record, state)

    async def _hand_over(
        self, launch: Launch, caching: "Caching | None", hear: Callable[[State | None], None]
    ) -> bool:
        job, record = launch.setting.job, launch.setting.record
        journal = create_journal(self.folder)
        # Whatever still uses the folder or the journal when we leave keeps the journal locked.
        busy: asyncio.Future[None] | None = None
        try:
            if launch.is_slow or caching:
                busy = in_thread(caching.prepare if caching else launch.prepare)
                if self.force is None:
                    waits = [busy, self._until_stopped()]
                    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                if self.force is not None:
                    return False
                busy.result()
            else:
                launch.prepare()
            if caching and caching.hit:
                return False
            begin_log(job["log"], record.roles)
            append_line(journal, record)
            busy = self._run.context.link().start(job, journal, hear)
            return True
        finally:
            if busy and not busy.done():
                busy.add_done_callback(lambda _: os.close(journal))
            else:
                os.close(journal)

    async def _poll(self, record: Record) -> State:
        journal, run, told = Journal(self.folder), self._run, None
        run.polled += 1
        try:
            while True:
                locked, state = journal.look()
                if state and state["phase"] == "Ended":
                    return state
                if not locked:
                    raise PortError(_LOST)
                if state and state != told:
                    self._tell(reports.present_report(record, told := state, self.folder))
                await asyncio.sleep(max(_POLL_SECONDS, run.polled * _POLL_SECONDS_PER_STEP))
        finally:
            run.polled -= 1

    async def _conclude(self, record: Record, state: State) -> StepReport:
        run = self._run
        log = run.folders.log_of(self.name)
        if record.mounts_claim:
            # Later steps rely on what this one wrote there, as they do on its stored result.
            async with run.context.collecting:
                await in_thread(lambda: sync_file_system(run.context.home))
        report = await reports.final_report(
            run.context, run.workflow, record, state, self.folder, log
        )
        self._note_writes()
        return report

    def _note_writes(self) -> None:
        if self._run.cache:
            self._run.cache.note_writes()


def stub_for(run: Run, step: Step) -> Stub | None:
    stubs = run.project.settings.stubs if run.project else {}
    return entry_for(step.node_name, step.template.name, stubs) if stubs else None


def ask_to_stop(folder: str, *, force: bool) -> None:
    with contextlib.suppress(OSError):  # It has no folder, so there is nothing to stop.
        Path(folder, KILL_FILE if force else STOP_FILE).touch()


async def end_step(folder: str) -> None:
    """Kill the step, and wait until it has gone. One still being prepared dies as it starts."""
    ask_to_stop(folder, force=True)
    journal = Journal(folder)
    while (look := journal.look())[0] and look[1]:
        await asyncio.sleep(_POLL_SECONDS)
