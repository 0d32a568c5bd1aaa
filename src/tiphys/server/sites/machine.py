"""One machine as a site. Whoever has the home's token is the machine's user."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tiphys.base.errors import Forbidden
from tiphys.local.home import artifact_folder
from tiphys.local.store.store import SqliteStore
from tiphys.ports.archive import WorkflowArchive
from tiphys.server.auth.home_token import HomeToken
from tiphys.server.auth.identity import Identity
from tiphys.server.http.errors import Unauthenticated
from tiphys.server.index.summaries import WorkflowIndex
from tiphys.server.sites.site import Caller, Site
from tiphys.service.service import Service
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import Workflow

if TYPE_CHECKING:
    from tiphys.sql.limits import SemaphoreLimits


class MachineSite(Site):
    is_cluster = False

    def __init__(
        self,
        home: Path,
        service: Service,
        store: SqliteStore,
        config: Callable[[str], Awaitable[Config]],
    ) -> None:
        self.namespace = service.namespace
        self.artifact_folder = artifact_folder(home)
        self.tries = service.tries
        self.store, self.given = store, store.given
        self.index = WorkflowIndex(partial(store.get_summary, Workflow))
        self.token = HomeToken(home)
        self._home = home
        self._service = service
        self._read_config = config
        self._limits: SemaphoreLimits | None = None

    @property
    def installation(self) -> str:
        return str(self._home)  # A copy of a home has its Secrets.

    async def run(self) -> None:
        try:
            async for change in self.store.watch(Workflow):
                if change is None:
                    self.index.loaded.set()
                    await self.index.settle()
                elif change.deleted:
                    self.index.remove(change.metadata)
                else:
                    self.index.advance(change.metadata)
        finally:
            if self._limits:
                await self._limits.close()

    async def config(self) -> Config:
        return await self._read_config(self.namespace)

    async def config_in(self, namespace: str) -> Config:
        return await self._read_config(namespace)

    async def archive(self) -> WorkflowArchive | None:
        return await self._service.find_archive()

    async def limits(self) -> "SemaphoreLimits":
        from tiphys.sql.locks.locks import open_home_limits

        self._limits = self._limits or open_home_limits(self._home)
        return self._limits

    async def caller_with(self, authorization: str) -> Caller:
        if not self.token.is_in(authorization):
            raise Unauthenticated("token not valid: `tiphys auth token` prints this server's")
        return await self.caller_as_server()

    async def caller_as_server(self, identity: Identity | None = None) -> Caller:
        return Caller(identity or Identity(), self._service, self.store)

    async def caller_as_account(self, namespace: str, name: str, identity: Identity) -> Caller:
        return await self.caller_as_server(identity)

    async def account_annotations(self, namespace: str) -> dict[str, dict[str, str]]:
        raise Forbidden("sso.rbac needs service accounts, and one machine has none")
