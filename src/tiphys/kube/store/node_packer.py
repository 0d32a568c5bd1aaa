"""Compressing the nodes of one workflow again and again, at the cost of those still changing."""

from collections.abc import Collection, Mapping

import msgspec
from msgspec import structs

from tiphys.kube.store.compression import compress, concatenates
from tiphys.spec.types.status import FINISHED, Node
from tiphys.stores.children import StoredChildren

# Each block starts with an empty dictionary, so smaller ones would compress worse.
BLOCK_NODES = 500
_FIRST_BLOCK_NODES = 50  # While there are few nodes, size is no worry and saves are frequent.


class _Block(msgspec.Struct):
    ids: list[str]
    packed: bytes


class NodePacker:
    """Finished nodes are compressed once, in blocks. The result is those blocks, concatenated."""

    def __init__(self, algorithm: str) -> None:
        self._algorithm = algorithm
        self._blocks: list[_Block] = []
        self._block_of: dict[str, _Block] = {}
        self._open: dict[str, None] = {}  # The IDs that are in no block, in order.
        self._children: dict[str, list[bytes]] = {}  # The blocks of each open loop's children.
        self._stored = StoredChildren()

    @property
    def is_started(self) -> bool:
        return bool(self._open)

    def pack(self, nodes: Mapping[str, Node], changed: Collection[str]) -> bytes:
        """All nodes as compressed JSON. `changed` are those that differ since the last call."""
        if not concatenates(self._algorithm) or not nodes:
            return self._compress(msgspec.json.encode(nodes))
        self._reopen(nodes, changed)
        self._seal(nodes)
        loops = [i for i in list(self._open)[1:] if len(nodes[i].children or ()) > BLOCK_NODES]
        self._children = {node_id: self._children.get(node_id, []) for node_id in loops}
        head = {node_id: nodes[node_id] for node_id in self._open if node_id not in self._children}
        return b"".join(
            [
                self._compress(msgspec.json.encode(head)[:-1]),
                *(piece for node_id in loops for piece in self._pack_loop(node_id, nodes[node_id])),
                *(block.packed for block in self._blocks),
                self._compress(b"}"),
            ]
        )

    def _compress(self, json: bytes) -> bytes:
        return compress(json, self._algorithm)

    def _pack_loop(self, node_id: str, node: Node) -> list[bytes]:
        """A loop's node stays open while its list of children grows, so the list has blocks."""
        children, packed = node.children or [], self._children[node_id]
        del packed[self._stored.advance(node_id, node) // BLOCK_NODES :]
        # Each block ends with a comma, so the last child is never in one.
        for start in range(len(packed) * BLOCK_NODES, len(children) - BLOCK_NODES, BLOCK_NODES):
            ids = msgspec.json.encode(children[start : start + BLOCK_NODES])
            packed.append(self._compress(ids[1:-1] + b","))
        last = msgspec.json.encode(children[len(packed) * BLOCK_NODES :])
        fields = msgspec.json.encode(structs.replace(node, children=None))
        opening = b',%b:%b,"children":[' % (msgspec.json.encode(node_id), fields[:-1])
        return [self._compress(opening), *packed, self._compress(last[1:] + b"}")]

    def _reopen(self, nodes: Mapping[str, Node], changed: Collection[str]) -> None:
        if self.is_started:
            for node_id in changed:
                if block := self._block_of.get(node_id):
                    self._blocks.remove(block)
                    for member in block.ids:
                        self._open[member] = None
                        del self._block_of[member]
                self._open[node_id] = None
            self._open = {node_id: None for node_id in self._open if node_id in nodes}
        if not self._open or len(self._open) + len(self._block_of) != len(nodes):
            self._blocks, self._block_of, self._open = [], {}, dict.fromkeys(nodes)

    def _seal(self, nodes: Mapping[str, Node]) -> None:
        # Every block begins with a comma, so the first node always stays open.
        finished = [i for i in list(self._open)[1:] if nodes[i].phase in FINISHED]
        size = BLOCK_NODES if len(nodes) > 2 * BLOCK_NODES else _FIRST_BLOCK_NODES
        for start in range(0, len(finished) - size + 1, size):
            ids = finished[start : start + size]
            entries = msgspec.json.encode({node_id: nodes[node_id] for node_id in ids})[1:-1]
            block = _Block(ids, self._compress(b"," + entries))
            self._blocks.append(block)
            for node_id in ids:
                self._block_of[node_id] = block
                del self._open[node_id]
