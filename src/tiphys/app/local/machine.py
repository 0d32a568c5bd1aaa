"""This machine as a backend: the home's store, runner, locks and archive, wired together.

Every command that acts locally starts here, and so does the server on one machine. Each part is
imported when it is first needed, so that a command pays only for what it uses.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tiphys.base.errors import AlreadyExists, DiskFull, NotFound, PortError
from tiphys.local.home import artifact_folder, close_to_others, find_home
from tiphys.local.ownership import FileOwnership
from tiphys.local.settings import HomeSettings
from tiphys.local.store.given import Bundle
from tiphys.local.store.store import SqliteStore
from tiphys.local.tries import HomeTries
from tiphys.operations.requests import RetryOptions
from tiphys.operations.steering import has_ended
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.listener import Listener
from tiphys.ports.locks import LockTable
from tiphys.ports.runner import LogLine
from tiphys.service.backend import Query, list_all
from tiphys.service.options import Options
from tiphys.service.replace import replace_stored
from tiphys.service.service import Service
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import CronWorkflow, Resource, Workflow
from tiphys.spec.types.workflow_spec import WorkflowSpec

if TYPE_CHECKING:
    from tiphys.controller.controller import Controller
    from tiphys.local.runner.runner import LocalRunner

R = TypeVar("R", bound=Resource)

_HANDOVER_SECONDS = 10
_HANDOVER_POLL_SECONDS = 0.02


class MachineBackend(Service):
    def __init__(self, home: Path, *, namespace: str = "default", instance_id: str = "") -> None:
        self.home = home
        self.store = SqliteStore(home)
        self.settings = HomeSettings(self.store, self.store.given)
        self.ownership = FileOwnership(home)
        close_to_others(home)
        # They choose the runner of the workflows that this process creates.
        self.runner_flag: str | None = None
        self.project_runner = ""
        self._opened = AsyncExitStack()
        super().__init__(
            self.store,
            self,
            namespace=namespace,
            instance_id=instance_id,
            artifact_folder=artifact_folder(home),
            given=self.store.given,
            tries=HomeTries(home, self.store),
            has_claim=self._has_claim_folder,
        )

    async def _has_claim_folder(self, workflow: ObjectMeta, name: str) -> bool:
        from tiphys.local.runner.files.folders import WorkflowFolders

        return os.path.isdir(WorkflowFolders(self.home, workflow).of_claim(name))

    async def close(self) -> None:
        await self._opened.aclose()
        self.ownership.close()
        self.store.close()

    @cached_property
    def runner(self) -> "LocalRunner":
        from tiphys.local.runner.runner import LocalRunner

        return LocalRunner(self.home, self.store, self.settings, self.store.given)

    @cached_property
    def runner_name(self) -> str:
        from tiphys.local.detection import choose_runner, runner_wish

        return choose_runner(runner_wish(self.runner_flag, self.project_runner))

    @cached_property
    def archive(self) -> WorkflowArchive:
        from tiphys.app.local.archive import HomeArchive

        archive = HomeArchive(self.home, self.store.given)
        self._opened.push_async_callback(archive.close)
        return archive

    def _open_locks(self, listener: Listener) -> LockTable:
        from tiphys.local.lock_holders import StoredHolders
        from tiphys.sql.locks.locks import open_home_locks

        return open_home_locks(
            self.home, StoredHolders(self.store).of, partial(listener.fault, None)
        )

    def controller(self, listener: Listener) -> "Controller":
        from tiphys.controller.controller import Controller

        return Controller(
            self.store,
            self.runner,
            self.settings,
            locks=partial(self._open_locks, listener),
            listener=listener,
            ownership=self.ownership,
            given=self.store.given,
        )

    async def config(self, namespace: str) -> Config:
        return await self.settings.of(ObjectMeta(namespace=namespace))

    def has_owner(self, workflow: ObjectMeta) -> bool:
        """Some process drives the workflow, or a server is about to."""
        owners = self.ownership
        return owners.is_served() or owners.is_owned(workflow.namespace, workflow.name)

    async def put(self, resource: R) -> R:
        """Store an object that has been checked, in place of any other of its name."""
        try:
            return await self.create_checked(resource)
        except AlreadyExists:
            return await replace_stored(self.store, resource)

    async def create_checked(self, resource: R, given: Bundle | None = None) -> R:
        """Create an object that has been checked among its files, which may be `given` to it."""
        from tiphys.operations.admit import admit

        admit(resource, self.namespace, self._instance_id)
        return await self._insert(resource, given)

    async def _insert(self, admitted: R, given: Bundle | ObjectMeta | None = None, /) -> R:
        """A successor is given what its predecessor was."""
        if isinstance(admitted, Workflow):
            self.assign_runner(admitted)
        return await self.store.create(admitted, given)

    def assign_runner(self, admitted: Workflow) -> None:
        if keys.RUNNER not in admitted.metadata.annotations:  # A successor keeps its runner.
            admitted.metadata.annotations[keys.RUNNER] = self.runner_name

    async def retry(
        self, namespace: str, name: str, options: RetryOptions, *, given: Sequence[Resource] = ()
    ) -> Workflow:
        """`given` are ConfigMaps and Secrets that belong to the run from now on."""
        found = await self.get(Workflow, namespace, name)
        name, waits = found.metadata.name, int(_HANDOVER_SECONDS / _HANDOVER_POLL_SECONDS)
        # The last run's owner must let go first, or nobody would take up the new run.
        for _ in range(waits if has_ended(found) else 0):
            if not self.ownership.is_owned(namespace, name):
                break
            await asyncio.sleep(_HANDOVER_POLL_SECONDS)
        added = [*given, *await self._own_templates(found.metadata, options)]
        if not (added and has_ended(found)):
            return await super().retry(namespace, name, options)
        # First, since a server takes the workflow up as soon as it is retried.
        before = await self.store.given.bundle_of(found.metadata)
        await self.store.given.replace(found.metadata, before.plus(added))
        try:
            return await super().retry(namespace, name, options)
        except BaseException:
            await self.store.given.replace(found.metadata, before)
            raise

    async def _own_templates(self, workflow: ObjectMeta, options: RetryOptions) -> list[Resource]:
        """The edited templates, but for those that the workflow takes from the store."""
        if not options.templates:
            return []
        from tiphys.service.rerun import edited_templates

        async def is_own(kind: type[Resource], metadata: ObjectMeta) -> bool:
            place = (kind, metadata.namespace, metadata.name)
            try:
                await self.store.get_metadata(*place)
            except NotFound:
                return True
            return await self.store.given.find(workflow, *place) is not None

        edited = edited_templates(options, workflow.namespace)
        return [each for each in edited if await is_own(type(each), each.metadata)]

    async def delete(
        self,
        kind: type[Resource],
        namespace: str,
        name: str,
        *,
        force: bool = False,
        orphan: bool = False,
    ) -> None:
        """Also do what Kubernetes and a resident controller would do after a deletion."""
        name = await self._resolve(kind, namespace, name)
        metadata = await self.store.get_metadata(kind, namespace, name)
        try:
            await super().delete(kind, namespace, name, force=force)
        except DiskFull:
            if kind is not Workflow:
                raise
            await self.runner.remove(metadata)  # Its files make room for the write.
            await super().delete(kind, namespace, name, force=force)
        if kind is Workflow:
            await self._clear_away(metadata, force)
        elif kind is CronWorkflow:
            runs = Query(namespace=namespace, selector=f"{keys.CRON_WORKFLOW}={name}")
            async for run in list_all(self, Workflow, runs):
                if any(owner.get("uid") == metadata.uid for owner in run.metadata.owner_references):
                    with suppress(NotFound):
                        if orphan:
                            disown = partial(_disown, metadata.uid)
                            await self.store.edit(Workflow, namespace, run.metadata.name, disown)
                        else:
                            await self.delete(Workflow, namespace, run.metadata.name)

    async def delete_as_seen(self, workflow: ObjectMeta) -> None:
        """Raises Conflict if the workflow has been written since, as it has if it was retried."""
        namespace, name, version = workflow.namespace, workflow.name, workflow.resource_version
        await self.store.delete(Workflow, namespace, name, version=version)
        await self._clear_away(workflow, force=False)

    async def _clear_away(self, workflow: ObjectMeta, force: bool) -> None:
        await self.runner.remove(workflow)
        collects = keys.ARTIFACT_GC_FINALIZER in workflow.finalizers and not force
        if collects and not self.ownership.is_served():
            from tiphys.controller.housekeeping.artifact_gc import collect_on_deletion

            try:
                await collect_on_deletion(
                    self.store, self.runner, workflow.namespace, workflow.name
                )
            except NotFound:
                return
            except PortError as error:
                advice = "Delete it again, or with --force to leave its artifacts."
                raise PortError(f"{workflow.name} is not yet deleted: {error}. {advice}") from error

    async def find_archive(self) -> WorkflowArchive | None:
        return self.archive if (self.home / "archive.db").exists() else None

    async def _required_archive(self) -> WorkflowArchive:
        return self.archive

    async def workflow_defaults(self, subject: ObjectMeta) -> WorkflowSpec:
        """Never None, which would have a retry infer them from the stored run."""
        return (await self.settings.of(subject)).default_spec or WorkflowSpec()

    def read_log(
        self,
        workflow: ObjectMeta,
        step: str,
        container: str = "main",
        *,
        follow: bool = False,
        tail: int | None = None,
    ) -> AsyncIterator[LogLine]:
        return self.runner.read_log(workflow, step, container, follow=follow, tail=tail)

    def read_previous_log(
        self, workflow: ObjectMeta, step: str, container: str, *, tail: int | None = None
    ) -> AsyncIterator[LogLine]:
        raise NotFound("no container restarts on one machine")


def _disown(uid: str, workflow: Workflow) -> None:
    owners = workflow.metadata.owner_references
    workflow.metadata.owner_references = [owner for owner in owners if owner.get("uid") != uid]


@asynccontextmanager
async def open_machine(options: Options) -> AsyncIterator[MachineBackend]:
    machine = MachineBackend(
        find_home(options.home),
        namespace=options.namespace or "default",
        instance_id=options.instance_id,
    )
    try:
        yield machine
    finally:
        await machine.close()
