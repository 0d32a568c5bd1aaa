"""The Store of one machine: a SQLite file that any number of processes share."""

import copy
import os
import time
from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from pathlib import Path
from sqlite3 import Connection, IntegrityError
from typing import TypeVar

from cachetools import LRUCache
from msgspec import structs

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.local.store import rows
from tiphys.local.store.database import Database
from tiphys.local.store.given import Bundle, StoredGiven, give, take_back
from tiphys.local.store.watch import watch
from tiphys.ports.store import Change, Page
from tiphys.spec.object_names import generate_name, why_unstorable
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow

R = TypeVar("R", bound=Resource)

_REMEMBERED_SAVES = 256
_LAST_ID = 2**63 - 1


class SqliteStore:
    """Lists give the newest object first. Use it from one event loop."""

    def __init__(self, home: Path, clock: Callable[[], float] = time.time) -> None:
        self._database = Database(home)
        self.given = StoredGiven(self._database)
        self._clock = clock
        # By version: the spec and the stored templates that a save left, so that the next save
        # need not encode them to learn that they are the same, and the writer of its nodes.
        self._saved = LRUCache[str, tuple[tuple[object, ...], rows.NodeWriter]](_REMEMBERED_SAVES)

    def close(self) -> None:
        self._database.close()

    async def create(self, resource: R, given: Bundle | ObjectMeta | None = None) -> R:
        """What is `given` to a workflow appears with it, or a server would run it without."""
        kind, wanted = type(resource), resource.metadata
        created = structs.replace(resource, metadata=copy.deepcopy(wanted))
        metadata = created.metadata
        metadata.name = wanted.name or generate_name(wanted.generate_name)
        metadata.namespace = wanted.namespace if kind.namespaced else ""
        metadata.uid = _new_uid()
        metadata.generation = 1
        metadata.creation_timestamp = to_timestamp(self._clock())
        metadata.deletion_timestamp = None
        if fault := why_unstorable(created):
            raise PortError(fault)

        def insert(db: Connection) -> R:
            try:
                object_id = rows.insert(db, created)
            except IntegrityError:
                raise AlreadyExists(
                    f'{rows.plural(kind)} "{metadata.name}" already exists'
                ) from None
            rows.write_head(db, object_id, created)
            _write_contents(db, object_id, created, {})
            if given:
                give(db, metadata.uid, given)
            # Read back, so that the result shares nothing with what the caller still holds.
            return _read(db, kind, metadata.namespace, metadata.name)

        try:
            return await self._database.write(kind.__name__, insert)
        except AlreadyExists:
            if wanted.name:
                raise
            return await self.create(resource, given)

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        return await self._database.read(lambda db: _read(db, kind, namespace, name))

    async def get_metadata(self, kind: type[R], namespace: str, name: str) -> ObjectMeta:
        return await self._database.read(
            lambda db: rows.decode(rows.find(db, kind, namespace, name).metadata, ObjectMeta)
        )

    async def count_deletions(self) -> int:
        query = "SELECT deletions FROM counters"
        return int(await self._database.read(lambda db: db.execute(query).fetchone()[0]))

    async def uids(self, kind: type[R]) -> set[str]:
        def read(db: Connection) -> set[str]:
            # A damaged index may leave rows out without an error.
            query = "SELECT metadata FROM objects NOT INDEXED WHERE kind = ?"
            found = db.execute(query, (kind.__name__,))
            return {rows.decode(metadata, ObjectMeta).uid for (metadata,) in found}

        return await self._database.read(read)

    async def get_summary(self, kind: type[R], namespace: str, name: str) -> R:
        """The object as `list` gives it."""
        return await self._database.read(
            lambda db: rows.read_summary(db, kind, rows.find(db, kind, namespace, name))
        )

    async def list(
        self,
        kind: type[R],
        namespace: str | None = None,
        *,
        selector: str = "",
        limit: int = 500,
        after: str = "",
    ) -> Page[R]:
        if after and not (after.isascii() and after.isdigit() and len(after) < 19):
            raise PortError(f"{after!r} does not continue a list")
        matches = _label_test(selector)
        scope = namespace if kind.namespaced and namespace else None

        def read_page(db: Connection) -> Page[R]:
            items: list[R] = []
            last = 0
            for labels, *found in db.execute(
                f"SELECT labels, {rows.ROW} FROM objects INDEXED BY objects_by_age"
                " WHERE kind = ? AND id < ? AND namespace = coalesce(?, namespace)"
                " ORDER BY id DESC",
                (kind.__name__, int(after or _LAST_ID), scope),
            ):
                if not matches(labels):
                    continue
                if 0 < limit <= len(items):
                    return Page(items, str(last))
                row = rows.Row(*found)
                items.append(rows.read_summary(db, kind, row))
                last = row.id
            return Page(items)

        return await self._database.read(read_page)

    async def edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R:
        def attach_nothing(resource: R) -> dict[str, bytes]:
            change(resource)
            return {}

        return await self.edit_and_attach(kind, namespace, name, attach_nothing)

    async def attachment(self, workflow: ObjectMeta, name: str) -> bytes | None:
        def read(db: Connection) -> bytes | None:
            try:
                row = rows.find(db, Workflow, workflow.namespace, workflow.name)
            except NotFound:
                return None
            is_same = rows.decode(row.metadata, ObjectMeta).uid == workflow.uid
            return rows.read_attachment(db, row.id, name) if is_same else None

        return await self._database.read(read)

    async def edit_and_attach(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], Mapping[str, bytes]]
    ) -> R:
        """What `change` returns is stored with the edit, by name, and deleted with the object."""

        def rewrite(db: Connection) -> R:
            row = rows.find(db, kind, namespace, name)
            resource = rows.read_whole(db, kind, row)
            nodes = resource.status.nodes if isinstance(resource, Workflow) else {}
            stored_nodes = {key: rows.encode(node) for key, node in nodes.items()}
            before = structs.replace(resource.metadata)
            for attached, content in change(resource).items():
                rows.write_attachment(db, row.id, attached, content)
            metadata = resource.metadata
            _keep_identity(metadata, before)
            if metadata.deletion_timestamp and not metadata.finalizers:
                _remove(db, row.id, metadata.uid)
            elif _write_contents(db, row.id, resource, stored_nodes) or rows.head_differs(
                row, resource
            ):
                metadata.resource_version = rows.write_head(db, row.id, resource)
            return resource

        return await self._database.write(kind.__name__, rewrite)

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
        def remove(db: Connection) -> None:
            row = rows.find(db, kind, namespace, name)
            metadata = rows.decode(row.metadata, ObjectMeta)
            if uid not in ("", metadata.uid) or version not in ("", metadata.resource_version):
                raise _changed(kind, name)
            if not metadata.finalizers:
                _remove(db, row.id, metadata.uid)
            elif not metadata.deletion_timestamp:
                resource = rows.read_summary(db, kind, row)
                resource.metadata.deletion_timestamp = to_timestamp(self._clock())
                rows.write_head(db, row.id, resource)

        await self._database.write(kind.__name__, remove, frees_space=True)

    async def save(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        metadata, status = workflow.metadata, workflow.status
        large = (workflow.spec, status.stored_workflow_template_spec, dict(status.stored_templates))

        def write(db: Connection) -> tuple[str, rows.NodeWriter | None]:
            # Taken here, so that a transaction that is rolled back and repeated starts afresh.
            saved_large, writer = self._saved.pop(metadata.resource_version, (None, None))
            row = rows.find(db, Workflow, metadata.namespace, metadata.name)
            if str(row.version) != metadata.resource_version:
                if rows.decode(row.metadata, ObjectMeta).uid != metadata.uid:
                    raise NotFound(f'{rows.plural(Workflow)} "{metadata.name}" was replaced')
                raise _changed(Workflow, metadata.name)
            if metadata.deletion_timestamp and not metadata.finalizers:
                _remove(db, row.id, metadata.uid)
                return metadata.resource_version, None
            if saved_large != large:
                rows.write_body(db, row.id, workflow)
                rows.write_templates(db, row.id, status)
            writer = writer or rows.NodeWriter(db, row.id)
            writer.write(db, status.nodes, changed_nodes)
            return rows.write_head(db, row.id, workflow), writer

        metadata.resource_version, writer = await self._database.write(Workflow.__name__, write)
        if writer and not status.finished_at:
            self._saved[metadata.resource_version] = large, writer

    def watch(self, kind: type[R], *, selector: str = "") -> AsyncGenerator[Change | None, None]:
        return watch(self._database, kind.__name__, _label_test(selector))


def _read(db: Connection, kind: type[R], namespace: str, name: str) -> R:
    return rows.read_whole(db, kind, rows.find(db, kind, namespace, name))


def _remove(db: Connection, object_id: int, uid: str) -> None:
    rows.remove(db, object_id)
    take_back(db, uid)


def _write_contents(
    db: Connection, object_id: int, resource: Resource, stored_nodes: dict[str, bytes]
) -> bool:
    """Write whatever differs outside the object's own row, and say whether anything did."""
    differs = rows.write_body(db, object_id, resource)
    if not isinstance(resource, Workflow):
        return differs
    differs |= rows.write_templates(db, object_id, resource.status)
    nodes = resource.status.nodes
    changed = [key for key, node in nodes.items() if stored_nodes.get(key) != rows.encode(node)]
    changed += stored_nodes.keys() - nodes.keys()
    rows.NodeWriter(db, object_id).write(db, nodes, changed)
    return differs or bool(changed)


def _keep_identity(metadata: ObjectMeta, before: ObjectMeta) -> None:
    metadata.name, metadata.namespace, metadata.uid = before.name, before.namespace, before.uid
    metadata.resource_version, metadata.generation = before.resource_version, before.generation
    metadata.creation_timestamp = before.creation_timestamp
    metadata.deletion_timestamp = before.deletion_timestamp


def _label_test(selector: str) -> Callable[[bytes], bool]:
    if not selector:
        return lambda labels: True
    from tiphys.spec.selectors import parse_selector

    parsed = parse_selector(selector)
    return lambda labels: parsed.matches(rows.decode(labels, dict[str, str]))


def _changed(kind: type[Resource], name: str) -> Conflict:
    return Conflict(f'{rows.plural(kind)} "{name}" has been modified since it was read')


def _new_uid() -> str:
    digits = os.urandom(16).hex()  # Importing `uuid` would add to the start of every run.
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"
