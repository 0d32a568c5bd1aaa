"""Compressing the nodes of one workflow again and again, at the cost of those still changing."""

from collections.abc import Collection, Mapping

import msgspec

from tiphys.kube.store.compression import compress, concatenates
from tiphys.spec.types.status import FINISHED, Node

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

    @property
    def is_started(self) -> bool:
        return bool(self._open)

    def pack(self, nodes: Mapping[str, Node], changed: Collection[str]) -> bytes:
        """All nodes as compressed JSON. `changed` are those that differ since the last call."""
        if not concatenates(self._algorithm) or not nodes:
            return compress(msgspec.json.encode(nodes), self._algorithm)
        self._reopen(nodes, changed)
        self._seal(nodes)
        head = msgspec.json.encode({node_id: nodes[node_id] for node_id in self._open})[:-1]
        blocks = (block.packed for block in self._blocks)
        return b"".join([compress(head, self._algorithm), *blocks, compress(b"}", self._algorithm)])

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
            block = _Block(ids, compress(b"," + entries, self._algorithm))
            self._blocks.append(block)
            for node_id in ids:
                self._block_of[node_id] = block
                del self._open[node_id]
