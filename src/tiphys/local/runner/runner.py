"""The Runner for one machine. A workflow's `keys.RUNNER` annotation says how its steps run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.detection import choose_runner
from tiphys.local.home import artifact_folder
from tiphys.local.runner.attempt import ask_to_stop, end_step
from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files import logs
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.runner.kubelet.sources import wanted_by_artifacts
from tiphys.local.runner.run import Run
from tiphys.local.runner.workflow_steps import LocalSteps
from tiphys.local.settings import HomeSettings
from tiphys.local.supervisor.removal import remove_tree
from tiphys.ports.given import Given
from tiphys.ports.runner import Deletion, LogLine, Step, StepReport, StoredArtifact, WorkflowSteps
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.stores.given import NothingGiven, project_of


class LocalRunner:
    def __init__(
        self,
        home: Path,
        store: Store,
        settings: Settings | None = None,
        given: Given | None = None,
    ) -> None:
        self._context = RunnerContext(
            home.resolve(), store, settings or HomeSettings(store), given or NothingGiven()
        )
        self._default = ""  # For a workflow that names no runner.

    def open(
        self, workflow: ObjectMeta, run: int, deliver: Callable[[StepReport], None]
    ) -> WorkflowSteps:
        try:
            return LocalSteps(self._run_of(workflow, run), deliver)
        except OSError as error:
            raise PortError(f"cannot keep steps in {self._context.home}: {error}") from error

    async def delete_artifacts(
        self, workflow: ObjectMeta, settings: WorkflowSpec, artifacts: list[StoredArtifact]
    ) -> Deletion:
        from tiphys.executor.deleting import delete_artifacts

        folder = artifact_folder(self._context.home)
        sources = await self._context.read_sources(workflow, wanted_by_artifacts(artifacts))
        project = await project_of(self._context.given, workflow)
        places = project.places if project else {}
        failures = await in_thread(
            lambda: delete_artifacts(artifacts, sources.secret, folder, places)
        )
        return Deletion({(each.node_id, each.name): each.message for each in failures})

    async def remove(self, workflow: ObjectMeta, *, wait: bool = False) -> None:
        folders = WorkflowFolders(self._context.home, workflow)
        steps = [folders.of_step(name) for name in folders.live_steps()]
        for folder in steps:
            ask_to_stop(folder, force=True)
        await asyncio.gather(*map(end_step, steps))
        if (runner := workflow.annotations.get(keys.RUNNER)) in ("docker", "podman"):
            isolation = self._context.isolation(runner)
            await in_thread(lambda: isolation.dispose_of_workflow(workflow.uid))
            await in_thread(lambda: isolation.remove_folder(folders.top))
        else:
            await in_thread(lambda: remove_tree(folders.top))

    def read_log(
        self,
        workflow: ObjectMeta,
        step: str,
        container: str = "main",
        *,
        follow: bool = False,
        tail: int | None = None,
    ) -> AsyncIterator[LogLine]:
        folders = WorkflowFolders(self._context.home, workflow)
        if keys.EARLIER_TRY in workflow.annotations:
            from tiphys.operations.tries import tries_of

            folders.logs, follow = f"{folders.of_try(tries_of(workflow).number)}/logs", False
        return logs.read_log(folders, step, container, follow=follow, tail=tail)

    async def open_shell(self, step: Step, command: Sequence[str] = ()) -> int:
        """Stage the step anew, run its init containers, and then a shell or `command` in it.

        It uses this process's terminal, records nothing, and returns the exit status.
        """
        from tiphys.local.runner.shell import open_shell

        return await open_shell(self._run_of(step.workflow, 0), step, command)

    def _run_of(self, workflow: ObjectMeta, number: int) -> Run:
        if not (runner := workflow.annotations.get(keys.RUNNER)):
            runner = self._default = self._default or choose_runner("auto")
        folders = WorkflowFolders(self._context.home, workflow)
        return Run(self._context, workflow, number, runner, folders)
