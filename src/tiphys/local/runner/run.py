"""What the steps of one run of one workflow share."""

import time
from typing import TYPE_CHECKING

from msgspec import Struct

from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.pods.build import build_pod_spec
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import Config
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.stores.given import project_of

if TYPE_CHECKING:
    from tiphys.local.cache.steps import StepCache

_BURST_SECONDS = 0.1


class Run(Struct):
    context: RunnerContext
    workflow: ObjectMeta
    number: int
    runner: str
    folders: WorkflowFolders
    polled: int = 0  # How many of its steps are followed through their journals.
    daemons: set[str] = set()  # The names of those that are running.
    # These are known after `load`.
    project: Project | None = None
    cache: "StepCache | None" = None
    config: Config = Config()
    _load_time: float | None = None
    _pods: dict[str, tuple[Step, Config, KubeObject]] = {}  # Of the steps that are next, by name.

    def pod_of(self, step: Step) -> KubeObject:
        """To be read only. Raises InvalidStep."""
        self._pods[step.name] = step, self.config, (pod := build_pod_spec(step, self.config))
        return pod

    def take_pod(self, step: Step) -> KubeObject:
        """To be changed at will. The one from `pod_of` serves, unless it is out of date."""
        built_for, config, pod = self._pods.pop(step.name, (None, None, {}))
        is_current = built_for is step and config is self.config
        return pod if is_current else build_pod_spec(step, self.config)

    async def load(self) -> None:
        """The steps of a burst share one read, which would be a tenth of the cost of each."""
        if self._load_time is None:
            self.project = project = await project_of(self.context.given, self.workflow)
            if project and project.settings.cache and self.cache is None:
                from tiphys.local.cache.steps import StepCache

                self.cache = StepCache(project, self.context.home)
        elif time.monotonic() - self._load_time < _BURST_SECONDS:
            return
        self.config = await self.context.settings.of(self.workflow)
        self._load_time = time.monotonic()
