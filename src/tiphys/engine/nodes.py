"""The nodes of one workflow, with the indexes and counters that are derived from them."""

from collections.abc import Callable, Iterable
from typing import Any

from tiphys.engine.errors import SpecError
from tiphys.engine.phases import check_change
from tiphys.engine.tally import Tally
from tiphys.spec import names
from tiphys.spec.cause_reader import restore_if_reused
from tiphys.spec.causes import as_stored
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import (
    FINISHED,
    UNSUCCESSFUL,
    Node,
    NodeType,
    Phase,
)

MAX_NODES = 1_000_000
# What a template's `parallelism` and `failFast` count. A Retry node stands for all its attempts.
_MEMBER_TYPES = frozenset({NodeType.POD, NodeType.STEPS, NodeType.DAG, NodeType.RETRY})


class Load:
    """What is running directly inside one Steps or DAG node, or in the whole workflow."""

    __slots__ = ("active", "daemons", "failures", "on_release")

    def __init__(self) -> None:
        self.active = 0
        self.daemons = 0
        self.failures = 0
        self.on_release: Callable[[], None] | None = None

    def notify(self) -> None:
        if self.on_release is not None:
            self.on_release()

    def is_below(self, limit: int) -> bool:
        # Daemons run until the other steps are done, so they alone must not use up the limit.
        return self.active < limit or self.active == self.daemons


class Nodes:
    """Every change to a node goes through here, so that the counters stay true."""

    def __init__(self, workflow: Workflow) -> None:
        self._workflow_name = workflow.metadata.name
        self.by_id = workflow.status.nodes
        self.changed: set[str] = set()
        self.pods = Load()
        self.unfinished = 0
        self.running_pods = 0
        self.estimates: dict[str, int] = {}
        self._by_name = {node.name: node for node in self.by_id.values()}
        self._loads: dict[str, Load] = {}
        self._tally = Tally(workflow.status, self.changed)
        self._unlinked = set(self.by_id)
        for node in self.by_id.values():
            if restore_if_reused(node):
                self.changed.add(node.id)
            self._drop_dangling_edges(node)
            self._unlinked.difference_update(node.children or ())
            self._count(node, 1)

    def named(self, name: str) -> Node | None:
        return self._by_name.get(name)

    def id_for(self, name: str) -> str:
        """The ID that the node has, or would get now."""
        if node := self._by_name.get(name):
            return node.id
        identity = names.node_id(self._workflow_name, name)
        salt = 0
        while identity in self.by_id:
            salt += 1
            identity = names.node_id(self._workflow_name, f"{name}#{salt}")
        return identity

    def load_in(self, boundary_id: str) -> Load:
        load = self._loads.get(boundary_id)
        if load is None:
            load = self._loads[boundary_id] = Load()
        return load

    def add(self, node: Node, parents: Iterable[Node]) -> Node:
        if len(self.by_id) >= MAX_NODES:
            raise OverflowError(f"a workflow may have at most {MAX_NODES:,} nodes")
        if node.name in self._by_name:
            raise SpecError(f"two nodes are named '{node.name}'")
        node.id = node.id or self.id_for(node.name)
        node.display_name = node.display_name or self._display_name(node)
        if self.estimates:
            own_name = node.name.removeprefix(self._workflow_name)
            node.estimated_duration = self.estimates.get(own_name, 0)
        self.by_id[node.id] = self._by_name[node.name] = node
        self.changed.add(node.id)
        self._count(node, 1)
        self._link(node, parents)
        return node

    def update(self, node: Node, *, cause: Cause | None = None, **changes: Any) -> None:
        if cause is not None:
            changes.update(message=cause.message, cause=as_stored(cause))
        if changes.get("finished_at") and node.started_at:
            # It may have been started by a replica whose clock is ahead.
            changes["finished_at"] = max(changes["finished_at"], node.started_at)
        if all(getattr(node, name) == value for name, value in changes.items()):
            return
        check_change(node, changes.get("phase", node.phase))
        was_unfinished = node.phase not in FINISHED
        self._count(node, -1)
        for name, value in changes.items():
            setattr(node, name, value)
        self._count(node, 1)
        self.changed.add(node.id)
        if was_unfinished and (node.phase in FINISHED or node.daemoned):
            self.pods.notify()
            if load := self._loads.get(node.boundary_id):
                load.notify()

    def is_unlinked(self, node: Node) -> bool:
        return node.id in self._unlinked

    def relink(self, node: Node, parents: Iterable[Node]) -> None:
        """Restore the edges to a loaded node whose parents a retry has removed and made anew."""
        self._unlinked.discard(node.id)
        self._link(node, parents)

    def publish_totals(self) -> None:
        self._tally.publish()

    def _link(self, node: Node, parents: Iterable[Node]) -> None:
        for parent in parents:
            if parent.children is None:
                parent.children = [node.id]
            elif not parent.children or parent.children[-1] != node.id:
                parent.children.append(node.id)
            self.changed.add(parent.id)

    def _count(self, node: Node, sign: int) -> None:
        kind = node.type
        unfinished = node.phase not in FINISHED
        self.unfinished += sign * unfinished
        self._tally.count(node, sign)
        if kind not in _MEMBER_TYPES:
            return
        # A node with no start time is one that was reopened, and has yet to begin again.
        active = sign * (unfinished and node.started_at is not None)
        if kind == NodeType.POD and node.synchronization_status is None:
            self.running_pods += sign * (node.phase == Phase.RUNNING)
            self.pods.active += active
            self.pods.daemons += active * bool(node.daemoned)
        is_attempt = kind != NodeType.RETRY and node.node_flag and node.node_flag.retried
        if node.boundary_id and not is_attempt:
            load = self.load_in(node.boundary_id)
            load.active += active
            load.daemons += active * bool(node.daemoned)
            load.failures += sign * (node.phase in UNSUCCESSFUL)

    def _display_name(self, node: Node) -> str:
        boundary = self.by_id.get(node.boundary_id)
        if boundary is None:
            return node.name
        own = node.name.removeprefix(boundary.name)
        return own if node.type == NodeType.STEP_GROUP else own.partition(".")[2]

    def _drop_dangling_edges(self, node: Node) -> None:
        if node.children and not all(child in self.by_id for child in node.children):
            node.children = [child for child in node.children if child in self.by_id] or None
            self.changed.add(node.id)
