"""The Runner of a test: it builds each step's pod, and reports what the test scripts for it."""

import asyncio
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.pods import verdict
from tiphys.ports.runner import Deletion, Step, StepKey, StepReport, StoredArtifact
from tiphys.spec.causes import other_cause
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.status import COMPLETED, Phase
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.testing._behaviors import Real, Scripted, Succeed
from tiphys.testing._functions import call
from tiphys.testing._harness import reports
from tiphys.testing._harness.pod import fault_in_request, pod_spec_of
from tiphys.testing._harness.session import ADDRESS, Session

if TYPE_CHECKING:
    from tiphys.testing._harness.real import RealSteps


class ScriptedRunner:
    """A test has one workflow, so this is also that workflow's `WorkflowSteps`."""

    placer = None

    def __init__(self, session: Session) -> None:
        self._session = session
        self._deliver: Callable[[StepReport], None] | None = None
        # Both by node ID, for the steps that have not been released.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._reports: dict[str, StepReport] = {}
        self._real: RealSteps | None = None

    def open(
        self, workflow: ObjectMeta, run: int, deliver: Callable[[StepReport], None]
    ) -> "ScriptedRunner":
        self._deliver = deliver
        for report in self._reports.values():
            deliver(report)
        return self

    def start(self, step: Step) -> None:
        if step.node_id in self._reports:
            self._report(self._reports[step.node_id])
        elif step.node_id not in self._tasks:
            self._tasks[step.node_id] = self._session.spawn(self._run(step))

    def adopt(self, key: StepKey) -> None:
        self._report(self._reports.get(key.node_id) or verdict.GONE.report(key.node_id))

    def stop(self, key: StepKey, *, force: bool) -> None:
        if task := self._tasks.get(key.node_id):
            task.cancel()
        known = self._reports.get(key.node_id)
        if known is not None and known.phase in COMPLETED:
            self._report(known)
        else:
            self._end(reports.stopped(key.node_id))

    def release(self, key: StepKey, *, discard: bool = False) -> None:
        self._tasks.pop(key.node_id, None)
        self._reports.pop(key.node_id, None)

    async def create_claims(self, claims: list[KubeObject]) -> None:
        """A scripted step needs none."""

    async def clean_up(self, settings: WorkflowSpec, claims: list[KubeObject], phase: str) -> None:
        """A real step's claims go with its temporary home."""

    async def close(self) -> None:
        self._deliver = None

    async def delete_artifacts(
        self, workflow: ObjectMeta, settings: WorkflowSpec, artifacts: list[StoredArtifact]
    ) -> Deletion:
        """A scripted artifact may have the key of one that production wrote, so none is touched."""
        return Deletion()

    async def remove(self, workflow: ObjectMeta, *, wait: bool = False) -> None:
        for task in self._tasks.values():
            task.cancel()

    def remove_real_steps(self) -> None:
        if self._real is not None:
            self._real.close()

    async def _run(self, step: Step) -> None:
        session = self._session
        node = session.workflow.status.nodes[step.node_id]
        name, behavior = session.script.next_for(session.workflow, node) or ("", Succeed())
        step = session.artifacts.with_local_inputs(step)
        try:
            pod = await pod_spec_of(step, session)
        except PortError as error:
            self._end(verdict.of_error(error).report(node.id))
            return
        if fault := fault_in_request(step):
            self._end(verdict.Verdict(Phase.FAILED, other_cause(fault)).report(node.id))
            return
        attempt = session.attempts.begin(node.id, step)
        if callable(behavior):
            behavior, attempt.log = call(behavior, name, step, session.artifacts)
        seconds, limit = _seconds_of(step, behavior), pod.get("activeDeadlineSeconds", math.inf)
        # Taken now, so that steps which end at one instant do so in the order that they began.
        end = session.loop.turn_after(min(seconds, limit))
        try:
            if isinstance(behavior, Real):
                report = await self._run_for_real(step, end)
            else:
                self._report(_running(step))
                with session.evaluating():
                    report = reports.scripted_report(step, pod, name, behavior, session.artifacts)
                if isinstance(behavior, Succeed):
                    attempt.unscripted = reports.unscripted_outputs(step, behavior)
                await end
            if end.done() and seconds > limit:
                report = reports.past_deadline(node.id)
        except TimeoutError:
            return  # It counts as running on, so the engine stops it at its deadline.
        finally:
            end.cancel()
        attempt.result = report.outputs.result if report.outputs else None
        self._end(reports.as_asked_for(step, report))

    async def _run_for_real(self, step: Step, end: asyncio.Future[None]) -> StepReport:
        from tiphys.testing._harness.real import RealSteps  # Most tests need no runner.

        real = self._real = self._real or RealSteps(self._session)
        if not step.template.daemon:
            self._report(_running(step))
            report = await real.run(step)
            self._session.artifacts.note_outputs(report.outputs)
            await end
            return report
        if (report := await real.run(step)).phase in COMPLETED:
            return report
        self._report(_running(step))
        crash = real.end_of(step)
        try:
            either: list[asyncio.Future[Any]] = [crash, end]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return crash.result() if crash.done() else report
        finally:
            crash.cancel()

    def _end(self, report: StepReport) -> None:
        if self._real is not None:
            self._real.stop(report.node_id)
        self._session.attempts.end(report.node_id)
        self._report(structs.replace(report, finished_at=to_timestamp(self._session.loop.clock())))

    def _report(self, report: StepReport) -> None:
        self._reports[report.node_id] = report
        if self._deliver is not None:
            self._deliver(report)


def _running(step: Step) -> StepReport:
    return StepReport(node_id=step.node_id, phase=Phase.RUNNING, ready=True, pod_ip=ADDRESS)


def _seconds_of(step: Step, behavior: Scripted | Real) -> float:
    is_healthy = isinstance(behavior, Real) or (
        isinstance(behavior, Succeed) and not behavior.duration
    )
    return math.inf if step.template.daemon and is_healthy else behavior._seconds
