"""The nodes of workflows that are too large for Kubernetes.

A version is a row with the nodes that changed, and a link to the version before. Rows are never
altered, so a version stays valid whether or not the workflow that names a later one gets stored. A
chain begins with a row that has every node, and a new one is begun when reading the old one would
cost several times as much. So the bytes written stay in proportion to the changes.
"""

import logging
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial

import msgspec
import sqlalchemy as sa
from cachetools import LRUCache
from msgspec import Struct, structs

from tiphys.base.errors import PortError, Unavailable
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.status import Node
from tiphys.sql.argo_tables import read_offloaded, write_offloaded
from tiphys.sql.database import Database
from tiphys.sql.migrations import BYTES, TABLE_OPTIONS, Schema, create_tables
from tiphys.sql.packing import compress, to_workflow, unpack
from tiphys.sql.settings import Server
from tiphys.stores.children import StoredChildren

log = logging.getLogger(__name__)

# How long a reader may take to come for the version that it saw, and a writer to store a new one.
GRACE_SECONDS = 300
# A chain may hold every node this many times over, after its first row. A step is written about
# three times in its life, so an ordinary run needs no second chain.
_REWRITES_PER_CHAIN = 4
_VERSION = re.compile(r"tiphys1:([0-9a-f]{16}):([0-9]{1,18}):[0-9a-f]{16}")
_REMEMBERED_SAVES = 256
# Before an ID: the node's `children` are only those that follow the ones of the version before.
_CONTINUED = "\0"
_CHANGES = msgspec.json.Decoder(dict[str, Node | None])

_tables = sa.MetaData()
_ROWS = sa.Table(
    "tiphys_offloaded_nodes",
    _tables,
    sa.Column("cluster", sa.String(64), primary_key=True),
    sa.Column("uid", sa.String(128), primary_key=True),
    sa.Column("chain", sa.String(16), primary_key=True),
    sa.Column("version", sa.String(64), primary_key=True),
    sa.Column("parent", sa.String(64), nullable=False),
    sa.Column("namespace", sa.String(256), nullable=False),
    sa.Column("name", sa.String(256), nullable=False),
    sa.Column("written_at", sa.BigInteger, nullable=False),
    sa.Column("nodes", BYTES, nullable=False),
    **TABLE_OPTIONS,
)
_SCHEMA = Schema("offload", [create_tables(_tables)])


class _Version(Struct, frozen=True):
    chain: str
    weight: int  # How many nodes the rows after the chain's first hold.

    @staticmethod
    def parse(text: str) -> "_Version | None":
        match = _VERSION.fullmatch(text)
        return _Version(match[1], int(match[2])) if match else None

    def unique_name(self) -> str:
        return f"tiphys1:{self.chain}:{self.weight}:{secrets.token_hex(8)}"


def _change_to(node_id: str, node: Node | None, stored: StoredChildren) -> tuple[str, Node | None]:
    if (start := stored.advance(node_id, node)) and node and node.children:
        return _CONTINUED + node_id, structs.replace(node, children=node.children[start:])
    return node_id, node


def _apply(changes: dict[str, Node | None], nodes: dict[str, Node | None]) -> None:
    for key, node in changes.items():
        node_id = key.removeprefix(_CONTINUED)
        if node and node_id != key and (earlier := nodes.get(node_id)) and earlier.children:
            earlier.children += node.children or ()
            node.children = earlier.children
        nodes[node_id] = node


class Offload:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database, self._clock = database, clock
        self._ours = _ROWS.c.cluster == database.cluster
        self._argos_table = (database.settings.server or Server()).table_name
        # By the version that a save made.
        self._children = LRUCache[str, StoredChildren](_REMEMBERED_SAVES)

    async def save(
        self,
        workflow: ObjectMeta,
        nodes: Mapping[str, Node],
        *,
        base: str = "",
        changed: Collection[str] | None = None,
    ) -> str:
        """Store the nodes, of which only `changed` differ from version `base`. Name the version."""
        before = _Version.parse(base)
        if before is not None and changed is not None:
            if not changed:
                return base
            after = _Version(before.chain, before.weight + len(changed))
            if after.weight <= _REWRITES_PER_CHAIN * len(nodes):
                children = self._children.pop(base, None) or StoredChildren()
                changes = dict(_change_to(key, nodes.get(key), children) for key in changed)
                if name := await self._append(workflow, after, base, changes):
                    self._children[name] = children
                    return name
        return await self._append(workflow, _Version(secrets.token_hex(8), 0), "", nodes)

    async def load(self, uid: str, version: str) -> dict[str, Node]:
        """Raises a plain PortError, never NotFound, if the version is not there."""
        if parsed := _Version.parse(version):
            return await self._database.read(_SCHEMA, partial(self._read, uid, parsed, version))
        if version.startswith("tiphys"):
            raise PortError(f"offloaded nodes of version {version} need a newer Tiphys")
        return await self._database.read(None, partial(self._read_argos, uid, version))

    async def save_for_argo(self, workflow: ObjectMeta, nodes: Mapping[str, Node]) -> str:
        table, cluster, json = self._argos_table, self._database.cluster, msgspec.json.encode(nodes)
        return await self._database.write(
            _SCHEMA, lambda db: write_offloaded(db, table, cluster, workflow, json)
        )

    async def workflows(self) -> list[ObjectMeta]:
        """Those that have nodes here, or had until lately."""
        row = _ROWS.c
        query = sa.select(row.namespace, row.name, row.uid).where(self._ours).distinct()
        found = await self._database.read(_SCHEMA, lambda db: db.execute(query).all())
        return [ObjectMeta(namespace=each[0], name=each[1], uid=each[2]) for each in found]

    async def prune(self, current: Callable[[str, str, str], Awaitable[str]]) -> int:
        """Delete the chains that nobody can still want, and say how many.

        `current` takes a workflow's namespace, name and UID, and gives its stored version, or "".
        """
        row, cutoff = _ROWS.c, self._clock() - GRACE_SECONDS
        group = (row.namespace, row.name, row.uid, row.chain)
        times = (sa.func.min(row.written_at), sa.func.max(row.written_at))
        query = sa.select(*group, *times).where(self._ours).group_by(*group)
        spans: dict[tuple[str, str, str], dict[str, tuple[int, int]]] = defaultdict(dict)
        for found in await self._database.read(_SCHEMA, lambda db: db.execute(query).all()):
            spans[found[0], found[1], found[2]][found[3]] = (found[4], found[5])
        deleted = 0
        for (namespace, name, uid), chains in spans.items():
            quiet = {chain for chain, (_, last) in chains.items() if last < cutoff}
            if not quiet:
                continue
            try:
                version = _Version.parse(await current(namespace, name, uid))
            except Unavailable:
                raise
            except PortError as error:
                log.debug("Keeping the offloaded nodes of %s/%s: %s", namespace, name, error)
                continue
            if version:
                if version.chain not in chains or chains[version.chain][0] >= cutoff:
                    continue  # It has only just left the chain before.
                quiet.discard(version.chain)
            if quiet:
                await self._database.write(_SCHEMA, partial(self._delete, uid, quiet))
                deleted += len(quiet)
        return deleted

    async def _append(
        self, workflow: ObjectMeta, version: _Version, parent: str, nodes: Mapping[str, Node | None]
    ) -> str:
        """The name of the new version, or "" if its parent is no longer there."""
        name, json, now = version.unique_name(), msgspec.json.encode(nodes), int(self._clock())
        chain = self._chain(workflow.uid, version.chain)

        def insert(db: sa.Connection) -> str:
            if parent and not db.scalar(sa.select(1).where(chain, _ROWS.c.version == parent)):
                return ""
            values = {
                "cluster": self._database.cluster,
                "uid": workflow.uid,
                "chain": version.chain,
                "version": name,
                "parent": parent,
                "namespace": workflow.namespace,
                "name": workflow.name,
                "written_at": now,
                "nodes": compress(json),
            }
            db.execute(_ROWS.insert(), values)
            return name

        return await self._database.write(_SCHEMA, insert)

    def _chain(self, uid: str, chain: str) -> sa.ColumnElement[bool]:
        return sa.and_(self._ours, _ROWS.c.uid == uid, _ROWS.c.chain == chain)

    def _read(self, uid: str, version: _Version, name: str, db: sa.Connection) -> dict[str, Node]:
        row = _ROWS.c
        query = sa.select(row.version, row.parent, row.nodes).where(self._chain(uid, version.chain))
        rows = {each.version: each for each in db.execute(query)}
        newest_first = []
        while name:
            if name not in rows:
                raise PortError(f"the offloaded nodes ({uid}, {name}) are not in the database")
            link = rows.pop(name)
            newest_first.append(link.nodes)
            name = link.parent
        nodes: dict[str, Node | None] = {}
        try:
            for data in reversed(newest_first):
                _apply(_CHANGES.decode(unpack(data)), nodes)
        except msgspec.DecodeError as error:
            raise PortError(f"the offloaded nodes of {uid} are damaged: {error}") from None
        return {node_id: node for node_id, node in nodes.items() if node is not None}

    def _read_argos(self, uid: str, version: str, db: sa.Connection) -> dict[str, Node]:
        nodes = read_offloaded(db, self._argos_table, self._database.cluster, uid, version)
        return to_workflow(b'{"status":{"nodes":%b}}' % nodes).status.nodes

    def _delete(self, uid: str, chains: Collection[str], db: sa.Connection) -> None:
        db.execute(_ROWS.delete().where(self._ours, _ROWS.c.uid == uid, _ROWS.c.chain.in_(chains)))


class ArgoOffload:
    """Reads the nodes that either of us offloaded, and writes them where Argo finds them."""

    def __init__(self, offload: Offload) -> None:
        self._offload = offload
        self.load = offload.load

    async def save(self, workflow: ObjectMeta, nodes: Mapping[str, Node], /, **_: object) -> str:
        return await self._offload.save_for_argo(workflow, nodes)
