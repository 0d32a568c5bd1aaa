"""Trying to create a step's pod until it exists, can never exist, or is no longer wanted."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext

from tiphys.base.backoff import Backoff
from tiphys.base.errors import (
    AlreadyExists,
    Conflict,
    Forbidden,
    PortError,
    Throttled,
    Unauthorized,
    Unavailable,
)
from tiphys.kube.client.errors import QuotaExceeded
from tiphys.kube.runner.cache import recognise
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.pods import record
from tiphys.pods.manifest import Manifest
from tiphys.pods.observed import Pod
from tiphys.pods.verdict import Verdict
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Phase

_LONGEST_PAUSE_SECONDS = 20
_SILENT_FAULTS = 2  # A fault that passes sooner is not worth a write of the workflow's status.


class _NameTaken(Unavailable):
    """A pod that is on its way out still has the name."""


class Start:
    """`take` is shown each pod that a call returns, and says whether it is the step's."""

    def __init__(
        self,
        run: WorkflowRun,
        key: StepKey,
        take: Callable[[Pod | None], bool],
        deliver: Callable[[StepReport], None],
        manifest: Manifest | None = None,
    ) -> None:
        self._manifest = manifest
        self.may_have_created = False  # A create got no answer.
        self._run, self._context, self._key = run, run.context, key
        self._take, self._deliver = take, deliver
        self._is_cancelled = False
        self._pause: asyncio.Task[None] | None = None
        self._backoff: Backoff | None = None

    def cancel(self) -> None:
        self._is_cancelled = True
        self._wake()

    def _wake(self) -> None:
        """What it waits for may have come. A quota shows room a moment after a pod has ended."""
        if self._pause is not None and self._backoff is not None:
            self._backoff.reset()
            self._pause.cancel()

    async def run(self, step: Step) -> None:
        """Raises PortError if the step can never start."""
        faults = 0
        while not self._is_cancelled:
            try:
                async with self._run.starts:
                    await self._attempt(step, read_first=self.may_have_created)
            except PortError as error:
                if not is_passing(error):
                    # Admission comes before the check of the name, so the pod may exist already.
                    if self._take(await self._read()):
                        return
                    raise
                faults += 1
                if faults > _SILENT_FAULTS or isinstance(error, QuotaExceeded):
                    self._say_why(error)
                await self._wait(error)
            else:
                if faults:
                    self._run.quota.wake_next(step.workflow.namespace)
                return

    async def _attempt(self, step: Step, *, read_first: bool) -> None:
        read_first |= self._run.argo.is_taken_over  # Argo's pod needs nothing that we prepare.
        if self._is_cancelled or (read_first and await self._adopt_or_clear(await self._read())):
            return
        if self._context.why_no_new_pods:
            raise Unavailable(self._context.why_no_new_pods)
        await self._run.shared.ensure(step)
        manifest = self._manifest or await self._run.creator.prepare(step, self._run.number)
        if self._is_cancelled:
            return
        traces = self._context.traces
        try:
            with traces.creating(step, manifest.pod) if traces else nullcontext():
                pod = await self._run.creator.create(step.workflow.namespace, manifest)
        except AlreadyExists:
            if not await self._adopt_or_clear(await self._read()):
                raise _NameTaken(f"waiting for an earlier pod {step.name} to be deleted") from None
        except Unavailable as error:
            self.may_have_created |= not isinstance(error, Throttled)
            raise
        else:
            self._take(pod)

    async def _read(self) -> Pod | None:
        pod = await self._context.read_pod(self._run.workflow.namespace, self._key.name)
        argo = self._run.argo
        return await argo.adopt(pod) if pod and argo.is_under_way(pod) else pod

    async def _adopt_or_clear(self, pod: Pod | None) -> bool:
        """Adopt the pod that has the step's name, or clear the name. True if it is adopted."""
        if pod is None:
            return False
        workflow, cached = self._run.workflow, recognise(pod)
        # `argo retry` deletes a finished pod without raising the run's number.
        is_spent = pod.is_deleting and record.FINALIZER not in pod.metadata.finalizers
        if not is_spent and self._take(pod):
            return True
        owner_name, owner_uid = record.owner_of(pod.metadata)
        if owner_name != workflow.name and not pod.is_deleting:
            raise PortError(f"a pod named {pod.metadata.name} exists, and is not this workflow's")
        if (
            cached is not None
            and owner_uid == workflow.uid
            and cached.record.run > self._run.number
        ):
            raise Unavailable("the workflow has been retried since it was read")
        self._context.require_lease()
        if cached is not None and record.FINALIZER in pod.metadata.finalizers:
            await self._require_present_workflow(owner_uid)
            await self._run.releaser.discard(cached)
        elif not pod.is_deleting:
            await self._require_present_workflow(owner_uid)
            await self._context.delete_pod(pod.metadata)
        return False

    async def _require_present_workflow(self, owner_uid: str) -> None:
        """Of two workflows of one name, only the one that exists may remove the other's pod."""
        workflow = self._run.workflow
        if owner_uid != workflow.uid:
            present = await self._context.read_workflow(workflow.namespace, workflow.name)
            if present is None or present.uid != workflow.uid:
                raise Unavailable("the workflow has been replaced since it was read")

    def _say_why(self, error: PortError) -> None:
        if not self._is_cancelled:
            reason = Reason.QUOTA if isinstance(error, QuotaExceeded) else Reason.OTHER
            waiting = Verdict(Phase.PENDING, Cause(reason, _without_usage(error)))
            self._deliver(waiting.report(self._key.node_id))

    async def _wait(self, error: PortError) -> None:
        if self._is_cancelled:
            return
        if self._backoff is None:
            self._backoff = Backoff(self._context.client.random, cap=_LONGEST_PAUSE_SECONDS)
        namespace = self._run.workflow.namespace
        if isinstance(error, QuotaExceeded):
            self._run.quota.add(namespace, self._wake)
        self._pause = self._context.spawn(self._backoff.wait(error))
        try:
            await asyncio.wait([self._pause])
        finally:
            self._pause = None
            self._run.quota.remove(namespace, self._wake)


def is_passing(error: PortError) -> bool:
    if "denied the request" in str(error):  # A webhook may deny with any status.
        return False
    if isinstance(error, Unavailable | Unauthorized | QuotaExceeded | Conflict):
        return True
    # A new namespace gets its default account a moment later.
    return isinstance(error, Forbidden) and 'serviceaccount "default" not found' in str(error)


def _without_usage(error: PortError) -> str:
    """The message without a quota's present use, each change of which would be a write."""
    text = str(error)
    if isinstance(error, QuotaExceeded) and ", used: " in text and ", limited: " in text:
        return f"{text.partition(', used: ')[0]}, limited: {text.partition(', limited: ')[2]}"
    return text
