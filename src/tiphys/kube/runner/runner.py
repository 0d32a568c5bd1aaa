"""The Runner for Kubernetes: each step is a pod, and one watch follows them all.

A pod is created with a finalizer, which comes off only when its result is stored. An ordinary step
costs two calls, a create and a patch. Time comes only from the event loop and the clock passed in.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing

from tiphys.base.errors import PortError
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import Event, watch
from tiphys.kube.election.leadership import Leadership
from tiphys.kube.runner.artifacts import ArtifactDeleter
from tiphys.kube.runner.cache import CachedPod, recognise
from tiphys.kube.runner.context import Context, Meter
from tiphys.kube.runner.creating import Creator, PluginPolicy
from tiphys.kube.runner.extra_watches import ExtraWatches
from tiphys.kube.runner.orphans import Orphans
from tiphys.kube.runner.quota import QuotaQueue
from tiphys.kube.runner.release import Releaser
from tiphys.kube.runner.removal import wait_for_pods_to_end
from tiphys.kube.runner.traces import PodTraces
from tiphys.kube.runner.workflow import PodSteps
from tiphys.kube.runner.workflow_run import Services, WorkflowRun
from tiphys.pods import record
from tiphys.pods.observed import read_pod
from tiphys.pods.own_containers import Installation
from tiphys.ports.runner import Deletion, StepReport, StoredArtifact
from tiphys.spec.config.settings import Config
from tiphys.spec.selectors import within_instance
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
# A new leader opens its workflows within this time, which saves reading each a second time.
_OPENING_SECONDS = 3


class PodRunner:
    def __init__(
        self,
        client: KubeClient,
        *,
        namespace: str | None,
        instance_id: str,
        image: str,
        image_pull_policy: str = "",
        leadership: Leadership,
        controller_namespace: str,
        meter: Meter | None = None,
        traces: PodTraces | None = None,
        clock: Callable[[], float] = time.time,
        executor_plugins: bool = False,
        workflow_plugins: bool = False,
        progress_interval: str = "",
    ) -> None:
        installation = Installation(
            image=image,
            image_pull_policy=image_pull_policy,
            instance_id=instance_id,
            progress_interval=progress_interval,
        )
        context = Context(client, installation, leadership, clock, meter, traces)
        policy = PluginPolicy(controller_namespace, executor_plugins, workflow_plugins)
        creator = Creator(context, policy)
        self._context, self._cache, self._namespace = context, context.cache, namespace
        self._workflows: dict[str, PodSteps] = {}
        self._releaser = Releaser(context)
        self._quota = QuotaQueue(self._retire_idle_workers)
        self._extra_watches = ExtraWatches(context, namespace, self._route)
        self._orphans = Orphans(context, self._releaser, self._workflows.__contains__)
        self._artifacts = ArtifactDeleter(context, creator)
        self._services = Services(
            context, creator, self._releaser, self._quota, self._extra_watches.notice
        )

    async def run(self) -> None:
        """Follow the pods until cancelled. A runner that has been cancelled is spent."""
        selector = within_instance(record.STATE, self._context.installation.instance_id)
        events = watch(self._context.client, PODS, self._namespace, selector=selector)
        self._context.spawn(self._sweep())
        try:
            async with aclosing(events):
                async for event in events:
                    if event is None:
                        continue
                    try:
                        self._take(event)
                    except Exception:
                        log.exception("Cannot make sense of pod %s", event.metadata.name)
        finally:
            for steps in self._workflows.values():
                steps.abandon()
            await self._context.end()

    def configure(self, config: Config) -> None:
        self._context.configure(config)

    def hold_new_pods(self, why: str) -> None:
        """Their steps wait, with that message, until it is called with none."""
        self._context.why_no_new_pods = why

    def stop_sharing(self, why: str) -> None:
        """Further steps get pods of their own, until it is called with no reason."""
        self._context.why_no_workers = why
        for steps in self._workflows.values() if why else ():
            steps.placer.stop_sharing(why)

    def open(
        self, workflow: ObjectMeta, run: int, deliver: Callable[[StepReport], None]
    ) -> PodSteps:
        if (earlier := self._workflows.get(workflow.uid)) is not None:
            earlier.abandon()
        steps = PodSteps(WorkflowRun(self._services, workflow, run, deliver), self._closed)
        self._workflows[workflow.uid] = steps
        if self._cache.owned_by(workflow.uid):
            asyncio.get_running_loop().call_soon(self._route_all, workflow.uid)
        return steps

    async def delete_artifacts(
        self, workflow: ObjectMeta, settings: WorkflowSpec, artifacts: list[StoredArtifact]
    ) -> Deletion:
        return await self._artifacts.delete(workflow, settings, artifacts)

    async def remove(self, workflow: ObjectMeta, *, wait: bool = False) -> None:
        """Kubernetes deletes the released pods and the claims, since the workflow owns them."""
        if (steps := self._workflows.pop(workflow.uid, None)) is not None:
            steps.abandon()
        await asyncio.gather(*map(self._discard, self._cache.owned_by(workflow.uid)))
        self._releaser.kept.pop(workflow.uid, None)
        if wait:
            await wait_for_pods_to_end(self._context, workflow)

    async def _discard(self, cached: CachedPod) -> None:
        try:
            await self._releaser.discard(cached)
        except PortError as error:
            pod = cached.metadata
            self._context.complain("delete pod", pod.namespace, pod.name, error)

    def _retire_idle_workers(self, namespace: str) -> None:
        for steps in self._workflows.values():
            if steps.run.workflow.namespace == namespace:
                steps.placer.retire_idle()

    def _closed(self, steps: PodSteps) -> None:
        uid = steps.run.workflow.uid
        if self._workflows.get(uid) is steps:
            del self._workflows[uid]
            self._orphans.review(uid)

    def _take(self, event: Event) -> None:
        metadata = event.metadata
        if event.deleted:
            self._take_departure(event)
            return
        if self._cache.is_stale(metadata):
            if cached := self._cache.get(metadata.namespace, metadata.name):
                cached.is_watched |= cached.metadata.uid == metadata.uid
            return
        pod, state = read_pod(event.body), metadata.labels.get(record.STATE, "")
        if state != record.HELD:
            self._cache.forget(metadata)
            self._check(metadata)
            if released := recognise(pod):
                self._releaser.resume(released, state)
                if state == record.KEPT and released.owner[1] not in self._workflows:
                    self._orphans.review(released.owner[1], after=_OPENING_SECONDS)
        elif (cached := self._cache.update(pod)) is not None:
            cached.is_watched = True
            self._extra_watches.notice(cached)
            self._route(cached)
        elif record.FINALIZER in metadata.finalizers and pod.is_deleting:
            # Its record was removed, so nothing else would ever let it go.
            self._context.spawn(self._releaser.remove_finalizer(metadata))
        if pod.has_ended:
            self._quota.wake_next(metadata.namespace)

    def _take_departure(self, event: Event) -> None:
        """The pod is gone, or someone has taken our label off. Only a read can tell which."""
        metadata = event.metadata
        cached = self._cache.get(metadata.namespace, metadata.name)
        self._releaser.forget(metadata)
        self._quota.wake_next(metadata.namespace)
        if cached is None or cached.metadata.uid != metadata.uid:
            self._cache.forget(metadata)
            return
        steps = self._workflows.get(cached.owner[1])
        cached.is_watched = False
        if steps is not None and event.body and not self._cache.is_stale(metadata):
            cached.pod = read_pod(event.body)  # Its last state may hold its result.
            self._route(cached)
        self._cache.forget(metadata)
        if steps is not None:
            steps.check(metadata.name)

    def _check(self, pod: ObjectMeta) -> None:
        """Another replica may have released a pod that we still wait for."""
        if (steps := self._workflows.get(record.owner_of(pod)[1])) is not None:
            steps.check(pod.name)

    def _route(self, cached: CachedPod) -> None:
        steps = self._workflows.get(cached.owner[1])
        if steps is None:
            self._orphans.review(cached.owner[1], after=_OPENING_SECONDS)
        elif cached.record.run == steps.run.number:
            steps.observe(cached)
        elif cached.record.run < steps.run.number:
            self._orphans.release(cached)

    def _route_all(self, workflow_uid: str) -> None:
        for cached in self._cache.owned_by(workflow_uid):
            self._route(cached)

    async def _sweep(self) -> None:
        """Take up again whatever a refused call or a gap between two lists has left undone."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self._cache.expire_floors()
            for steps in list(self._workflows.values()):
                steps.check_unwatched()
            for uid in dict.fromkeys([*self._cache.owners(), *self._releaser.kept]):
                if (driven := self._workflows.get(uid)) is None:
                    self._orphans.review(uid)
                    continue
                for cached in self._cache.owned_by(uid):
                    if not driven.follows(cached):
                        self._route(cached)
