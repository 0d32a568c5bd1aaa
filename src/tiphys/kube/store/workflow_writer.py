"""The JSON to store for a workflow: with its nodes as they are, compressed, or in a database."""

import asyncio
import base64
from collections.abc import Callable, Collection
from typing import Any, Protocol

import msgspec

from tiphys.base.errors import TooLarge
from tiphys.kube.client.client import UNTRACKED
from tiphys.kube.store.node_packer import NodePacker
from tiphys.spec.types.base import API_VERSION, ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import STEP_TYPES, Node, Phase

# The API server takes far longer over nodes than over the same nodes as one compressed string. So a
# workflow whose saves hold more nodes than this compresses those that another must soon follow.
PLAIN_NODES_A_SECOND = 400
PLAIN_NODES_AT_ONCE = 600
_FEW_NODES = 50  # These are never worth hiding from kubectl.
# Argo writes `finishedAt: null` while a workflow runs, and Metaflow fails if the key is absent.
_NULL: Any = msgspec.Raw(b"null")


class NodeOffload(Protocol):
    async def save(
        self,
        meta: ObjectMeta,
        nodes: dict[str, Node],
        /,
        *,
        base: str = "",
        changed: Collection[str] | None = None,
    ) -> str:
        """Store the nodes as a new version, and name it. Only `changed` differ from `base`."""

    async def load(self, uid: str, version: str, /) -> dict[str, Node]:
        """The nodes of that version."""


class Packing(msgspec.Struct, frozen=True, kw_only=True):
    # Argo's limit, which its clients hold to as well when they edit. etcd's own is 1.5 MiB.
    max_size: int = 2**20
    algorithm: str = "gzip"
    always_offload: bool = False
    # The database, if one is set up now. The argument says whether it is wanted for writing.
    offload: Callable[[bool], NodeOffload | None] = lambda writing: None


class WorkflowWriter:
    """Writes successive states of one workflow. Make a new one after a write that fails."""

    def __init__(
        self, packing: Packing, spec: bytes, offloaded_as: str = "", *, is_tracked: bool = True
    ) -> None:
        """`spec` is JSON, written as it is. `offloaded_as` names the nodes last offloaded."""
        self._more_metadata = {} if is_tracked else UNTRACKED
        self._packing = packing
        self._spec = spec
        self._offloaded_as = offloaded_as
        self._packer = NodePacker(packing.algorithm)
        self._outgrew_plain = False
        self._written = 0.0  # The nodes written lately: it drains at the rate above.
        self._written_at = 0.0

    @property
    def spec_size(self) -> int:
        return len(self._spec)

    async def encode(
        self, workflow: Workflow, changed: Collection[str] | None, *, slack: int = 0
    ) -> bytes:
        """`changed` is None if any node may have. `slack` is added to the size limit."""
        nodes, limit = workflow.status.nodes, self._packing.max_size
        # The database finds nodes by UID, which a workflow lacks until it is created.
        offload = self._packing.offload(True) if workflow.metadata.uid and nodes else None
        if offload is None or not (self._offloaded_as or self._packing.always_offload):
            self._offloaded_as = ""
            is_hurried = self._is_hurried(workflow.status.nodes)
            if is_hurried and len(body := self._compressed(workflow, changed)) <= limit:
                return body
            if not self._outgrew_plain and len(body := self._body(workflow)) <= limit:
                self._packer = NodePacker(self._packing.algorithm)
                return body
            self._outgrew_plain = True
            body = self._compressed(workflow, changed)
            if len(body) <= limit + (0 if offload else slack):
                return body
            if offload is None:
                raise TooLarge(
                    f"workflow is longer than maximum allowed size. compressed size {len(body)} > "
                    f"maxSize {limit}. To run one this large, give the controller a database and "
                    "set persistence.nodeStatusOffLoad"
                )
        self._packer = NodePacker(self._packing.algorithm)
        self._offloaded_as = await offload.save(
            workflow.metadata,
            nodes,
            base=self._offloaded_as,
            changed=changed if self._offloaded_as else None,
        )
        return self._body(workflow, nodes={}, offload_node_status_version=self._offloaded_as)

    def _is_hurried(self, nodes: dict[str, Node]) -> bool:
        now = asyncio.get_running_loop().time()
        lately = max(self._written - (now - self._written_at) * PLAIN_NODES_A_SECOND, 0)
        self._written, self._written_at = min(lately + len(nodes), 3 * PLAIN_NODES_AT_ONCE), now
        if lately < PLAIN_NODES_AT_ONCE or len(nodes) < _FEW_NODES:
            return False
        newest_first = reversed(nodes.values())
        return any(node.type in STEP_TYPES and node.phase == Phase.PENDING for node in newest_first)

    def _compressed(self, workflow: Workflow, changed: Collection[str] | None) -> bytes:
        nodes = workflow.status.nodes
        packed = self._packer.pack(nodes, nodes if changed is None else changed)
        return self._body(workflow, nodes={}, compressed_nodes=base64.b64encode(packed).decode())

    def _body(self, workflow: Workflow, **in_place_of_nodes: Any) -> bytes:
        status = msgspec.structs.replace(workflow.status, **in_place_of_nodes)
        if status.phase and not status.finished_at:
            status.finished_at = _NULL
        return msgspec.json.encode(
            {
                "apiVersion": API_VERSION,
                "kind": "Workflow",
                "metadata": msgspec.to_builtins(workflow.metadata) | self._more_metadata,
                "spec": msgspec.Raw(self._spec),
                "status": status,
            }
        )
