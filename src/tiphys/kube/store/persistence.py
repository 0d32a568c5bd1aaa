"""The database that `persistence` names, replaced in place when the settings change."""

import asyncio
from typing import TYPE_CHECKING, Any

from tiphys.kube.store.workflow_writer import NodeOffload
from tiphys.ports.store import Store

if TYPE_CHECKING:
    from tiphys.sql.archive.archive import Archive
    from tiphys.sql.database import Database
    from tiphys.sql.offload import Offload


class Persistence:
    def __init__(self, store: Store, namespace: str) -> None:
        """The database's Secrets are read from `namespace`."""
        self._store = store
        self._namespace = namespace
        self._settings: tuple[dict[str, Any], str] = ({}, "")
        self._database: Database | None = None
        self._archive: Archive | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self.tables: Offload | None = None

    def configure(self, section: dict[str, Any] | None, instance_id: str) -> None:
        """Raises PortError, and changes nothing, if the settings are invalid."""
        if (section or {}, instance_id) == self._settings:
            return
        old = self._database
        if section:
            # SQLAlchemy takes 20 MB, which a controller without a database is spared.
            from tiphys.sql.archive.archive import Archive
            from tiphys.sql.database import connect, secrets_in
            from tiphys.sql.offload import Offload

            self._database = connect(section, secrets_in(self._store, self._namespace))
            self.tables = Offload(self._database)
            self._archive = Archive(self._database, instance_id=instance_id)
        else:
            self._database = self.tables = self._archive = None
        self._settings = (section or {}, instance_id)
        if old is not None:
            self._closing.add(task := asyncio.create_task(old.close()))
            task.add_done_callback(self._closing.discard)

    def archive(self) -> "Archive | None":
        return self._archive if self._settings[0].get("archive") else None

    def offload(self, writing: bool) -> NodeOffload | None:
        """Nodes that were offloaded stay readable after the setting is turned off."""
        return self.tables if not writing or self._settings[0].get("nodeStatusOffLoad") else None

    def offload_for_argo(self, writing: bool) -> NodeOffload | None:
        if self.offload(writing) is None or self.tables is None:
            return None
        from tiphys.sql.offload import ArgoOffload

        return ArgoOffload(self.tables)

    async def close(self) -> None:
        self.configure(None, "")
        await asyncio.gather(*self._closing)
