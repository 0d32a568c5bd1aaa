"""A Kubernetes cluster as a site."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from tiphys.base.errors import Forbidden, NotFound, PortError
from tiphys.kube.client import apis
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_pages
from tiphys.kube.client.watch import read_metadata, watch
from tiphys.kube.store.store import WORKFLOWS_PER_PAGE, KubeStore
from tiphys.kube.store.stored_form import read_summary
from tiphys.kube.store.workflow_writer import NodeOffload, Packing
from tiphys.operations.requests import Refused
from tiphys.ports.archive import WorkflowArchive
from tiphys.server.answer_cache import AnswerCache
from tiphys.server.auth.cluster_rights import Rights
from tiphys.server.auth.identity import Identity
from tiphys.server.index.summaries import Entry, WorkflowIndex
from tiphys.server.sites.cluster_caller import ClusterCaller
from tiphys.server.sites.finished import FinishedWorkflows
from tiphys.server.sites.site import Caller, Site
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.selectors import within_instance
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Resource, Secret, Workflow
from tiphys.spec.types.status import Node

if TYPE_CHECKING:
    from tiphys.sql.limits import SemaphoreLimits

log = logging.getLogger(__name__)

_TOKEN_NAME = keys.ARGO + "service-account-token.name"


class Database(Protocol):
    """The one that `persistence` names."""

    def configure(self, section: dict[str, Any] | None, instance_id: str) -> None: ...

    def archive(self) -> WorkflowArchive | None: ...

    def offload(self, writing: bool) -> NodeOffload | None: ...


class ClusterSite(Site):
    is_cluster = True

    def __init__(
        self,
        client: KubeClient,
        database: Database,
        *,
        namespace: str,
        managed_namespace: str = "",
        instance_id: str = "",
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.namespace = namespace
        self.managed_namespace = managed_namespace
        self.instance_id = self._given_instance_id = instance_id
        self.settings = Config()
        self.packing = Packing(offload=database.offload)
        self.store = KubeStore(client, watched=namespace, packing=self.packing)
        self.index = WorkflowIndex(self._read_summary)
        self._client = client
        self._database = database
        self._clock = clock
        self._answers = AnswerCache()
        self._finished = FinishedWorkflows()
        self._limits: tuple[dict[str, Any], SemaphoreLimits] | None = None

    @property
    def installation(self) -> str:
        return f"{self.managed_namespace}/{self.instance_id}"

    def configure(self, config: Config) -> None:
        """Raises PortError, and changes nothing, if the database's settings are invalid."""
        instance_id = self._given_instance_id or config.instance_id
        self._database.configure(config.persistence, instance_id)
        self.settings, self.instance_id = config, instance_id

    async def run(self) -> None:
        watched = self.managed_namespace or None
        try:
            async for event in watch(
                self._client, apis.WORKFLOWS, watched, page_size=WORKFLOWS_PER_PAGE
            ):
                if event is None:
                    self.index.loaded.set()
                    log.info("The workflows are listed")
                elif event.deleted:
                    self.index.remove(event.metadata)
                    self._finished.remove(event.metadata.uid)
                else:
                    self.index.put(summary := read_summary(msgspec.Raw(event.body)))
                    self._finished.put(summary, event.body)
        finally:
            if self._limits:
                await self._limits[1].close()

    async def whole(self, entry: Entry) -> msgspec.Raw | None:
        return self._finished.get(entry.uid, entry.version) or await super().whole(entry)

    async def nodes_of(self, entry: Entry) -> dict[str, Node]:
        return self._finished.nodes(entry.uid, entry.version) or await super().nodes_of(entry)

    def scoped(self, selector: str) -> str:
        return within_instance(selector, self.instance_id)

    async def config(self) -> Config:
        return self.settings

    async def archive(self) -> WorkflowArchive | None:
        return self._database.archive()

    async def limits(self) -> "SemaphoreLimits":
        from tiphys.sql.database import secrets_in
        from tiphys.sql.locks.locks import open_server_limits

        section = self.settings.synchronization
        if not section or not section.get("enableAPI"):
            raise Refused("database limits need synchronization.enableAPI in the ConfigMap")
        old = self._limits
        if old and old[0] == section:
            return old[1]
        fresh = open_server_limits(section, secrets_in(self.store, self.namespace))
        self._limits = (section, fresh)
        if old:
            await old[1].close()
        return fresh

    async def caller_with(self, authorization: str) -> Caller:
        rights = Rights(self._client, authorization, self._answers)
        return self._caller(rights, await rights.identity())

    async def caller_as_server(self, identity: Identity | None = None) -> Caller:
        rights = Rights(self._client, "", self._answers)
        return self._caller(rights, identity or await rights.identity())

    async def caller_as_account(self, namespace: str, name: str, identity: Identity) -> Caller:
        ask = partial(self._token_of, namespace, name)
        token = await self._answers.get(("token", namespace, name), ask)
        rights = Rights(self._client, f"Bearer {token}", self._answers)
        return self._caller(rights, identity)

    async def account_annotations(self, namespace: str) -> dict[str, dict[str, str]]:
        async def ask() -> dict[str, dict[str, str]]:
            pages = list_pages(self._client, apis.SERVICE_ACCOUNTS, namespace, metadata_only=True)
            found = [read_metadata(item) async for page in pages for item in page.items or ()]
            return {metadata.name: metadata.annotations for metadata in found}

        return await self._answers.get(("accounts", namespace), ask)

    async def warn_about(self, resource: Resource, reason: str, message: str) -> None:
        await super().warn_about(resource, reason, message)
        metadata, now = resource.metadata, to_timestamp(self._clock())
        event = {
            "metadata": {"generateName": f"{metadata.name}."},
            "involvedObject": {
                "apiVersion": resource.api_version,
                "kind": type(resource).__name__,
                "namespace": metadata.namespace,
                "name": metadata.name,
                "uid": metadata.uid,
            },
            "type": "Warning",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": "tiphys-server"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            async with asyncio.timeout(5):
                await self._client.create(apis.EVENTS, metadata.namespace, event)
        except (PortError, TimeoutError) as error:
            log.debug("Cannot record an event: %s", error)

    def _caller(self, rights: Rights, identity: Identity) -> Caller:
        return ClusterCaller(self, rights, identity, self.packing, self.settings)

    async def _token_of(self, namespace: str, name: str) -> str:
        """From the Secret in which Argo looks for it."""
        try:
            body = await self._client.get(apis.SERVICE_ACCOUNTS, namespace, name)
            account = msgspec.json.decode(body)
            secret_name = (
                read_metadata(body).annotations.get(_TOKEN_NAME)
                or next((each["name"] for each in account.get("secrets") or ()), "")
                or f"{name}.service-account-token"
            )
            secret = await self.store.get(Secret, namespace, secret_name)
        except NotFound as error:
            raise Forbidden(f"the service account {name} has no token: {error}") from None
        if not (token := secret.data.get("token", b"").decode(errors="replace").strip()):
            raise Forbidden(f"the Secret {secret_name} has no token yet")
        return token

    async def _read_summary(self, namespace: str, name: str) -> Workflow:
        return read_summary(msgspec.Raw(await self._client.get(apis.WORKFLOWS, namespace, name)))
