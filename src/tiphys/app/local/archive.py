"""The archive of a home, which also keeps alive the objects that were given to its workflows."""

from pathlib import Path

from tiphys.local.store.given import StoredGiven
from tiphys.spec.types.kinds import Workflow
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file

_ASKED_AT_ONCE = 500


class HomeArchive(Archive):
    def __init__(self, home: Path, given: StoredGiven) -> None:
        super().__init__(open_file(home / "archive.db"))
        self._given = given

    async def put(self, workflow: Workflow) -> None:
        await super().put(workflow)
        await self._given.keep_for_archive(workflow.metadata.uid)

    async def delete(self, uid: str) -> None:
        await super().delete(uid)
        await self._given.drop_for_archive([uid])

    async def delete_finished_before(self, time: float, namespace: str | None = None) -> int:
        count = await super().delete_finished_before(time, namespace)
        kept = await self._given.kept_for_archive() if count else []
        for first in range(0, len(kept), _ASKED_AT_ONCE):
            uids = set(kept[first : first + _ASKED_AT_ONCE])
            await self._given.drop_for_archive(uids - await self.present(uids))
        return count
