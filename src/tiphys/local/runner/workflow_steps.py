"""The steps of one workflow: what each has been asked, and whose turn it is to act on it."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from tiphys.base.errors import PortError, TiphysError
from tiphys.expressions.errors import ExpressionError
from tiphys.local.runner.admission.capacity import Amount, limits_of
from tiphys.local.runner.admission.queue import Ticket, Waiter
from tiphys.local.runner.attempt import Attempt, stub_for
from tiphys.local.runner.files.journal import Released
from tiphys.local.runner.preparing.launching import starts_plugins
from tiphys.local.runner.removals import Removals
from tiphys.local.runner.reports import STOPPED_EARLY
from tiphys.local.runner.requests import request_of
from tiphys.local.runner.run import Run
from tiphys.pods import verdict
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec.project.types import Profile
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import COMPLETED, Phase
from tiphys.spec.types.workflow_spec import WorkflowSpec

log = logging.getLogger(__name__)


class _Entry:
    __slots__ = ("attempt", "discard", "force", "is_busy", "last", "name", "node_id", "step")

    def __init__(self, name: str) -> None:
        self.name = name
        self.node_id = ""  # Empty until the controller asks about it.
        self.step: Step | None = None  # While it is wanted and has not started.
        self.force: bool | None = None  # Whether a stop has been asked for, and how.
        self.discard: bool | None = None  # Whether a release has, and how.
        self.attempt: Attempt | None = None
        self.is_busy = False
        self.last: StepReport | None = None

    @property
    def is_final(self) -> bool:
        return self.last is not None and self.last.phase in COMPLETED


class LocalSteps:
    placer = None

    def __init__(self, run: Run, deliver: Callable[[StepReport], None]) -> None:
        self._run, self._deliver = run, deliver
        self._loop = asyncio.get_running_loop()
        self._entries: dict[str, _Entry] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = self._has_ended = False
        self._limits = limits_of(Profile())
        self._early: list[tuple[_Entry, Step]] | None = []  # Until the run's own limits are known.
        run.folders.make()
        run.folders.note_runner(run.runner)
        self._removals = Removals(run.context, run.folders, run.context.isolation(run.runner))
        self._released = Released(run.folders.released, run.number)
        run.context.workflow_opened()
        for name in run.folders.live_steps():
            entry = self._entries[name] = _Entry(name)
            self._spawn(entry, lambda attempt, _: attempt.recover(), None)

    def start(self, step: Step) -> None:
        entry = self._ask(step.name, step.node_id)
        entry.step = step
        self._answer(entry)

    def adopt(self, key: StepKey) -> None:
        self._answer(self._ask(key.name, key.node_id))

    def stop(self, key: StepKey, *, force: bool) -> None:
        entry = self._ask(key.name, key.node_id)
        entry.force = force or bool(entry.force)
        if entry.attempt is None:
            entry.is_busy = False  # It leaves the queue.
        elif not entry.is_final:
            entry.attempt.stop(force=force)
        if not entry.is_busy:
            self._answer(entry)

    def release(self, key: StepKey, *, discard: bool = False) -> None:
        entry = self._ask(key.name, key.node_id)
        entry.discard, entry.step = discard or bool(entry.discard), None
        if entry.attempt and entry.is_busy:
            entry.attempt.stop(force=discard)
        else:
            self._let_go(entry)

    async def create_claims(self, claims: list[KubeObject]) -> None:
        """Each is a folder, which the first step that mounts it makes."""

    async def clean_up(self, settings: WorkflowSpec, claims: list[KubeObject], phase: str) -> None:
        self._has_ended = True
        strategy = settings.volume_claim_gc.strategy if settings.volume_claim_gc else ""
        if claims and (phase == Phase.SUCCEEDED or strategy == "OnWorkflowCompletion"):
            self._removals.add(self._run.folders.claims)

    async def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        run = self._run
        try:
            if self._tasks:
                await asyncio.wait(self._tasks)
            if self._has_ended and run.runner in ("docker", "podman"):
                isolation = run.context.isolation(run.runner)
                self._removals.dispose(partial(isolation.dispose_of_workflow, run.workflow.uid))
            if run.cache:
                self._removals.dispose(run.cache.close)
            await self._removals.close()
        finally:
            run.context.workflow_closed()

    def _ask(self, name: str, node_id: str) -> _Entry:
        entry = self._entries.get(name) or self._entries.setdefault(name, _Entry(name))
        entry.node_id = node_id
        return entry

    def _answer(self, entry: _Entry) -> None:
        """Say again what is known of the step, or else decide what becomes of it."""
        if self._is_closed or (entry.discard is not None and entry.is_busy):
            return
        if entry.last:
            self._loop.call_soon(self._repeat, entry)
        elif entry.is_busy:
            return
        elif entry.name in self._released:
            entry.last = self._released.report_of(entry.name)
            self._loop.call_soon(self._repeat, entry)
        elif entry.force is not None:
            entry.last = _ended(entry, STOPPED_EARLY)
            self._loop.call_soon(self._repeat, entry)
        elif step := entry.step:
            entry.is_busy = True
            if self._early is None:
                self._queue(entry, step)
            else:
                self._early.append((entry, step))
                if len(self._early) == 1:
                    self._tasks.add(self._loop.create_task(self._load()))
        else:
            del self._entries[entry.name]
            if entry.node_id:
                self._loop.call_soon(self._send, _ended(entry, verdict.GONE))

    async def _load(self) -> None:
        with suppress(TiphysError):  # Each step tries again, and reports the fault.
            await self._run.load()
            if project := self._run.project:
                self._limits = limits_of(project.profile)
        early, self._early = self._early or [], None
        for entry, step in early:
            self._queue(entry, step)

    def _queue(self, entry: _Entry, step: Step) -> None:
        run = self._run

        def request() -> Amount:
            return Amount() if stub_for(run, step) else request_of(step, run, self._limits)

        def is_wanted() -> bool:
            return not self._is_closed and entry.is_busy and bool(entry.step) and not entry.attempt

        def begin(ticket: Ticket) -> None:
            self._spawn(entry, lambda attempt, ticket: attempt.launch(step, ticket), ticket)

        def tell(why: str) -> None:
            if is_wanted():
                waits = verdict.Verdict(Phase.PENDING, Cause(Reason.CAPACITY, why))
                self._send(waits.report(entry.node_id))

        folder = run.folders.of_step(step.name)
        waiter = Waiter(folder, self._limits, request, is_wanted, begin, tell)
        run.context.admission.queue(
            run.workflow.uid, step.template, waiter, starts_plugins=starts_plugins(step)
        )

    def _spawn(
        self,
        entry: _Entry,
        work: Callable[[Attempt, Any], Coroutine[Any, Any, StepReport | None]],
        ticket: Ticket | None,
    ) -> None:
        entry.is_busy = True
        entry.attempt = attempt = Attempt(self._run, entry.name, partial(self._tell, entry))
        task = self._loop.create_task(self._see_through(entry, partial(work, attempt, ticket)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if ticket:
            task.add_done_callback(lambda _: ticket.ended())

    async def _see_through(
        self, entry: _Entry, work: Callable[[], Coroutine[Any, Any, StepReport | None]]
    ) -> None:
        attempt = entry.attempt
        assert attempt
        try:
            report = await work()
        except (PortError, OSError, ExpressionError) as error:
            report = _ended(entry, verdict.of_error(error))
        except Exception as error:  # A fault of ours, or a container of a shape we did not foresee.
            log.debug("step %s", entry.name, exc_info=True)
            report = _ended(entry, verdict.errored(f"cannot run the step: {error!r}"))
        entry.is_busy = False
        if report is None or not report.node_id:
            self._remove(attempt)
            entry.attempt = report = None
        entry.last = report
        if entry.discard is not None:
            self._let_go(entry)
        elif report:
            self._send(report)
        else:
            self._answer(entry)

    def _tell(self, entry: _Entry, report: StepReport) -> None:
        entry.last = report
        if entry.discard is None:
            self._send(report)

    def _repeat(self, entry: _Entry) -> None:
        if entry.last and entry.discard is None:
            self._send(entry.last)

    def _send(self, report: StepReport) -> None:
        if not self._is_closed:
            self._deliver(report)

    def _let_go(self, entry: _Entry) -> None:
        del self._entries[entry.name]
        entry.is_busy = False
        try:
            if entry.discard:
                self._released.add(entry.name, None)
            elif entry.is_final and entry.name not in self._released:
                self._released.add(entry.name, entry.last)
        except OSError as error:  # The store has the result, which is what counts.
            log.warning("cannot record the release of %s: %s", entry.name, error)
        if entry.attempt:
            self._remove(entry.attempt)
        if entry.step:  # It was asked for again meanwhile.
            self.start(entry.step)

    def _remove(self, attempt: Attempt) -> None:
        self._removals.add(attempt.folder)
        if (record := attempt.record) and record.engine_names:
            self._removals.dispose(
                partial(self._run.context.isolation(record.runner).dispose, record)
            )


def _ended(entry: _Entry, ended: verdict.Verdict) -> StepReport:
    record = entry.attempt.record if entry.attempt else None
    node_id = entry.node_id or (record.node_id if record else "")
    return ended.report(node_id, finished_at=to_timestamp(time.time()))
