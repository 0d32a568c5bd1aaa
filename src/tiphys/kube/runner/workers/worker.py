"""One worker: its pod, its connection, and the steps that it has been given."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct, structs

from tiphys.base.errors import Forbidden, PortError
from tiphys.kube.runner.step import PodStep
from tiphys.kube.runner.workers.channel import Channel
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.pods import course
from tiphys.pods.observed import Pod
from tiphys.pods.verdict import Verdict
from tiphys.pods.workers import protocol, report
from tiphys.pods.workers.containers import AGENT_SLOTS, Form
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.types.status import COMPLETED, Phase

_READY_SECONDS = 120  # From the start of its containers to its first answer.


class SharedStep(Struct, eq=False):
    node_id: str
    step: Step | None = None  # None until the engine asks for one that an earlier leader placed.
    form: Form | None = None
    worker: "Worker | None" = None
    since: float = 0  # When it began to wait for a worker.
    is_started: bool = False  # Its node is stored, and it should run.
    is_stopped: bool = False
    is_recorded: bool = False  # Some save has had its placement, whether or not that save landed.
    is_stored: bool = False
    is_finished: bool = False  # The next save has its node as finished.
    state: protocol.State | None = None
    report: StepReport | None = None

    @property
    def has_ended(self) -> bool:
        return self.report is not None and self.report.phase in COMPLETED


class Owner(Protocol):
    """What a worker tells its pool."""

    def worker_changed(self, worker: "Worker") -> None: ...

    def worker_waits(self, worker: "Worker", pending: StepReport) -> None: ...

    def worker_failed(
        self, worker: "Worker", why: str, *, is_unreachable: bool = False
    ) -> None: ...

    def step_found(self, worker: "Worker", node_id: str) -> SharedStep | None: ...

    def step_ended(self, worker: "Worker", seconds: float) -> None: ...

    def step_returned(self, shared: SharedStep, why: str) -> None:
        """It has not run, and may go elsewhere. With a reason, no worker could run it."""


class Worker:
    def __init__(
        self,
        run: WorkflowRun,
        owner: Owner,
        name: str,
        pod: Callable[[str, Callable[[StepReport], None]], PodStep],
        form: Form | None = None,
    ) -> None:
        """`form` is given for a worker that is ours to create."""
        self.name, self.pod = name, pod(name, self._see_pod)
        self.shape = form.shape if form else ""
        self.is_agent = form is not None and form.job.task is not None
        self.is_new = form is not None
        self.reads_secrets = form is None or form.reads_secrets
        self.steps: dict[str, SharedStep] = {}  # Until they are released.
        self.busy = 0  # How many of them have not ended.
        self.is_spent = False  # It is given no more steps.
        self.is_retiring = False
        self.created_at, self.ready_at = asyncio.get_running_loop().time(), 0.0
        self.end: StepReport | None = None
        self.served = 0
        self._run, self._owner = run, owner
        self._channel: Channel | None = None
        self._talking: asyncio.Task[None] | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._pod_seen: Pod | None = None
        self._container = ""

    @property
    def has_room(self) -> bool:
        slots = AGENT_SLOTS if self.is_agent else 1
        return bool(self.ready_at) and not self.is_spent and self.busy < slots

    def add(self, shared: SharedStep) -> None:
        self.steps[shared.node_id], shared.worker = shared, self
        self.busy += 1

    def remove(self, shared: SharedStep) -> None:
        del self.steps[shared.node_id]
        self.busy -= not shared.has_ended
        shared.worker = shared.state = None
        shared.is_recorded = shared.is_stored = False

    def push(self, shared: SharedStep) -> None:
        """Send whatever is due for the step. To do so again does no harm."""
        if shared.has_ended:
            return
        if shared.is_stopped:
            self._send(stop=shared.node_id)
        elif shared.is_started and shared.is_stored and shared.form and shared.state is None:
            self._send(run=self._job_of(shared.form.job, shared.step))

    def release(self, shared: SharedStep) -> None:
        self._send(release=shared.node_id)
        self.remove(shared)

    def retire(self) -> None:
        """It refuses to end while it has a step, which another leader may have sent."""
        self.is_spent = self.is_retiring = True
        self._send(quit=True)

    def disconnect(self) -> None:
        for each in (self._talking, self._alarm):
            if each is not None:
                each.cancel()

    def _job_of(self, job: protocol.Job, step: Step | None) -> protocol.Job:
        context = self._run.context
        if step is not None and step.deadline is not None:
            left = max(step.deadline - context.clock(), 0) + 1  # The engine stops it first.
            job = structs.replace(job, seconds=min(left, job.seconds or left))
        if step is not None and context.traces and job.task is None:
            more = [protocol.Variable(*each) for each in context.traces.context_of(step).items()]
            job = structs.replace(job, variables=[*job.variables, *more])
        return job

    def _send(self, **order: object) -> None:
        if self._channel is not None:
            self._channel.send(protocol.order(**order))

    def _see_pod(self, of_pod: StepReport) -> None:
        if self.end is not None or self._run.is_closed:
            return
        if cached := self.pod.cached:
            self._pod_seen, self._container = cached.pod, cached.record.mains[-1]
            self.shape, self.is_agent = cached.record.worker, cached.record.agent
            self.is_spent |= course.is_being_killed(cached.pod)
        if of_pod.phase in COMPLETED:
            self._end(of_pod)
        elif of_pod.phase == Phase.PENDING:
            self._owner.worker_waits(self, of_pod)
        elif self._channel is None:
            context, place = (
                self._run.context,
                (self._run.workflow.namespace, self.name, self._container),
            )
            self._channel = Channel(context.client, place, self._take, self._is_unreachable)
            self._talking = context.spawn(self._channel.run())
            silence = PortError(f"it did not answer in {_READY_SECONDS} seconds")
            loop = asyncio.get_running_loop()
            self._alarm = loop.call_later(_READY_SECONDS, self._is_unreachable, silence)
        self._owner.worker_changed(self)

    def _is_unreachable(self, error: PortError) -> None:
        if not (self.ready_at or self.is_spent):
            self.is_spent = True
            why = f"a worker cannot be reached: {error}"
            self._owner.worker_failed(self, why, is_unreachable=isinstance(error, Forbidden))
            self._owner.worker_changed(self)

    def _take(self, reply: protocol.Reply) -> None:
        self.is_spent |= reply.is_spent
        if reply.is_whole:
            self.ready_at = self.ready_at or asyncio.get_running_loop().time()
        for node_id, state in reply.states.items():
            shared = self.steps.get(node_id)
            if shared is None and state.phase in (protocol.RUNNING, protocol.ENDED):
                shared = self._owner.step_found(self, node_id)
            if shared is not None and not shared.has_ended:
                self._take_state(shared, state)
        if reply.is_whole:
            for shared in self.steps.values():
                self.push(shared)
            if self.is_retiring:
                self.retire()
        self._owner.worker_changed(self)

    def _take_state(self, shared: SharedStep, state: protocol.State) -> None:
        shared.state, pod = state, self._pod_seen
        assert pod is not None
        if state.phase == protocol.REFUSED:
            self.remove(shared)
            self._owner.step_returned(shared, state.why)
        elif state.phase == protocol.RUNNING:
            where = {"host_node_name": pod.spec.node_name, "pod_ip": pod.status.pod_ip}
            running = Verdict(Phase.RUNNING).report(
                shared.node_id, progress=state.progress, **where
            )
            self._report(shared, running)
        elif state.phase == protocol.ENDED and state.ended_by != protocol.BY_SIGNAL:
            self._owner.step_ended(self, state.seconds)
            self._report(shared, report.ended_report(pod, state, shared.node_id))

    def _end(self, of_pod: StepReport) -> None:
        self.end, self.is_spent = of_pod, True
        self.disconnect()
        if self.is_new and not self.ready_at and not self.is_retiring:
            self._owner.worker_failed(self, f"a worker did not start: {of_pod.message}")
        pod = self._pod_seen
        has_retired = pod is not None and report.has_retired(pod, self._container)
        for shared in [each for each in self.steps.values() if not each.has_ended]:
            if pod and shared.state and shared.state.phase == protocol.ENDED:
                self._report(shared, report.ended_report(pod, shared.state, shared.node_id))
            elif has_retired or not shared.is_recorded:
                self.remove(shared)
                self._owner.step_returned(shared, "")
            else:
                self._report(shared, report.lost_report(of_pod, shared.node_id))

    def _report(self, shared: SharedStep, latest: StepReport) -> None:
        latest = structs.replace(latest, worker=self.name)
        if latest != shared.report:
            shared.report = latest
            self.busy -= shared.has_ended
            self._run.deliver(latest)
