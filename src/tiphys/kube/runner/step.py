"""One step: creating its pod, reporting on it, stopping it and letting it go."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from tiphys.base.errors import PortError
from tiphys.kube.client.apis import PODS
from tiphys.kube.runner.cache import CachedPod, recognise
from tiphys.kube.runner.starting import Start
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.pods import course, needs, record, verdict
from tiphys.pods.manifest import Manifest
from tiphys.pods.observed import Pod
from tiphys.pods.outputs import task_result_name
from tiphys.pods.report import STOPPED, final_report, lost_report, ongoing_report
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.status import COMPLETED

log = logging.getLogger(__name__)

# How long a kubelet may be late: with a deadline, and with a pod's end after its grace period.
_DEADLINE_SLACK_SECONDS = 5
_SILENCE_SECONDS = 60
_AGENT_POLL_SECONDS = 1
_SILENT_HOST = "its node did not report that it had ended"


class PodStep:
    """Calls to the API server go through one queue, so they happen in the order asked for."""

    def __init__(
        self,
        run: WorkflowRun,
        key: StepKey,
        on_idle: Callable[["PodStep"], None],
        tell: Callable[[StepReport], None],
    ) -> None:
        self.key, self._tell = key, tell
        self.cached: CachedPod | None = None  # This run's pod.
        self._run, self._context, self._on_idle = run, run.context, on_idle
        self._jobs: deque[Callable[[], Awaitable[None]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._start: Start | None = None
        self._report: StepReport | None = None
        self._alarms: dict[str, asyncio.TimerHandle] = {}
        self._is_concluding = False  # The final report is sent, or being prepared.
        self._is_ending = False
        self._is_stopped = False
        self._releases = 0  # Asked for, and not yet carried out.

    # What the controller asks for.

    def start(self, step: Step, manifest: Manifest | None = None) -> None:
        """A worker comes with its `manifest`."""
        self._enqueue(partial(self._run_start, step, manifest))

    def adopt(self) -> None:
        self._enqueue(self._adopt)

    def stop(self) -> None:
        self._is_stopped = True
        self.interrupt()
        self._enqueue(self._stop)

    def release(self, *, discard: bool) -> None:
        self._releases += 1
        self.interrupt()
        self._enqueue(partial(self._release, discard))

    def interrupt(self) -> None:
        """Give up on a pod that has not been created."""
        if self._start is not None:
            self._start.cancel()

    def close(self) -> asyncio.Task[None] | None:
        """Returns the work that is still under way."""
        self.interrupt()
        self._cancel_alarms()
        return self._worker

    # What the cluster shows.

    def observe(self, cached: CachedPod) -> None:
        """The pod of this run is in that state."""
        if self._releases or self._is_concluding or self._run.is_closed:
            return
        if self.cached is not None and self.cached.metadata.uid != cached.metadata.uid:
            self._conclude(self._lost())  # Ours went unseen, and a late create took its name.
            return
        self.cached = cached
        self.interrupt()
        pod = cached.pod
        if course.is_over(pod, cached.record):
            self._finish(cached)
        elif pod.metadata.deletion_grace_period_seconds == 0:
            self._conclude(self._lost())  # Only our finalizer keeps it. Nobody will report on it.
        else:
            self._follow(cached)

    def check(self) -> None:
        """The watch cannot be relied on to show the pod's end, so read it."""
        if not self._is_concluding and not self._jobs:
            self._enqueue(self._read_again)

    def _follow(self, cached: CachedPod) -> None:
        pod = cached.pod
        if course.must_be_ended(pod, cached.record):
            self._end(record.ENDED_LEFTOVERS)
        if pod.is_deleting or record.ENDED in pod.metadata.annotations:
            grace = pod.metadata.deletion_grace_period_seconds
            grace = max(grace or 0, pod.spec.termination_grace_period_seconds)
            self._set_alarm("silence", grace + _SILENCE_SECONDS, self._give_up)
        elif pod.spec.active_deadline_seconds and pod.status.start_time:
            # Counted on our own clock from when we saw it start, so it is late but never early.
            seconds = pod.spec.active_deadline_seconds + _DEADLINE_SLACK_SECONDS
            self._set_alarm("deadline", seconds, self._enforce_deadline)
        node_id = self.key.node_id
        self._deliver(ongoing_report(pod, cached.record, node_id, cached.progress, cached.warning))

    def _finish(self, cached: CachedPod) -> None:
        if result := task_result_name(cached.pod, cached.record):
            self._is_concluding = True
            self._enqueue(partial(self._finish_with_stored, cached, result))
        else:
            self._conclude(final_report(cached.pod, cached.record, self.key.node_id))
        if course.has_running_containers(cached.pod):
            self._end(record.ENDED_LEFTOVERS)

    def _end(self, why: str) -> None:
        if not self._is_ending and self.cached is not None:
            self._is_ending = True
            self._enqueue(partial(self._run.releaser.end, self.cached, why))

    def _lost(self, why: str = "") -> StepReport:
        cached = self.cached
        if cached is None:
            report = verdict.GONE.report(self.key.node_id)
        else:
            report = lost_report(cached.pod, cached.record, self.key.node_id, why)
        if self._is_stopped and report.phase == "Error":
            return STOPPED.report(
                report.node_id, host_node_name=report.host_node_name, containers=report.containers
            )
        return report

    # Reports.

    def _deliver(self, report: StepReport) -> None:
        before, self._report = self._report, report
        if report == before:
            return
        namespace = self._run.workflow.namespace
        reason = cause_of(report).kube_reason if report.phase == "Pending" else ""
        is_new = reason and not (before and cause_of(before).kube_reason == reason)
        if is_new and (meter := self._context.meter):
            meter.count("pod_pending_count", reason=reason, namespace=namespace)
        self._tell(report)

    def _conclude(self, report: StepReport) -> None:
        self._is_concluding = True
        self._cancel_alarms()
        self._deliver(report)
        logs_failures = (self._context.config.pod_spec_log_strategy or {}).get("failedPod")
        if logs_failures and report.phase != "Succeeded" and self.cached is not None:
            self._enqueue(self._log_pod)

    def _repeat_report(self) -> bool:
        if self._report is None or not (self.cached or self._is_concluding):
            return False
        self._tell(self._report)
        return True

    # Jobs.

    def _enqueue(self, job: Callable[[], Awaitable[None]]) -> None:
        self._jobs.append(job)
        if self._worker is None:
            self._worker = self._context.spawn(self._work())

    async def _work(self) -> None:
        while self._jobs:
            try:
                await self._jobs[0]()
            except Exception as error:
                self._fail(error)
            self._jobs.popleft()
        self._worker = None
        if self.cached is None and self._report is None and not self._is_stopped:
            self._on_idle(self)

    def _fail(self, error: Exception) -> None:
        is_ours = not isinstance(error, PortError)
        place = (self._run.workflow.namespace, self.key.name)
        if is_ours or self.cached is not None or self._is_concluding:
            log.error("A call for pod %s/%s failed: %s", *place, error, exc_info=is_ours)
        # With a pod, the watch or an alarm still ends the step. A failed release is swept up.
        if self.cached is None and not self._is_concluding and not self._releases:
            ours = verdict.errored(f"internal error: {error!r}")
            self._conclude((ours if is_ours else verdict.of_error(error)).report(self.key.node_id))

    async def _run_start(self, step: Step, manifest: Manifest | None) -> None:
        if self._repeat_report() or self._releases or self._run.is_closed:
            return
        if needs.is_agent_work(step.template) and await self._follow_argos_agent():
            return
        self._start = Start(self._run, self.key, self._take, self._deliver, manifest)
        if not self._is_stopped:
            await self._start.run(step)

    async def _adopt(self) -> None:
        if not self._repeat_report():
            await self._read_again()

    async def _follow_argos_agent(self) -> bool:
        """False if the agent does not have the step. Otherwise it returns when that has ended."""
        report = await self._run.argo.agent_report(self.key.node_id)
        if report is None:
            return False
        while report is not None and report.phase not in COMPLETED and not self._is_stopped:
            if self._releases or self._run.is_closed:
                return True
            self._deliver(report)
            await asyncio.sleep(_AGENT_POLL_SECONDS)
            report = await self._run.argo.agent_report(self.key.node_id)
        self._conclude(report if report and report.phase in COMPLETED else self._lost())
        return True

    async def _read_again(self) -> None:
        if self._is_concluding or self._releases:
            return
        pod = await self._context.read_pod(self._run.workflow.namespace, self.key.name)
        pod = await self._run.argo.adopt(pod)
        if self._take(pod) or self._is_concluding:
            return
        if self.cached is None and pod is None and await self._follow_argos_agent():
            return
        if self.cached is None and pod is not None and record.read_record(pod.metadata) is None:
            why = "its pod was made by neither Tiphys nor Argo. Retry the workflow"
            self._conclude(verdict.errored(why).report(self.key.node_id))
            return
        if self.cached is not None:
            self._context.cache.forget(self.cached.metadata)
        self._conclude(self._lost())

    def _take(self, pod: Pod | None) -> bool:
        """Observe a pod that a call of ours returned. False if it is not this run's."""
        cached = recognise(pod) if pod else None
        if pod is None or cached is None or not self._run.owns(cached):
            return False
        cache = self._context.cache
        former = cache.get(pod.metadata.namespace, pod.metadata.name)
        is_cached = former is not None and former.metadata.uid == pod.metadata.uid
        if cache.is_stale(pod.metadata):
            cached = former if former and is_cached else cached
        elif is_cached or record.FINALIZER in pod.metadata.finalizers:
            cached = cache.update(pod) or cached
        self._run.notice(cached)
        self.observe(cached)
        return True

    async def _stop(self) -> None:
        if self._is_concluding or self._releases:
            return
        if self.cached is None and (self._start is None or self._start.may_have_created):
            await self._read_again()
        if self.cached is None and not self._is_concluding:
            # Should an earlier controller have made the pod, the watch shows it, and it is ended.
            self._conclude(STOPPED.report(self.key.node_id))
        elif self.cached is not None and not (self._is_concluding or self._is_ending):
            self._is_ending = True
            await self._run.releaser.end(self.cached, record.ENDED_STOP)

    async def _enforce_deadline(self) -> None:
        await self._read_again()
        if not self._is_concluding:
            self._end(record.ENDED_DEADLINE)

    async def _give_up(self) -> None:
        await self._read_again()
        if not self._is_concluding and not self._releases:
            self._conclude(self._lost(_SILENT_HOST))

    async def _finish_with_stored(self, cached: CachedPod, result: str) -> None:
        try:
            stored = await self._context.read_result(cached.metadata.namespace, result)
        except PortError as error:
            message = f"cannot read the step's outputs: {error}"
            self._conclude(verdict.errored(message).report(self.key.node_id))
            return
        self._conclude(final_report(cached.pod, cached.record, self.key.node_id, stored))

    async def _log_pod(self) -> None:
        body = await self._context.client.get(PODS, self._run.workflow.namespace, self.key.name)
        log.info("Failed pod: %s", body.decode(errors="replace"))

    async def _release(self, discard: bool) -> None:
        self._cancel_alarms()
        try:
            cached = await self._pod_to_release(discard)
            if cached is not None and discard:
                self._count_restart(cached)
                await self._run.releaser.discard(cached)
            elif cached is not None:
                succeeded = self._report is not None and self._report.phase == "Succeeded"
                async with self._run.releases:
                    await self._run.releaser.release(cached, succeeded=succeeded)
        except PortError as error:
            namespace = self._run.workflow.namespace
            self._context.complain("release pod", namespace, self.key.name, error)
        finally:
            self._releases -= 1
            self.cached = self._report = self._start = None
            self._is_concluding = self._is_ending = False
            self._is_stopped = self._stop in self._jobs

    def _count_restart(self, cached: CachedPod) -> None:
        is_restart = (
            self._report is not None and self._report.never_ran and cached.pod.spec.node_name
        )
        if is_restart and (meter := self._context.meter):
            status = cached.pod.status
            condition = re.search(r"\[(\w+)\]", status.message)  # Such as "[DiskPressure]".
            labels = {"reason": status.reason, "condition": condition[1] if condition else ""}
            meter.count("pod_restarts_total", namespace=cached.metadata.namespace, **labels)

    async def _pod_to_release(self, discard: bool) -> CachedPod | None:
        namespace = self._run.workflow.namespace
        cached = self._context.cache.get(namespace, self.key.name) or self.cached
        if cached is None and discard:
            pod = await self._context.read_pod(namespace, self.key.name)
            cached = recognise(pod) if pod else None
        return cached if cached is not None and self._run.owns(cached) else None

    def _set_alarm(self, name: str, seconds: float, job: Callable[[], Awaitable[None]]) -> None:
        if name not in self._alarms:
            self._alarms[name] = asyncio.get_running_loop().call_later(seconds, self._enqueue, job)

    def _cancel_alarms(self) -> None:
        for alarm in self._alarms.values():
            alarm.cancel()
        self._alarms.clear()
