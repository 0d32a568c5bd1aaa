"""A site is where a server's workflows live: one machine, or a cluster. A caller acts on it."""

import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from tiphys.base.errors import NotFound
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.given import Given
from tiphys.ports.store import Store
from tiphys.ports.tries import Tries
from tiphys.server.auth.identity import Identity
from tiphys.server.index.summaries import Entry, WorkflowIndex
from tiphys.service.backend import Backend
from tiphys.spec.config.settings import Config
from tiphys.spec.object_names import generate_name
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.spec.types.status import Node
from tiphys.stores.given import NothingGiven

if TYPE_CHECKING:
    from tiphys.kube.client.client import KubeClient
    from tiphys.sql.limits import SemaphoreLimits

R = TypeVar("R", bound=Resource)
log = logging.getLogger(__name__)


class Caller:
    """Whoever makes one request. `backend` and `store` do only what the caller may do.

    Anything that is taken from the site itself needs `require` first. On one machine every caller
    is the machine's user, and may do everything.
    """

    cluster: "KubeClient | None" = None  # With the caller's token, for kinds that no Store has.

    def __init__(self, identity: Identity, backend: Backend, store: Store) -> None:
        self.identity = identity
        self.backend = backend
        self.store = store

    async def require(self, verb: str, resource: str, namespace: str = "", name: str = "") -> None:
        """Raise Forbidden unless RBAC allows it. `resource` is like `workflows` or `pods/log`."""

    async def try_create(self, resource: R) -> R:
        """Raise what creating an object would, and store nothing."""
        await self.backend.create(resource, dry_run=True)
        metadata = resource.metadata
        metadata.name = metadata.name or generate_name(metadata.generate_name)
        return resource

    def intend(self, action: str) -> None:
        """Name what the caller's next edit is, for the labels that record it."""

    async def events(self, namespace: str, selector: str, fields: str) -> AsyncGenerator[Any, None]:
        """Kubernetes' events, as they happen. One machine has none."""
        return
        yield


class Site(ABC):
    is_cluster: bool
    namespace: str  # The server's own, which holds its settings and secrets.
    managed_namespace: str = ""  # The only one that is served, if there is only one.
    instance_id: str = ""
    artifact_folder: Path | None = None
    tries: Tries | None = None
    given: Given = NothingGiven()
    store: Store  # With the server's own rights.
    index: WorkflowIndex

    @property
    @abstractmethod
    def installation(self) -> str:
        """The same for all replicas, and different for other servers that share our Secrets."""

    @abstractmethod
    async def run(self) -> None:
        """Keep the index and the settings current, until cancelled."""

    @abstractmethod
    async def config(self) -> Config: ...

    async def config_in(self, namespace: str) -> Config:
        """The settings that the workflows of a namespace get."""
        return await self.config()

    @abstractmethod
    async def archive(self) -> WorkflowArchive | None: ...

    @abstractmethod
    async def limits(self) -> "SemaphoreLimits": ...

    @abstractmethod
    async def caller_with(self, authorization: str) -> Caller:
        """The holder of a token. Raises Unauthenticated."""

    @abstractmethod
    async def caller_as_server(self, identity: Identity | None = None) -> Caller:
        """Someone who acts with the server's own rights."""

    @abstractmethod
    async def caller_as_account(self, namespace: str, name: str, identity: Identity) -> Caller:
        """Someone who acts with the rights of a service account."""

    @abstractmethod
    async def account_annotations(self, namespace: str) -> dict[str, dict[str, str]]:
        """The annotations of each service account, by its name."""

    async def whole(self, entry: Entry) -> msgspec.Raw | None:
        """An indexed workflow's JSON with its nodes, or None if it has gone meanwhile."""
        with suppress(NotFound):
            workflow = await self.store.get(Workflow, *entry.key)
            if workflow.metadata.uid == entry.uid:
                return msgspec.Raw(msgspec.json.encode(workflow))
        return None

    async def nodes_of(self, entry: Entry) -> dict[str, Node]:
        """Those of an indexed workflow. Raises NotFound if it has gone meanwhile."""
        workflow = await self.store.get(Workflow, *entry.key)
        if workflow.metadata.uid != entry.uid:
            raise NotFound(f"another workflow has taken the name {entry.name}")
        return workflow.status.nodes

    async def warn_about(self, resource: Resource, reason: str, message: str) -> None:
        """Tell an object's owner of a fault in it."""
        metadata = resource.metadata
        log.warning("%s of %s/%s: %s", reason, metadata.namespace, metadata.name, message)

    def manages(self, namespace: str | None) -> bool:
        return not namespace or self.managed_namespace in ("", namespace)

    def scoped(self, selector: str) -> str:
        """A label selector that also leaves out other instances' workflows."""
        return selector
