"""Following one step to its final report, whether we start it or find it on disk."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.runner import reports
from tiphys.local.runner.admission import Ticket
from tiphys.local.runner.folders import WorkflowFolders
from tiphys.local.runner.journal import Journal, Record, append_line, create_journal
from tiphys.local.runner.launching import Launch
from tiphys.local.runner.logs import begin_log
from tiphys.local.runner.machine import Machine
from tiphys.local.runner.syncing import sync_file_system
from tiphys.local.supervisor.jobs import KILL_FILE, STOP_FILE, State
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta

_BURST_SECONDS = 0.1
_POLL_SECONDS = 0.05
_POLL_SECONDS_PER_STEP = 0.0005  # So that thousands of adopted steps cost a few percent of a core.
_LOST = "the step was lost: its supervisor was killed, or the machine restarted"


class Run(Struct):
    """One run of one workflow."""

    machine: Machine
    workflow: ObjectMeta
    number: int
    runner: str
    folders: WorkflowFolders
    polled: int = 0  # How many of its steps are followed through their journals.
    _config: Config | None = None
    _config_time: float = 0

    async def config(self) -> Config:
        """The steps of a burst share one read, which would be a tenth of the cost of each."""
        if self._config is None or time.monotonic() - self._config_time > _BURST_SECONDS:
            self._config = await self.machine.settings.of(self.workflow)
            self._config_time = time.monotonic()
        return self._config


class Attempt:
    __slots__ = ("_preparing", "_run", "_tell", "folder", "force", "name", "record")

    def __init__(self, run: Run, name: str, tell: Callable[[StepReport], None]) -> None:
        self._run, self.name, self._tell = run, name, tell
        self.folder = run.folders.of_step(name)
        self.record: Record | None = None
        self.force: bool | None = None  # Whether it has been asked to stop, and how.
        self._preparing: asyncio.Future[None] | None = None

    def stop(self, *, force: bool) -> None:
        self.force = force or bool(self.force)
        if self._preparing and not self._preparing.done():
            self._preparing.set_result(None)
        ask_to_stop(self.folder, force=self.force)
        self._run.machine.hurry_stop(self.folder, force=self.force)

    async def launch(self, step: Step, ticket: Ticket) -> StepReport | None:
        """None if it was stopped before it could start."""
        run = self._run
        record = Record(run=run.number, node_id=step.node_id, runner=run.runner, roles={})
        launch = Launch(run.machine, run.folders, self.folder, step, record, await run.config())
        await launch.read()
        if self.force is not None:
            return None
        self.record = record
        ended: asyncio.Future[State | None] = asyncio.get_running_loop().create_future()

        def hear(state: State | None) -> None:
            ticket.started()
            if ended.done():
                return
            if state is None or state["phase"] == "Ended":
                ended.set_result(state)
            else:
                self._tell(reports.present_report(record, state, self.folder))

        if not await self._hand_over(launch, hear):
            return None
        state = await ended or await self._poll(record)
        ticket.ended()
        return await self._conclude(record, state)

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
        return await self._conclude(record, await self._poll(record))

    async def _hand_over(self, launch: Launch, hear: Callable[[State | None], None]) -> bool:
        job, record = launch.setting.job, launch.setting.record
        journal = create_journal(self.folder)
        # Whatever still uses the folder or the journal when we leave keeps the journal locked.
        busy: asyncio.Future[None] | None = None
        try:
            if launch.is_slow:
                busy = in_thread(launch.prepare)
                self._preparing = stopped = asyncio.get_running_loop().create_future()
                await asyncio.wait([busy, stopped], return_when=asyncio.FIRST_COMPLETED)
                if self.force is not None:
                    return False
                busy.result()
            else:
                launch.prepare()
            begin_log(job["log"], record.roles)
            append_line(journal, record)
            busy = self._run.machine.link().start(job, journal, hear)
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
            async with run.machine.collecting:
                await in_thread(lambda: sync_file_system(run.machine.home))
        return await reports.final_report(
            run.machine, run.workflow, record, state, self.folder, log
        )


def ask_to_stop(folder: str, *, force: bool) -> None:
    with contextlib.suppress(OSError):  # It has no folder, so there is nothing to stop.
        Path(folder, KILL_FILE if force else STOP_FILE).touch()


async def end_step(folder: str) -> None:
    """Kill the step, and wait until it has gone. One still being prepared dies as it starts."""
    ask_to_stop(folder, force=True)
    journal = Journal(folder)
    while (look := journal.look())[0] and look[1]:
        await asyncio.sleep(_POLL_SECONDS)
