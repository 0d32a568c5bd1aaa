"""Everything between a Step and a job that the supervisor can take."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from tiphys.base.errors import PortError
from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.runner.files.journal import Record
from tiphys.local.runner.isolations.isolation import Draft, Setting
from tiphys.local.runner.kubelet.sources import Sources, wanted_by_artifacts, wanted_by_pod
from tiphys.local.runner.kubelet.volumes import kind_of
from tiphys.local.runner.preparing.preparation import Preparation, open_storage
from tiphys.local.runner.preparing.stand_ins import apply_to_pod, runner_for
from tiphys.local.runner.run import Run
from tiphys.local.supervisor.jobs import Job
from tiphys.pods.build import MAIN, RUN_FOLDER
from tiphys.pods.needs import runs_executor
from tiphys.ports.runner import Step
from tiphys.spec.types.base import KubeObject

if TYPE_CHECKING:
    from tiphys.artifacts.storage import Storage

_GRACE_SECONDS = 30  # Kubernetes' default.


def new_record(run: Run, step: Step) -> Record:
    return Record(
        run=run.number,
        node_id=step.node_id,
        runner=run.runner,
        roles={},
        is_daemon=bool(step.template.daemon),
        places=run.project.places if run.project else {},
    )


def starts_plugins(step: Step) -> bool:
    return step.template.plugin is not None and not os.environ.get("TIPHYS_PLUGINS")


class Launch:
    """`await read()`, then `prepare()`, which fills in `setting`."""

    def __init__(self, run: Run, folder: str, step: Step) -> None:
        """The run has been loaded."""
        if step.template.resource is not None:
            raise PortError(
                "a resource template acts on a Kubernetes cluster, and this workflow runs on one"
                " machine; give it a stub in tiphys.yaml, or run it with --kube or --server"
            )
        self._run, self._step, self._sources = run, step, Sources()
        self._config, project = run.config, run.project
        record = new_record(run, step)
        record.is_task = runs_executor(step.template)
        record.is_set = step.template.container_set is not None
        record.captures_result = step.captures_result and not record.is_task
        pod: KubeObject = {"initContainers": [], "containers": [], "volumes": []}
        if not record.is_task:
            pod = run.take_pod(step)
        elif (limit := step.template.active_deadline_seconds) is not None:
            pod["activeDeadlineSeconds"] = limit
        record.mounts_claim = "persistentVolumeClaim" in map(kind_of, pod["volumes"])
        job = _empty_job(run.context, run.folders, folder, step, pod)
        self.setting = Setting(step, pod, job, record)
        if project:
            record.runner = runner_for(pod, project, record.runner)
            self.setting.environments = apply_to_pod(pod, project)
        self.isolation = run.context.isolation(record.runner)

    @property
    def is_slow(self) -> bool:
        return self.isolation.is_slow or bool(self._step.template.inputs.artifacts)

    async def read(self) -> None:
        step, pod = self._step, self.setting.pod
        if starts_plugins(step):
            from tiphys.local.runner.preparing.tasks import plugin_containers

            pod["containers"] = await plugin_containers(self._run.context, step)
        wanted = list(wanted_by_pod(pod))
        if step.template.inputs.artifacts or self.setting.record.is_task or self._run.cache:
            wanted += wanted_by_artifacts(step.template)
        self._sources = await self._run.context.read_sources(step.workflow, wanted)

    def open_storage(self) -> "Storage":
        home, record = self._run.context.home, self.setting.record
        return open_storage(self._step.template, self._sources, home, record)

    def prepare(
        self,
        shell: list[str] | None = None,
        must_run: Callable[[list[Draft]], bool] = lambda drafts: True,
    ) -> None:
        """`must_run` sees the containers with their inputs, before anything is made for them."""
        setting, run = self.setting, self._run
        preparation = Preparation(
            setting, self.isolation, self._sources, run.folders, self._config, run.project
        )
        try:
            if setting.record.is_task:
                self._prepare_task(preparation.prepare_sidecars)
            elif must_run(drafts := preparation.stage(shell)):
                preparation.complete(drafts)
        except BaseException:
            self.isolation.dispose(setting.record)
            raise

    def _prepare_task(self, prepare_sidecars: Callable[[dict[str, dict[str, str]]], None]) -> None:
        from tiphys.local.runner.preparing.tasks import executor_container, plugins_of

        setting = self.setting
        plugins = plugins_of(setting, setting.pod["containers"])
        prepare_sidecars({each.name: {f"{RUN_FOLDER}/token": each.token_file} for each in plugins})
        if MAIN in setting.record.roles:
            raise PortError(f"a plugin's container may not be called {MAIN}")
        setting.record.roles[MAIN] = "main"
        setting.job["containers"].append(
            executor_container(self._run.context, setting, self._sources, plugins)
        )


def _empty_job(
    context: RunnerContext, folders: WorkflowFolders, folder: str, step: Step, pod: KubeObject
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
        loan_locks=f"{context.home}/loans",
    )
