"""How an object is laid out in the store's tables. Each function runs inside a transaction."""

from collections.abc import Collection, Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.spec.types.status import Node, WorkflowStatus, without_large_parts
from tiphys.stores.children import LONG_LIST, StoredChildren

R = TypeVar("R", bound=Resource)
T = TypeVar("T")

encode = msgspec.json.Encoder().encode

ROW = "id, version, metadata, status"
_NODES_AT_ONCE = 500  # So that the text of a large workflow is never all in memory.
_BODY = "body"  # The object, but for its metadata and a workflow's status.
_TEMPLATES = "templates"  # The templates that a workflow's status keeps.
_ATTACHED = "attached "  # Then a name. The store keeps it with the object, and never looks into it.
_PART = "SELECT data FROM parts WHERE object = ? AND part = ?"
# A long list of children is kept apart from its node, in pieces named "children POSITION NODE".
_CHILDREN = "object = ? AND part > 'children ' AND part < 'children!'"


class Row(NamedTuple):
    id: int
    version: int
    metadata: bytes
    status: bytes | None


class Unreadable(Exception):
    """SQLite keeps no checksums, so it may hand us a damaged row as if it were sound."""


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        raise Unreadable(f"a stored object cannot be read: {error}") from error


def plural(kind: type[Resource]) -> str:
    """The kind as Kubernetes names it in messages, which clients match on."""
    group = ".argoproj.io" if "Workflow" in kind.__name__ else ""
    return f"{kind.__name__.lower()}s{group}"


def find(db: Connection, kind: type[Resource], namespace: str, name: str) -> Row:
    found = db.execute(
        f"SELECT {ROW} FROM objects WHERE kind = ? AND namespace = ? AND name = ?",
        (kind.__name__, namespace if kind.namespaced else "", name),
    ).fetchone()
    if found is None:
        raise NotFound(f'{plural(kind)} "{name}" not found')
    return Row(*found)


def read_summary(db: Connection, kind: type[R], row: Row) -> R:
    resource = decode(_read_part(db, row.id, _BODY), kind)
    resource.metadata = decode(row.metadata, ObjectMeta)
    if isinstance(resource, Workflow) and row.status:
        resource.status = decode(row.status, WorkflowStatus)
    return resource


def read_whole(db: Connection, kind: type[R], row: Row) -> R:
    resource = read_summary(db, kind, row)
    if not isinstance(resource, Workflow):
        return resource
    status = resource.status
    kept = decode(_read_part(db, row.id, _TEMPLATES), WorkflowStatus)
    status.stored_templates = kept.stored_templates
    status.stored_workflow_template_spec = kept.stored_workflow_template_spec
    found = db.execute("SELECT id, data FROM nodes WHERE object = ? ORDER BY rowid", (row.id,))
    while page := found.fetchmany(_NODES_AT_ONCE):
        ids, texts = zip(*page, strict=True)
        status.nodes.update(zip(ids, decode(b"[%b]" % b",".join(texts), list[Node]), strict=True))
    for node_id, children in _read_children(db, row.id).items():
        status.nodes[node_id].children = children
    return resource


def insert(db: Connection, resource: Resource) -> int:
    metadata = resource.metadata
    cursor = db.execute(
        "INSERT INTO objects (kind, namespace, name, version, labels, metadata)"
        " VALUES (?, ?, ?, 0, x'', x'')",
        (type(resource).__name__, metadata.namespace, metadata.name),
    )
    return cursor.lastrowid or 0


def write_head(db: Connection, object_id: int, resource: Resource) -> str:
    """Write the metadata and a workflow's small status under a new version, which is returned."""
    db.execute("UPDATE counters SET version = version + 1")
    (version,) = db.execute("SELECT version FROM counters").fetchone()
    metadata = structs.replace(resource.metadata, resource_version=str(version))
    db.execute(
        "UPDATE objects SET version = ?, labels = ?, metadata = ?, status = ? WHERE id = ?",
        (version, encode(metadata.labels), encode(metadata), _small_status(resource), object_id),
    )
    return metadata.resource_version


def head_differs(row: Row, resource: Resource) -> bool:
    return (row.metadata, row.status) != (encode(resource.metadata), _small_status(resource))


def write_body(db: Connection, object_id: int, resource: Resource) -> bool:
    """Returns whether it differs from what was there, as do the other writers of parts."""
    elsewhere: dict[str, Any] = {"metadata": ObjectMeta()}
    if isinstance(resource, Workflow):
        elsewhere["status"] = WorkflowStatus()
    return _write_part(db, object_id, _BODY, structs.replace(resource, **elsewhere))


def write_templates(db: Connection, object_id: int, status: WorkflowStatus) -> bool:
    kept = WorkflowStatus(
        stored_templates=status.stored_templates,
        stored_workflow_template_spec=status.stored_workflow_template_spec,
    )
    return _write_part(db, object_id, _TEMPLATES, kept)


class NodeWriter:
    """Writes successive states of one workflow's nodes. Make a new one after a write that fails."""

    def __init__(self, db: Connection, object_id: int) -> None:
        self._object_id = object_id
        self._children = StoredChildren()
        self._pieces: dict[str, list[str]] = {}  # The parts that hold each node's children.
        for (part,) in db.execute(f"SELECT part FROM parts WHERE {_CHILDREN}", (object_id,)):
            self._pieces.setdefault(_owner_of(part), []).append(part)

    def write(self, db: Connection, nodes: Mapping[str, Node], ids: Collection[str]) -> None:
        """Write the nodes with those IDs, and remove those that the workflow no longer has."""
        present, gone = [], []
        for node_id in ids:
            node = nodes.get(node_id)
            if node_id in self._pieces or (node and len(node.children or ()) >= LONG_LIST):
                node = self._write_children(db, node_id, node)
            if node is None:
                gone.append((self._object_id, node_id))
            else:
                present.append((self._object_id, node_id, encode(node)))
        db.executemany(
            "INSERT INTO nodes VALUES (?, ?, ?)"
            " ON CONFLICT (object, id) DO UPDATE SET data = excluded.data",
            present,
        )
        if gone:
            db.executemany("DELETE FROM nodes WHERE object = ? AND id = ?", gone)

    def _write_children(self, db: Connection, node_id: str, node: Node | None) -> Node | None:
        """Returns what is left for the node's own row."""
        start = self._children.advance(node_id, node)
        if not start:
            stale = [(self._object_id, part) for part in self._pieces.pop(node_id, ())]
            db.executemany("DELETE FROM parts WHERE object = ? AND part = ?", stale)
        if node is None or node.children is None or len(node.children) < LONG_LIST:
            return node
        if added := node.children[start:]:
            part = f"children {start:09} {node_id}"
            _write_part(db, self._object_id, part, added)
            self._pieces.setdefault(node_id, []).append(part)
        return structs.replace(node, children=None)


def _read_children(db: Connection, object_id: int) -> dict[str, list[str]]:
    pieces: dict[str, list[bytes]] = {}
    query = f"SELECT part, data FROM parts WHERE {_CHILDREN} ORDER BY part"
    for part, data in db.execute(query, (object_id,)):
        pieces.setdefault(_owner_of(part), []).append(data[1:-1])
    return {key: decode(b"[%b]" % b",".join(lists), list[str]) for key, lists in pieces.items()}


def _owner_of(part: str) -> str:
    return part.split(" ", 2)[2]


def write_attachment(db: Connection, object_id: int, name: str, content: bytes) -> None:
    db.execute("REPLACE INTO parts VALUES (?, ?, ?)", (object_id, _ATTACHED + name, content))


def read_attachment(db: Connection, object_id: int, name: str) -> bytes | None:
    found = db.execute(_PART, (object_id, _ATTACHED + name)).fetchone()
    return found[0] if found else None


def remove(db: Connection, object_id: int) -> None:
    db.execute("DELETE FROM nodes WHERE object = ?", (object_id,))
    db.execute("DELETE FROM parts WHERE object = ?", (object_id,))
    db.execute("DELETE FROM objects WHERE id = ?", (object_id,))
    db.execute("UPDATE counters SET deletions = deletions + 1")


def _small_status(resource: Resource) -> bytes | None:
    return encode(without_large_parts(resource.status)) if isinstance(resource, Workflow) else None


def _read_part(db: Connection, object_id: int, part: str) -> bytes:
    found = db.execute(_PART, (object_id, part)).fetchone()
    if found is None or not isinstance(found[0], bytes):
        raise Unreadable(f"an object lacks its {part}")
    return found[0]


def _write_part(db: Connection, object_id: int, part: str, value: object) -> bool:
    cursor = db.execute(
        "INSERT INTO parts VALUES (?, ?, ?) ON CONFLICT (object, part)"
        " DO UPDATE SET data = excluded.data WHERE data != excluded.data",
        (object_id, part, encode(value)),
    )
    return cursor.rowcount > 0
