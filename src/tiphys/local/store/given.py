"""Where a home keeps the objects that were given to runs.

They are apart from `objects`, so no list, watch or other run can meet them. A workflow's UID leads
to a bundle, which is named by its content, so the workflows of one command share one copy. It
goes with the last workflow that has it, in the store or in the archive.
"""

from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import TypeVar

from tiphys.base.errors import NotFound
from tiphys.local.store.database import Database
from tiphys.local.store.rows import decode, encode, find
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow

R = TypeVar("R", bound=Resource)

_Rows = dict[tuple[str, str, str], bytes]  # By kind, namespace and name.
_STORE, _ARCHIVE = "store", "archive"
_KIND = "Given"  # Nobody watches them.
# A workflow that is in both places may have been retried with other files since it was archived.
_BUNDLE_OF = "(SELECT bundle FROM given_to WHERE uid = ? ORDER BY place DESC LIMIT 1)"


class Bundle:
    """Objects to give to a run. Of two with one name, the later counts."""

    def __init__(self, resources: Iterable[Resource] = (), base: _Rows | None = None) -> None:
        self.rows = (base or {}) | {
            (type(each).__name__, each.metadata.namespace, each.metadata.name): encode(each)
            for each in resources
        }
        self.digest = ""
        if self.rows:
            import hashlib  # Most runs are given nothing.

            self.digest = hashlib.sha256(b"".join(sorted(self.rows.values()))).hexdigest()

    def plus(self, resources: Iterable[Resource]) -> "Bundle":
        return Bundle(resources, self.rows)


class StoredGiven:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(
        self, workflow: ObjectMeta, kind: type[R], namespace: str, name: str
    ) -> R | None:
        query = (
            f"SELECT data FROM given WHERE bundle = {_BUNDLE_OF}"
            " AND kind = ? AND namespace = ? AND name = ?"
        )
        place = (workflow.uid, kind.__name__, namespace if kind.namespaced else "", name)
        row = await self._database.read(lambda db: db.execute(query, place).fetchone())
        return decode(row[0], kind) if row else None

    async def all_of(self, workflow: ObjectMeta, kind: type[R]) -> list[R]:
        query = f"SELECT data FROM given WHERE bundle = {_BUNDLE_OF} AND kind = ?"
        place = (workflow.uid, kind.__name__)
        rows = await self._database.read(lambda db: db.execute(query, place).fetchall())
        return [decode(data, kind) for (data,) in rows]

    async def bundle_of(self, workflow: ObjectMeta) -> Bundle:
        query = f"SELECT kind, namespace, name, data FROM given WHERE bundle = {_BUNDLE_OF}"
        rows = await self._database.read(lambda db: db.execute(query, (workflow.uid,)).fetchall())
        return Bundle(base={(kind, namespace, name): data for kind, namespace, name, data in rows})

    async def replace(self, workflow: ObjectMeta, bundle: Bundle) -> None:
        """Give a stored workflow this bundle in place of the one that it has."""

        def write(db: Connection) -> None:
            stored = find(db, Workflow, workflow.namespace, workflow.name)
            if decode(stored.metadata, ObjectMeta).uid != workflow.uid:
                raise NotFound(f"workflow {workflow.name} was replaced")
            take_back(db, workflow.uid)
            give(db, workflow.uid, bundle)

        await self._database.write(_KIND, write)

    async def keep_for_archive(self, uid: str) -> None:
        def write(db: Connection) -> None:
            query = "SELECT bundle FROM given_to WHERE uid = ? AND place = ?"
            if found := db.execute(query, (uid, _STORE)).fetchone():
                take_back(db, uid, _ARCHIVE)
                db.execute("INSERT INTO given_to VALUES (?, ?, ?)", (uid, _ARCHIVE, found[0]))

        await self._database.write(_KIND, write)

    async def kept_for_archive(self) -> list[str]:
        query = "SELECT uid FROM given_to WHERE place = ?"
        return await self._database.read(
            lambda db: [uid for (uid,) in db.execute(query, (_ARCHIVE,))]
        )

    async def drop_for_archive(self, uids: Collection[str]) -> None:
        def write(db: Connection) -> None:
            for uid in uids:
                take_back(db, uid, _ARCHIVE)

        await self._database.write(_KIND, write)


def give(db: Connection, uid: str, bundle: Bundle | ObjectMeta) -> None:
    """Give the workflow a bundle, or the one that another workflow has."""
    if isinstance(bundle, ObjectMeta):
        if digest := db.execute(f"SELECT {_BUNDLE_OF}", (bundle.uid,)).fetchone()[0]:
            db.execute("INSERT INTO given_to VALUES (?, ?, ?)", (uid, _STORE, digest))
        return
    if not bundle.rows:
        return
    if not _is_used(db, bundle.digest):
        rows = ((bundle.digest, *key, data) for key, data in bundle.rows.items())
        db.executemany("INSERT INTO given VALUES (?, ?, ?, ?, ?)", rows)
    db.execute("INSERT INTO given_to VALUES (?, ?, ?)", (uid, _STORE, bundle.digest))


def take_back(db: Connection, uid: str, place: str = _STORE) -> None:
    own = "FROM given_to WHERE uid = ? AND place = ?"
    if found := db.execute(f"SELECT bundle {own}", (uid, place)).fetchone():
        db.execute(f"DELETE {own}", (uid, place))
        if not _is_used(db, found[0]):
            db.execute("PRAGMA secure_delete = ON")  # Or a Secret stays in the file's free pages.
            db.execute("DELETE FROM given WHERE bundle = ?", found)


def _is_used(db: Connection, digest: str) -> bool:
    return bool(db.execute("SELECT 1 FROM given_to WHERE bundle = ? LIMIT 1", (digest,)).fetchone())
