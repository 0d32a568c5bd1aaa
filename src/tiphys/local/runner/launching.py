"""Everything between a Step and a job that the supervisor can take."""

import os
from collections.abc import Callable

from tiphys.base.errors import PortError
from tiphys.local.runner.folders import WorkflowFolders
from tiphys.local.runner.isolation import Setting
from tiphys.local.runner.journal import Record
from tiphys.local.runner.machine import Machine
from tiphys.local.runner.preparation import Preparation
from tiphys.local.runner.sources import Sources, wanted_by_artifacts, wanted_by_pod
from tiphys.local.runner.volumes import kind_of
from tiphys.local.supervisor.jobs import Job
from tiphys.pods.build import MAIN, RUN_FOLDER, build_pod_spec
from tiphys.pods.needs import runs_executor
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import KubeObject

_GRACE_SECONDS = 30  # Kubernetes' default.


def starts_plugins(step: Step) -> bool:
    return step.template.plugin is not None and not os.environ.get("TIPHYS_PLUGINS")


class Launch:
    """`await read()`, then `prepare()`, which fills in `setting`."""

    def __init__(
        self,
        machine: Machine,
        folders: WorkflowFolders,
        folder: str,
        step: Step,
        record: Record,
        config: Config,
    ) -> None:
        if step.template.resource is not None:
            raise PortError(
                "a resource template acts on a Kubernetes cluster, and this workflow runs on one"
                " machine; run it with --kube or --server"
            )
        self._machine, self._folders, self._step = machine, folders, step
        self._isolation = machine.isolation(record.runner)
        self._sources, self._config = Sources(), config
        record.is_task = runs_executor(step.template)
        record.is_set = step.template.container_set is not None
        record.captures_result = step.captures_result and not record.is_task
        pod: KubeObject = {"initContainers": [], "containers": [], "volumes": []}
        if not record.is_task:
            pod = build_pod_spec(step, config)
        elif (limit := step.template.active_deadline_seconds) is not None:
            pod["activeDeadlineSeconds"] = limit
        record.mounts_claim = "persistentVolumeClaim" in map(kind_of, pod["volumes"])
        self.setting = Setting(step, pod, _empty_job(machine, folders, folder, step, pod), record)

    @property
    def is_slow(self) -> bool:
        return self._isolation.is_slow or bool(self._step.template.inputs.artifacts)

    async def read(self) -> None:
        step, pod = self._step, self.setting.pod
        if starts_plugins(step):
            from tiphys.local.runner.tasks import plugin_containers

            pod["containers"] = await plugin_containers(self._machine, step)
        wanted = list(wanted_by_pod(pod))
        if step.template.inputs.artifacts or self.setting.record.is_task:
            wanted += wanted_by_artifacts(step.template)
        self._sources = await self._machine.read_sources(step.workflow, wanted)

    def prepare(self, shell: list[str] | None = None) -> None:
        setting, config = self.setting, self._config
        preparation = Preparation(setting, self._isolation, self._sources, self._folders, config)
        try:
            if setting.record.is_task:
                self._prepare_task(preparation.prepare_sidecars)
            else:
                preparation.prepare(shell)
        except BaseException:
            self._isolation.dispose(setting.record)
            raise

    def _prepare_task(self, prepare_sidecars: Callable[[dict[str, dict[str, str]]], None]) -> None:
        from tiphys.local.runner.tasks import executor_container, plugins_of

        setting = self.setting
        plugins = plugins_of(setting, setting.pod["containers"])
        prepare_sidecars({each.name: {f"{RUN_FOLDER}/token": each.token_file} for each in plugins})
        if MAIN in setting.record.roles:
            raise PortError(f"a plugin's container may not be called {MAIN}")
        setting.record.roles[MAIN] = "main"
        setting.job["containers"].append(
            executor_container(self._machine, setting, self._sources, plugins)
        )


def _empty_job(
    machine: Machine, folders: WorkflowFolders, folder: str, step: Step, pod: KubeObject
) -> Job:
    limit, grace = pod.get("activeDeadlineSeconds"), pod.get("terminationGracePeriodSeconds")
    return Job(
        folder=folder,
        log=folders.log_of(step.name),
        containers=[],
        grace=float(_GRACE_SECONDS if grace is None else grace),
        time_limit=None if limit is None else float(limit),
        progress="",
        loans=[],
        loan_locks=f"{machine.home}/loans",
    )
