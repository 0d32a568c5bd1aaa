"""Pods of workflows that no one drives now, so that no finalizer outlives its use."""

import asyncio
from collections.abc import Callable

from tiphys.base.errors import PortError
from tiphys.kube.runner.cache import CachedPod
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.release import Releaser
from tiphys.pods import course
from tiphys.pods.report import final_report
from tiphys.spec import keys
from tiphys.spec.deletion import is_going


class Orphans:
    def __init__(
        self, context: Context, releaser: Releaser, is_driven: Callable[[str], bool]
    ) -> None:
        self._context = context
        self._releaser = releaser
        self._is_driven = is_driven
        self._due: set[str] = set()
        self._releasing: set[str] = set()

    def review(self, workflow_uid: str, *, after: float = 0) -> None:
        """Read the workflow, and release its pods if it is finished, deleting, gone or replaced."""
        if workflow_uid not in self._due and self._identity(workflow_uid) is not None:
            self._due.add(workflow_uid)
            self._context.spawn(self._review(workflow_uid, after))

    def release(self, cached: CachedPod) -> None:
        """Let go of a pod whose result nothing will ever ask for."""
        if cached.metadata.uid not in self._releasing:
            self._releasing.add(cached.metadata.uid)
            self._context.spawn(self._release(cached))

    def _identity(self, workflow_uid: str) -> tuple[str, str] | None:
        for cached in self._context.cache.owned_by(workflow_uid):
            return cached.metadata.namespace, cached.owner[0]
        for kept in self._releaser.kept.get(workflow_uid, {}).values():
            return kept.pod.namespace, kept.workflow_name
        return None

    async def _review(self, uid: str, after: float) -> None:
        await asyncio.sleep(after)
        self._due.discard(uid)
        if self._is_driven(uid) or (identity := self._identity(uid)) is None:
            return
        # Only pods seen before the read: a later one may be of a retry that began after it.
        pods = self._context.cache.owned_by(uid)
        try:
            workflow = await self._context.read_workflow(*identity) if uid else None
        except PortError as error:
            self._context.complain("free the pods of workflow", *identity, error)
            return
        if workflow is None or workflow.uid != uid or is_going(workflow):
            phase = ""
        elif workflow.labels.get(keys.COMPLETED) == "true":
            phase = workflow.labels.get(keys.PHASE, "Error")
        else:
            return
        if self._is_driven(uid):
            return
        await asyncio.gather(*(self._release(cached) for cached in pods))
        if not self._is_driven(uid):
            self._releaser.judge_kept(uid, phase)

    async def _release(self, cached: CachedPod) -> None:
        pod = cached.pod
        try:
            succeeded = course.is_over(pod, cached.record) and (
                pod.status.phase == "Succeeded"
                or final_report(pod, cached.record, "").phase == "Succeeded"
            )
            await self._releaser.release(cached, succeeded=succeeded)
        except PortError as error:
            self._context.complain("release pod", pod.metadata.namespace, pod.metadata.name, error)
        finally:
            self._releasing.discard(pod.metadata.uid)
