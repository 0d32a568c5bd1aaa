"""The steps of one run of one workflow, as pods."""

import asyncio
from collections.abc import Callable

from tiphys.base.errors import PortError
from tiphys.kube.runner.cache import CachedPod
from tiphys.kube.runner.starting import is_passing
from tiphys.kube.runner.step import PodStep
from tiphys.kube.runner.workers.pool import Pool
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec import keys
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.workflow_spec import WorkflowSpec


class PodSteps:
    """A `WorkflowSteps`."""

    def __init__(self, run: WorkflowRun, on_close: Callable[["PodSteps"], None]) -> None:
        self.run = run
        self._on_close = on_close
        self._steps: dict[str, PodStep] = {}
        self._workers: set[str] = set()  # Those of the above that are workers' pods.
        self.placer = Pool(run, run.placements, self._worker_pod, self._start_own, self._count_own)

    def start(self, step: Step) -> None:
        if not self.placer.start(step):
            self._start_own(step)

    def adopt(self, key: StepKey) -> None:
        if not self.placer.adopt(key):
            self._step(key).adopt()

    def stop(self, key: StepKey, *, force: bool) -> None:
        # Only deleting a pod shortens its grace period, and that would lose its logs.
        if not self.placer.stop(key):
            self._step(key).stop()

    def release(self, key: StepKey, *, discard: bool = False) -> None:
        if not self.placer.release(key):
            self._step(key).release(discard=discard)

    async def create_claims(self, claims: list[KubeObject]) -> None:
        try:
            await self.run.shared.create_claims(claims)
        except PortError as error:
            if not is_passing(error):
                raise

    async def clean_up(self, settings: WorkflowSpec, claims: list[KubeObject], phase: str) -> None:
        # `podGC` waits until the phase is stored: the runner reads it after `close`.
        await self.placer.end()
        await self.run.argo.clean_up(settings)
        await self.run.shared.clean_up(settings, claims, phase)

    async def close(self) -> None:
        try:
            if under_way := self.abandon():
                await asyncio.wait(under_way)
        finally:
            self._on_close(self)

    def abandon(self) -> list[asyncio.Task[None]]:
        """Start and report nothing more. Returns the work that goes on."""
        self.run.is_closed = True
        self.placer.close()
        return [task for step in self._steps.values() if (task := step.close())]

    # For the runner.

    def observe(self, cached: CachedPod) -> None:
        """A pod of this run that is not released, whether or not it was asked about."""
        if not self.run.is_closed:
            if cached.record.worker and cached.metadata.name not in self._steps:
                self.placer.notice(cached)
            node_id = cached.metadata.annotations.get(keys.NODE_ID, "")
            self._step(StepKey(cached.metadata.name, node_id)).observe(cached)

    def follows(self, cached: CachedPod) -> bool:
        return cached.metadata.name in self._steps and self.run.owns(cached)

    def check(self, name: str) -> None:
        if (step := self._steps.get(name)) is not None and step.cached is not None:
            step.check()

    def check_unwatched(self) -> None:
        """A pod that came and went between two lists is in neither."""
        for step in list(self._steps.values()):
            if step.cached is not None and not step.cached.is_watched:
                step.check()

    def _drop(self, step: PodStep) -> None:
        if self._steps.get(step.key.name) is step:
            del self._steps[step.key.name]
            self._workers.discard(step.key.name)

    def _start_own(self, step: Step) -> None:
        self._step(StepKey(step.name, step.node_id)).start(step)

    def _count_own(self) -> int:
        return len(self._steps) - len(self._workers)

    def _worker_pod(self, name: str, tell: Callable[[StepReport], None]) -> PodStep:
        self._steps[name] = PodStep(self.run, StepKey(name, name), self._drop, tell)
        self._workers.add(name)
        return self._steps[name]

    def _step(self, key: StepKey) -> PodStep:
        step = self._steps.get(key.name)
        if step is None:
            step = self._steps[key.name] = PodStep(self.run, key, self._drop, self.run.deliver)
        return step
