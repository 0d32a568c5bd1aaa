"""A caller on a cluster. It reaches Kubernetes with its own token, and all else after a check."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar

import msgspec

from tiphys.kube.claims import has_claim
from tiphys.kube.client import apis
from tiphys.kube.client.watch import read_metadata, watch
from tiphys.kube.runner.logs import PodLogs
from tiphys.kube.store.store import APIS, KubeStore
from tiphys.kube.store.workflow_writer import Packing
from tiphys.operations.requests import Refused
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.store import Page
from tiphys.server.auth.cluster_rights import Rights
from tiphys.server.auth.identity import Identity
from tiphys.server.index.paging import WorkflowPages
from tiphys.server.index.watching import WorkflowWatch
from tiphys.server.sites.site import Caller, Site
from tiphys.service.backend import LATEST, Query, WorkflowEvent
from tiphys.service.selection import Selection
from tiphys.service.service import Service
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import Resource, Workflow

R = TypeVar("R", bound=Resource)


class ClusterCaller(Caller):
    def __init__(
        self, site: Site, rights: Rights, identity: Identity, packing: Packing, config: Config
    ) -> None:
        self._rights, self.cluster = rights, rights.client
        self._signing = _SigningStore(site, rights, identity, packing)
        service = _CheckedService(site, rights, self._signing, config, identity)
        super().__init__(identity, service, self._signing)

    async def require(self, verb: str, resource: str, namespace: str = "", name: str = "") -> None:
        await self._rights.require(verb, resource, namespace, name)

    def intend(self, action: str) -> None:
        self._signing.action = action

    async def try_create(self, resource: R) -> R:
        await self.backend.lint(resource)
        self.identity.sign(resource.metadata)
        api, namespace = APIS[type(resource)], resource.metadata.namespace
        answer = await self._rights.client.create(api, namespace, resource, dry_run=True)
        resource.metadata = read_metadata(answer)
        return resource

    async def events(self, namespace: str, selector: str, fields: str) -> AsyncGenerator[Any, None]:
        stream = watch(
            self._rights.client,
            apis.EVENTS,
            namespace or None,
            selector=selector,
            fields=fields,
            patient=False,
        )
        async with aclosing(stream) as events:
            async for event in events:
                if event and not event.deleted:
                    yield msgspec.Raw(event.body)


class _SigningStore(KubeStore):
    """It labels what it writes with the caller, and tells the index, so that lists show it."""

    def __init__(self, site: Site, rights: Rights, identity: Identity, packing: Packing) -> None:
        watched = site.managed_namespace or None
        super().__init__(rights.client, watched=watched, packing=packing, patient=False)
        self.action = ""
        self._site = site
        self._identity = identity

    async def create(self, resource: R) -> R:
        if resource.api_version == API_VERSION:
            self._identity.sign(resource.metadata)
        return self._noted(await super().create(resource))

    async def edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R:
        def change_and_sign(resource: R) -> None:
            before = resource.metadata.labels
            creator = {key: before[key] for key in keys.CREATOR_LABELS if key in before}
            change(resource)
            if self.action:
                self._identity.sign(resource.metadata, self.action)
                labels = resource.metadata.labels.items()
                kept = {key: value for key, value in labels if key not in keys.CREATOR_LABELS}
                resource.metadata.labels = kept | creator

        return self._noted(await super().edit(kind, namespace, name, change_and_sign))

    async def delete(
        self,
        kind: type[R],
        namespace: str,
        name: str,
        *,
        uid: str = "",
        version: str = "",
        orphan: bool = False,
    ) -> None:
        await super().delete(kind, namespace, name, uid=uid, version=version, orphan=orphan)
        if kind is Workflow and self._site.index.find(namespace, name):
            self._site.index.doubt(namespace, name)

    def _noted(self, resource: R) -> R:
        metadata = resource.metadata
        if isinstance(resource, Workflow) and self._site.manages(metadata.namespace):
            self._site.index.doubt(metadata.namespace, metadata.name, metadata.resource_version)
        return resource


class _CheckedService(Service):
    """`get` reaches the archive only after Kubernetes has said NotFound, and so not Forbidden."""

    def __init__(
        self, site: Site, rights: Rights, store: KubeStore, config: Config, identity: Identity
    ) -> None:
        self._site = site  # First, since the base class calls `_scoped`.
        super().__init__(
            store,
            PodLogs(rights.client),
            namespace=site.managed_namespace or site.namespace,
            instance_id=site.instance_id,
            has_claim=partial(has_claim, rights.client),
            defaults=config.default_spec,
            user=identity.describe(),
        )
        self._require = rights.require

    async def find_archive(self) -> WorkflowArchive | None:
        return await self._site.archive()

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        resource = await super().get(kind, namespace, name)
        if kind is Workflow:
            self._refuse_others(resource.metadata.name, resource.metadata.labels)
        return resource

    async def delete(
        self,
        kind: type[Resource],
        namespace: str,
        name: str,
        *,
        force: bool = False,
        orphan: bool = False,
    ) -> None:
        entry = self._site.index.find(namespace, name) if kind is Workflow else None
        if entry and not self._is_ours(entry.labels):
            await self._require("delete", "workflows", namespace, name)
            self._refuse_others(name, entry.labels)
        await super().delete(kind, namespace, name, force=force, orphan=orphan)

    async def list_page(self, kind: type[R], query: Query) -> Page[R]:
        if kind is not Workflow or not self._site.manages(query.namespace):
            return await super().list_page(kind, query)
        selection = self._selection(query)
        await self._require("list", "workflows", selection.namespace)
        pages = WorkflowPages(selection, self._site.index, None)
        items, rest = await pages.read(query.after, query.limit or 500)
        return Page([msgspec.json.decode(item, type=kind) for item in items], rest)

    async def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        selection = self._selection(query)
        if not self._site.manages(selection.namespace):
            raise Refused(f"this server manages only the namespace {self._site.managed_namespace}")
        name = selection.only_name
        check = partial(self._require, "watch", "workflows", selection.namespace, name)
        await check()
        following = WorkflowWatch(self._site, selection, check, with_nodes=True)
        async with aclosing(following.events("")) as events:
            async for happened, workflow in events:
                if isinstance(workflow, msgspec.Raw):
                    workflow = msgspec.json.decode(workflow, type=Workflow)
                yield WorkflowEvent(happened, workflow)

    async def list_archived(self, query: Query) -> Page[Workflow]:
        await self._require("list", "workflows", Selection.of(query).namespace)
        return await super().list_archived(query)

    async def get_archived(self, uid: str) -> Workflow:
        return await self._archived_for("get", uid)

    async def delete_archived(self, uid: str) -> None:
        await self._archived_for("delete", uid)
        await super().delete_archived(uid)

    async def archived_label_keys(self) -> list[str]:
        await self._require("list", "workflows")
        return await super().archived_label_keys()

    async def archived_label_values(self, key: str) -> list[str]:
        await self._require("list", "workflows")
        return await super().archived_label_values(key)

    async def _archived_for(self, verb: str, uid: str) -> Workflow:
        workflow = await super().get_archived(uid)
        await self._require(verb, "workflows", workflow.metadata.namespace, workflow.metadata.name)
        return workflow

    async def _resolve(self, kind: type[Resource], namespace: str, name: str) -> str:
        if name != LATEST or kind is not Workflow or not self._site.manages(namespace):
            return await super()._resolve(kind, namespace, name)
        await self._require("list", "workflows", namespace)
        await self._site.index.settle()
        return self._site.index.latest(namespace, lambda entry: self._is_ours(entry.labels))

    async def _change(
        self, namespace: str, name: str, operation: Callable[[Workflow], object]
    ) -> Workflow:
        def if_ours(workflow: Workflow) -> None:
            self._refuse_others(name, workflow.metadata.labels)
            operation(workflow)

        return await super()._change(namespace, name, if_ours)

    def _scoped(self, selector: str) -> str:
        return self._site.scoped(selector)

    def _selection(self, query: Query) -> Selection:
        namespace = query.namespace or self._site.managed_namespace
        selector = self._scoped(query.selector)
        return Selection.of(msgspec.structs.replace(query, namespace=namespace, selector=selector))

    def _is_ours(self, labels: dict[str, str]) -> bool:
        return labels.get(keys.INSTANCE_ID, "") == self._instance_id

    def _refuse_others(self, name: str, labels: dict[str, str]) -> None:
        if not self._is_ours(labels):
            raise Refused(f"'{name}' is not managed by the current Argo Server")
