"""The verbs that apply to any kind of object, and the parts that all verbs use."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import structs

from tiphys.base.errors import AlreadyExists, NotFound, Unavailable
from tiphys.operations.requests import (
    Refused,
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
    Query,
    list_all,
)
from tiphys.service.consent import CONSENT
from tiphys.service.deleting import delete_as_seen
from tiphys.service.events import WorkflowEvents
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
    pass

R = TypeVar("R", bound=Resource)


class ObjectVerbs:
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
            return as_seen(await self._store.get(kind, namespace if kind.namespaced else "", name))
        except NotFound:
            if issubclass(kind, Workflow) and (archive := await self.find_archive()):
                with suppress(NotFound, Unavailable):
                    archived = await archive.find(namespace, name)
                    assert isinstance(archived, kind)
                    return as_seen(archived)
            raise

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
            await delete_as_seen(self._store, kind, namespace, name, orphan)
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
        await self.lint(workflow)
        if options.dry_run or options.server_dry_run:
            return workflow
        CONSENT.get().bind(workflow, source)
        return await self._insert_once(workflow, CONSENT.get().name(workflow))

    async def set_cron_suspended(self, namespace: str, name: str, suspended: bool) -> CronWorkflow:
        def change(cron: CronWorkflow) -> None:
            cron.spec = structs.replace(as_seen(cron).spec, suspend=suspended)

        return await self._store.edit(CronWorkflow, namespace, name, change)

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

    async def _insert(self, admitted: R, predecessor: ObjectMeta | None = None, /) -> R:
        return await self._store.create(admitted)


def as_seen(resource: R) -> R:
    CONSENT.get().check(resource)
    return resource


async def _has_every_claim(workflow: ObjectMeta, name: str) -> bool:
    return True


def _drop_finalizers(resource: Resource) -> None:
    """But for Kubernetes' own, which it removes once what the object owned is safe."""
    resource.metadata.finalizers = [
        name for name in resource.metadata.finalizers if name == "orphan"
    ]
