"""The Backend over a Store: the home of one machine, or a Kubernetes cluster."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import json, structs

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, Unavailable
from tiphys.operations import steering
from tiphys.operations.requests import (
    NodeValues,
    Refused,
    ResubmitOptions,
    RetryOptions,
    SubmitOptions,
)
from tiphys.operations.submit import workflow_from
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.given import Given, Reader
from tiphys.ports.runner import Logs
from tiphys.ports.store import Page, Store
from tiphys.ports.tries import Tries
from tiphys.service.backend import (
    LATEST,
    ArtifactRequest,
    LogEntry,
    LogOptions,
    Query,
    WorkflowEvent,
    list_all,
)
from tiphys.service.consent import CONSENT
from tiphys.service.events import WorkflowEvents
from tiphys.service.lifetime import states_until_end
from tiphys.service.node_artifacts import NodeArtifacts
from tiphys.service.replace import replace_stored
from tiphys.service.selection import Selection
from tiphys.service.templates import templates_for
from tiphys.spec import keys
from tiphys.spec.problems import raise_errors
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import (
    CronWorkflow,
    Resource,
    Workflow,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.stores.given import NothingGiven, WorkflowReader

if TYPE_CHECKING:
    from tiphys.operations.carry_on import CarriedOn
    from tiphys.service.artifacts import ArtifactReader

R = TypeVar("R", bound=Resource)

_DELETION_TRIES = 5


class Service:
    """See `Backend` for what each verb does. One is cheap to make, so each caller may have one."""

    def __init__(
        self,
        store: Store,
        logs: Logs,
        *,
        namespace: str = "default",
        instance_id: str = "",
        archive: WorkflowArchive | None = None,
        defaults: WorkflowSpec | None = None,
        artifact_folder: Path | None = None,
        given: Given | None = None,
        tries: Tries | None = None,
        has_claim: Callable[[ObjectMeta, str], Awaitable[bool]] | None = None,
        clock: Callable[[], float] = time.time,
        user: str = "",
    ) -> None:
        self.namespace = namespace
        self._store = store
        self._given = given or NothingGiven()
        self._has_claim = has_claim or _has_every_claim
        self._logs = logs
        self._instance_id = instance_id
        self._archive = archive
        self._defaults = defaults
        self.tries = tries
        self._artifacts = NodeArtifacts(store, self._given, artifact_folder, tries)
        self._clock = clock
        self._user = user
        self._events = WorkflowEvents(store, self._scoped(""))

    async def find_archive(self) -> WorkflowArchive | None:
        return self._archive

    async def workflow_defaults(self, subject: ObjectMeta) -> WorkflowSpec | None:
        """Those of a stored workflow, or else of a bare namespace."""
        return self._defaults

    def seen_by(self, workflow: ObjectMeta) -> Reader:
        return WorkflowReader(workflow, self._given, self)

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        name = await self._resolve(kind, namespace, name)
        try:
            return _as_seen(await self._store.get(kind, namespace if kind.namespaced else "", name))
        except NotFound:
            if issubclass(kind, Workflow) and (archive := await self.find_archive()):
                with suppress(NotFound, Unavailable):
                    archived = await archive.find(namespace, name)
                    assert isinstance(archived, kind)
                    return _as_seen(archived)
            raise

    async def get_try(self, namespace: str, name: str) -> Workflow:
        if "@" not in name[1:]:
            return await self.get(Workflow, namespace, name)
        from tiphys.operations.tries import split_try
        from tiphys.service.tries import read_try

        name, number = split_try(name)
        workflow = await self.get(Workflow, namespace, name)
        return workflow if number is None else await read_try(workflow, number, self.tries)

    async def list_page(self, kind: type[R], query: Query) -> Page[R]:
        selection = Selection.of(query)
        page = await self._store.list(
            kind,
            query.namespace if kind.namespaced else None,
            selector=self._scoped(query.selector),
            limit=query.limit,
            after=query.after,
        )
        return Page([item for item in page.items if selection.matches_fields(item)], page.next)

    async def lint(self, resource: R, *, like: ObjectMeta | None = None) -> R:
        """With `like`, it sees the objects that were given to that workflow."""
        from tiphys.operations.admit import admit, problems_of

        admit(resource, self.namespace, self._instance_id)
        namespace = resource.metadata.namespace or self.namespace
        like = like or ObjectMeta(namespace=namespace)
        lookup = await templates_for(resource, namespace, self.seen_by(like).get)
        raise_errors(problems_of(resource, lookup, await self.workflow_defaults(like)))
        return resource

    async def create(self, resource: R, *, dry_run: bool = False) -> R:
        await self.lint(resource)
        if dry_run:
            return resource
        return await self._insert_once(resource, CONSENT.get().name(resource))

    async def update(self, resource: R) -> R:
        if isinstance(resource, Workflow):
            raise Refused("a workflow cannot be replaced. Retry or resubmit it.")
        if not resource.metadata.name:
            raise Refused(f"a {type(resource).__name__} needs metadata.name to be updated")
        version = resource.metadata.resource_version
        return await replace_stored(self._store, await self.lint(resource), version)

    async def delete(
        self,
        kind: type[Resource],
        namespace: str,
        name: str,
        *,
        force: bool = False,
        orphan: bool = False,
    ) -> None:
        name = await self._resolve(kind, namespace, name)
        namespace = namespace if kind.namespaced else ""
        if CONSENT.get().covers(kind, name):
            await self._delete_as_seen(kind, namespace, name, orphan)
        else:
            await self._store.delete(kind, namespace, name, orphan=orphan)
        if force:  # Only now, since a controller would put its finalizer back on a live object.
            with suppress(NotFound):
                await self._store.edit(kind, namespace, name, _drop_finalizers)

    async def submit_from(
        self, kind: type[Resource], namespace: str, name: str, options: SubmitOptions
    ) -> Workflow:
        source = await self.get(kind, namespace, name)
        workflow = workflow_from(source, options, self._clock())
        workflow.metadata.namespace = namespace
        return await self.create(workflow, dry_run=options.dry_run or options.server_dry_run)

    async def suspend(self, namespace: str, name: str) -> Workflow:
        return await self._change(namespace, name, steering.suspend)

    async def resume(self, namespace: str, name: str, node_selector: str = "") -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.resume(found, now, node_selector, self._user)
        )

    async def stop(
        self, namespace: str, name: str, node_selector: str = "", message: str = ""
    ) -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.stop(found, now, node_selector, message)
        )

    async def terminate(self, namespace: str, name: str) -> Workflow:
        return await self._change(namespace, name, steering.terminate)

    async def set_nodes(
        self, namespace: str, name: str, node_selector: str, values: NodeValues
    ) -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.set_nodes(found, now, node_selector, values)
        )

    async def retry(self, namespace: str, name: str, options: RetryOptions) -> Workflow:
        from tiphys.service.tries import as_next_try, retry_and_keep

        copy = await self.get(Workflow, namespace, name)
        name, operation = copy.metadata.name, await self._retrying(copy, options)
        if self.tries is None:
            return await self._change(namespace, name, as_next_try(operation, is_stored=False))
        change = self._if_managed(as_next_try(operation, is_stored=True))
        copy = await self.get(Workflow, namespace, name)  # The first has been retried, as a trial.
        copies = await self._artifacts.copy_discarded(copy, operation)
        return await retry_and_keep(self.tries, copy.metadata, change, copies)

    async def as_retried(
        self, workflow: Workflow, options: RetryOptions, is_archived: bool
    ) -> Workflow:
        """What a retry would make of a workflow. Nothing is stored."""
        encoded = json.encode(workflow)
        trial, result = (json.decode(encoded, type=Workflow) for _ in range(2))
        (await self._retrying(trial, options, is_archived=is_archived))(result)
        return result

    async def resubmit(self, namespace: str, name: str, options: ResubmitOptions) -> Workflow:
        return await self._resubmit(await self.get(Workflow, namespace, name), options)

    async def set_cron_suspended(self, namespace: str, name: str, suspended: bool) -> CronWorkflow:
        def change(cron: CronWorkflow) -> None:
            cron.spec = structs.replace(_as_seen(cron).spec, suspend=suspended)

        return await self._store.edit(CronWorkflow, namespace, name, change)

    def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        return self._events.watch(query)

    async def logs(
        self, namespace: str, name: str, options: LogOptions
    ) -> AsyncGenerator[LogEntry, None]:
        from tiphys.service.logs import WorkflowLogs

        logs = WorkflowLogs(self._logs, self._artifacts.read_output, options)
        workflow = await self.get_try(namespace, name)
        if options.follow and not steering.has_ended(workflow):
            stream = logs.follow(states_until_end(self, workflow))
        else:
            stream = logs.read(workflow)
        async with aclosing(stream) as entries:
            async for entry in entries:
                yield entry

    async def read_artifact(self, request: ArtifactRequest) -> AsyncGenerator[bytes, None]:
        async for chunk in (await self._open_requested(request)).chunks():
            yield chunk

    async def list_artifact(self, request: ArtifactRequest) -> list[str]:
        return await (await self._open_requested(request)).files()

    async def list_archived(self, query: Query) -> Page[Workflow]:
        archive = await self._required_archive()
        wanted = Selection.of(query).in_archive()
        return await archive.page(wanted, limit=query.limit, after=query.after)

    async def get_archived(self, uid: str) -> Workflow:
        return _as_seen(await (await self._required_archive()).get(uid))

    async def delete_archived(self, uid: str) -> None:
        if CONSENT.get().seen:
            await self.get_archived(uid)
        await (await self._required_archive()).delete(uid)

    async def retry_archived(self, uid: str, options: RetryOptions) -> Workflow:
        from tiphys.operations.admit import readmit
        from tiphys.service.tries import as_next_try

        copy, workflow = await self.get_archived(uid), await self.get_archived(uid)
        operation = await self._retrying(copy, options, is_archived=True)
        as_next_try(operation, is_stored=False)(workflow)
        readmit(workflow, self.namespace, self._instance_id)
        return await self._insert(workflow, copy.metadata)

    async def resubmit_archived(self, uid: str, options: ResubmitOptions) -> Workflow:
        return await self._resubmit(await self.get_archived(uid), options)

    async def archived_label_keys(self) -> list[str]:
        return await (await self._required_archive()).label_keys()

    async def archived_label_values(self, key: str) -> list[str]:
        return await (await self._required_archive()).label_values(key)

    async def _resolve(self, kind: type[Resource], namespace: str, name: str) -> str:
        if kind is Workflow and "@" in name[1:]:
            raise NotFound(
                f'there is no workflow "{name}". A try, as in NAME@1, can be named only in get, '
                "why, logs, outputs, cp, diff and report."
            )
        if name != LATEST or kind is not Workflow:
            return name
        newest = ("", "")
        async for workflow in list_all(self, Workflow, Query(namespace=namespace)):
            if (created := workflow.metadata.creation_timestamp or "") > newest[0]:
                newest = (created, workflow.metadata.name)
        if not newest[1]:
            raise NotFound(f"there is no workflow in the namespace {namespace}")
        return newest[1]

    def _scoped(self, selector: str) -> str:
        own = self._instance_id and f"{keys.INSTANCE_ID}={self._instance_id}"
        return ",".join(filter(None, (selector, own)))

    async def _change(
        self, namespace: str, name: str, operation: Callable[[Workflow], object]
    ) -> Workflow:
        name = await self._resolve(Workflow, namespace, name)
        return await self._store.edit(Workflow, namespace, name, self._if_managed(operation))

    def _if_managed(self, operation: Callable[[Workflow], object]) -> Callable[[Workflow], None]:
        def change(workflow: Workflow) -> None:
            if self._instance_id not in ("", workflow.metadata.labels.get(keys.INSTANCE_ID)):
                name = workflow.metadata.name
                raise Refused(f"'{name}' is not managed by the instance {self._instance_id}")
            operation(_as_seen(workflow))

        return change

    async def _retrying(
        self, copy: Workflow, options: RetryOptions, *, is_archived: bool = False
    ) -> Callable[[Workflow], "CarriedOn"]:
        from tiphys.service.rerun import prepare_retry

        defaults = await self.workflow_defaults(copy.metadata) if options.is_edit else None
        lost_claims = [
            volume["name"]
            for volume in copy.status.persistent_volume_claims
            if is_archived
            or not await self._has_claim(
                copy.metadata, volume["persistentVolumeClaim"]["claimName"]
            )
        ]
        get = self.seen_by(copy.metadata).get
        return await prepare_retry(
            copy, options, defaults, lost_claims, get, self._artifacts, self._clock
        )

    async def _resubmit(self, old: Workflow, options: ResubmitOptions) -> Workflow:
        from tiphys.operations.resubmit import resubmit
        from tiphys.service.rerun import inherit

        new = await self.lint(resubmit(old, options), like=old.metadata)
        is_named_by_key = CONSENT.get().name(new)
        await inherit(new, old, options, self._artifacts, self._clock)
        return await self._insert_once(new, is_named_by_key, old.metadata)

    async def _insert_once(
        self, admitted: R, is_named_by_key: bool, predecessor: ObjectMeta | None = None
    ) -> R:
        try:
            return await self._insert(admitted, predecessor)
        except AlreadyExists:
            if not (is_named_by_key and CONSENT.get().is_repeat):
                raise
            metadata = admitted.metadata
            return await self._store.get(type(admitted), metadata.namespace, metadata.name)

    async def _delete_as_seen(
        self, kind: type[Resource], namespace: str, name: str, orphan: bool
    ) -> None:
        for _ in range(_DELETION_TRIES):
            found = _as_seen(await self._store.get(kind, namespace, name))
            # A running workflow is written too often for its version to be met.
            is_running = isinstance(found, Workflow) and not steering.has_ended(found)
            uid, version = found.metadata.uid, "" if is_running else found.metadata.resource_version
            with suppress(Conflict):
                return await self._store.delete(
                    kind, namespace, name, uid=uid, version=version, orphan=orphan
                )
        raise Conflict(f"{name} keeps changing, so it was not deleted")

    async def _insert(self, admitted: R, predecessor: ObjectMeta | None = None, /) -> R:
        return await self._store.create(admitted)

    async def _required_archive(self) -> WorkflowArchive:
        if (archive := await self.find_archive()) is None:
            raise Refused(
                "there is no archive here. It needs persistence.archive in the controller's "
                "ConfigMap, and a cluster's archive is reached through a server."
            )
        return archive

    async def _open_requested(self, request: ArtifactRequest) -> "ArtifactReader":
        if request.as_read:
            workflow = request.as_read
        elif request.archived_uid:
            workflow = await self.get_archived(request.archived_uid)
        else:
            workflow = await self.get_try(request.namespace, request.workflow)
        return await self._artifacts.open_requested(workflow, request)


def _as_seen(resource: R) -> R:
    CONSENT.get().check(resource)
    return resource


async def _has_every_claim(workflow: ObjectMeta, name: str) -> bool:
    return True


def _drop_finalizers(resource: Resource) -> None:
    """But for Kubernetes' own, which it removes once what the object owned is safe."""
    resource.metadata.finalizers = [
        name for name in resource.metadata.finalizers if name == "orphan"
    ]
