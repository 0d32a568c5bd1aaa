"""Ending pods, letting go of them once their results are stored, and `podGC`."""

import asyncio
import logging
from contextlib import suppress

from msgspec import Struct

from tiphys.base.backoff import Backoff
from tiphys.base.errors import PortError
from tiphys.kube.client.client import UNTRACKED
from tiphys.kube.client.errors import QuotaExceeded
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.runner.cache import CachedPod
from tiphys.kube.runner.context import Context
from tiphys.pods import course, of_argo, record
from tiphys.pods.outputs import task_result_name
from tiphys.pods.record import Collection
from tiphys.spec import keys
from tiphys.spec.selectors import parse_selector
from tiphys.spec.types.base import KubeObject, ObjectMeta

log = logging.getLogger(__name__)

_WITHOUT_FINALIZER = {"$deleteFromPrimitiveList/finalizers": [record.FINALIZER, of_argo.FINALIZER]}
_LATE_CREATE_POLL_SECONDS = 1
# How long a pod that cannot be given a deadline may go on, before it is deleted with its logs.
_REFUSAL_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 5


class ReleasedPod(Struct, frozen=True, gc=False):
    """A released pod that `podGC` judges by how its workflow ends."""

    pod: ObjectMeta  # Only its identity.
    workflow_name: str
    collection: Collection


class Releaser:
    """What it has still to do is written in each pod's state label, so a successor goes on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.kept: dict[str, dict[str, ReleasedPod]] = {}  # By the workflow's UID, then its own.
        self._doomed: set[str] = set()

    async def end(self, cached: CachedPod, why: str) -> None:
        """Have the kubelet kill the pod's containers. The pod and its logs stay, if it has any."""
        pod = cached.pod
        if pod.has_ended:
            return
        is_told = record.ENDED in pod.metadata.annotations
        if not is_told and not await self._lower_deadline(pod.metadata, why):
            return
        # Nobody enforces the deadline of a pod that has no node, or that waits for a volume.
        if not course.has_begun(cached.pod) and not cached.pod.is_deleting:
            if self._context.may_be_created_late((pod.metadata.namespace, pod.metadata.name)):
                self._context.spawn(self._delete_unless_begun(pod.metadata))
            else:
                await self._delete_unless_begun(pod.metadata)

    async def _lower_deadline(self, pod: ObjectMeta, why: str) -> bool:
        """False if the pod has ended or been deleted instead.

        A first deadline moves a pod into the scope of a `Terminating` quota, which may be full.
        """
        now = asyncio.get_running_loop().time
        give_up = now() + _REFUSAL_SECONDS
        backoff = Backoff(self._context.client.random, first=1, cap=_LONGEST_PAUSE_SECONDS)
        reason = {"annotations": {record.ENDED: why}}
        while True:
            try:
                await self._context.patch_pod(pod, reason, {"activeDeadlineSeconds": 1})
                return True
            except PortError as error:
                refusal = error
            present = await self._context.read_pod(pod.namespace, pod.name)
            if present is None or present.metadata.uid != pod.uid:
                return False
            if present.has_ended or present.is_deleting:
                return False
            # Whatever the refusal, the launcher may yet end the sidecars of a step that is over.
            may_pass = isinstance(refusal, QuotaExceeded) or why == record.ENDED_LEFTOVERS
            if not (may_pass and course.has_begun(present) and now() < give_up):
                break
            await backoff.wait()
        log.warning(
            "Deleting pod %s/%s, since it cannot be stopped: %s", pod.namespace, pod.name, refusal
        )
        await self._context.delete_pod(pod)
        with suppress(PortError):  # So that its step is not said to have lost its pod.
            await self._context.patch_pod(pod, reason)
        return False

    async def _delete_unless_begun(self, pod: ObjectMeta) -> None:
        await self._wait_for_late_creates(pod)
        present = await self._context.read_pod(pod.namespace, pod.name)
        if present and not (course.has_begun(present) or present.has_ended):
            await self._context.delete_pod(pod)

    async def _wait_for_late_creates(self, pod: ObjectMeta) -> None:
        while self._context.may_be_created_late((pod.namespace, pod.name)):
            await asyncio.sleep(_LATE_CREATE_POLL_SECONDS)

    async def release(self, cached: CachedPod, *, succeeded: bool) -> None:
        """Take the finalizer off."""
        if not course.is_over(cached.pod, cached.record):
            await self.end(cached, record.ENDED_STOP)
        elif course.has_running_containers(cached.pod) and not _kubelet_will_end(cached):
            await self.end(cached, record.ENDED_LEFTOVERS)
        state = _state_after_release(cached, succeeded)
        labels: KubeObject = {keys.COMPLETED: "true", record.STATE: state}
        if await self._let_go(cached, labels) and state and cached.record.collection:
            self.resume(cached, state)
        namespace, uid = cached.metadata.namespace, cached.metadata.uid
        if result := task_result_name(cached.pod, cached.record):
            await self._context.delete_result(namespace, result)
        if cached.progress:
            await self._context.delete_result(namespace, f"{uid}-progress")

    async def discard(self, cached: CachedPod) -> None:
        """Remove the pod now. It is deleted first, so that a crash cannot leave it for good."""
        if not cached.pod.is_deleting:
            await self._context.delete_pod(cached.metadata)
        await self._let_go(cached, {record.STATE: None})

    async def give_to_argo(self, pod: ObjectMeta, labels: KubeObject) -> None:
        """Should we ever meet it again, we adopt it as any other of Argo's."""
        changes = {
            "$deleteFromPrimitiveList/finalizers": [record.FINALIZER],
            "labels": labels | {record.STATE: None},
            "annotations": {record.RECORD: None},
        }
        await self._context.patch_pod(pod, changes)

    async def remove_finalizer(self, pod: ObjectMeta) -> None:
        await self._context.patch_pod(pod, _WITHOUT_FINALIZER)

    def resume(self, cached: CachedPod, state: str) -> None:
        """Take up a released pod that is still to be judged or deleted. Harmless to repeat."""
        collection, pod = cached.record.collection, cached.metadata
        if collection is None or cached.pod.is_deleting:
            return
        identity = ObjectMeta(name=pod.name, namespace=pod.namespace, uid=pod.uid)
        if state == record.DOOMED:
            self._doom(identity, collection.delay)
        elif state == record.KEPT and pod.uid not in self._doomed:
            workflow_name, workflow_uid = cached.owner
            kept = ReleasedPod(identity, workflow_name, collection)
            self.kept.setdefault(workflow_uid, {})[pod.uid] = kept

    def forget(self, pod: ObjectMeta) -> None:
        """The watch has seen the pod go. One that only a list found gone waits for its owner."""
        workflow_uid = record.owner_of(pod)[1]
        if (siblings := self.kept.get(workflow_uid)) is not None:
            siblings.pop(pod.uid, None)
            if not siblings:
                del self.kept[workflow_uid]

    def judge_kept(self, workflow_uid: str, phase: str) -> None:
        """The workflow has ended in that phase, or is gone if there is none."""
        for kept in self.kept.pop(workflow_uid, {}).values():
            is_always = kept.collection.strategy == "OnWorkflowCompletion"
            if phase == "Succeeded" or (phase and is_always):
                self._doom(kept.pod, kept.collection.delay)
            else:
                self._context.spawn(self._stop_watching(kept.pod))

    async def _let_go(self, cached: CachedPod, labels: KubeObject) -> bool:
        pod = cached.metadata
        changes = _WITHOUT_FINALIZER | UNTRACKED | {"labels": labels}
        answer = await self._context.patch_pod(pod, changes)
        if self._context.traces and record.FINALIZER in pod.finalizers:
            self._context.traces.released(cached)
        version = read_metadata(answer).resource_version if answer else pod.resource_version
        self._context.cache.forget(pod, as_of=version)
        return answer is not None

    async def _stop_watching(self, pod: ObjectMeta) -> None:
        try:
            await self._context.patch_pod(pod, {"labels": {record.STATE: None}})
        except PortError as error:
            log.warning("Cannot relabel pod %s/%s: %s", pod.namespace, pod.name, error)

    def _doom(self, pod: ObjectMeta, delay: float) -> None:
        if pod.uid not in self._doomed:
            self._doomed.add(pod.uid)
            self._context.spawn(self._delete_later(pod, delay))

    async def _delete_later(self, pod: ObjectMeta, delay: float) -> None:
        try:
            await asyncio.sleep(delay)
            await self._wait_for_late_creates(pod)
            await self._context.delete_pod(pod, self._context.config.pod_gc_grace_period_seconds)
        except PortError as error:
            log.warning("Cannot delete pod %s/%s: %s", pod.namespace, pod.name, error)
        finally:
            self._doomed.discard(pod.uid)


def _kubelet_will_end(cached: CachedPod) -> bool:
    return cached.pod.is_deleting or record.ENDED in cached.metadata.annotations


def _state_after_release(cached: CachedPod, succeeded: bool) -> str | None:
    collection = cached.record.collection
    if collection is None or cached.pod.is_deleting:
        return None
    if collection.selector and not parse_selector(collection.selector).matches(
        cached.metadata.labels
    ):
        return None
    match collection.strategy:
        case "OnPodCompletion":
            return record.DOOMED
        case "OnPodSuccess":
            return record.DOOMED if succeeded else None
        case "OnWorkflowCompletion" | "OnWorkflowSuccess":
            return record.KEPT
    return None
