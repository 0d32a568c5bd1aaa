"""Finished workflows whole, as the watch brought them, so that a list need not read each again."""

import zlib

import msgspec
from cachetools import LRUCache

from tiphys.kube.store.stored_form import read_object
from tiphys.server import limits
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node
from tiphys.stores.nodes_only import plain_nodes


class FinishedWorkflows:
    """One that runs changes too often to be worth compressing."""

    def __init__(self, most_bytes: int = limits.FINISHED_BYTES) -> None:
        # By UID: the version, the compressed JSON, and whether that is already our reading of it.
        self._kept = LRUCache[str, tuple[str, bytes, bool]](most_bytes, lambda kept: len(kept[1]))

    def put(self, summary: Workflow, body: bytes) -> None:
        metadata, status = summary.metadata, summary.status
        self.remove(metadata.uid)
        if status.phase in COMPLETED and not status.offload_node_status_version:
            self._kept[metadata.uid] = metadata.resource_version, zlib.compress(body, 1), False

    def remove(self, uid: str) -> None:
        self._kept.pop(uid, None)

    def get(self, uid: str, version: str) -> msgspec.Raw | None:
        """The JSON to send. Only the first list pays for reading the workflow."""
        kept_version, packed, is_read = self._kept.get(uid, (None, b"", False))
        if kept_version != version:
            return None
        text = zlib.decompress(packed)
        if not is_read:
            text = msgspec.json.encode(read_object(text, Workflow)[0])
            self._kept[uid] = version, zlib.compress(text, 1), True
        return msgspec.Raw(text)

    def nodes(self, uid: str, version: str) -> dict[str, Node] | None:
        kept_version, packed, _ = self._kept.get(uid, (None, b"", False))
        if kept_version != version:
            return None
        text = zlib.decompress(packed)
        return plain_nodes(text) or read_object(text, Workflow)[0].status.nodes
