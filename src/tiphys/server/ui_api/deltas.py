"""A workflow for a browser: a compact snapshot, and after that only what differs.

ui/src/workflow/feed.ts reads these messages.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import structs

from tiphys.operations.graph import holders_of
from tiphys.server.index.summaries import without_bulk
from tiphys.service.templates import spec_in_force
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import as_stored
from tiphys.spec.names import template_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType

_LONGEST_MESSAGE = 500  # The node's own route has all of it.


class Row(NamedTuple):
    """A node, sent as an array. Nodes name each other by number, since IDs are long."""

    number: int
    id: str
    label: str
    type: str
    phase: str
    holder: int  # The node that contains it, or -1.
    start: int
    end: int
    template: str
    message: str
    loop: str  # In a group of steps, the loop that it is an item of.
    # What runs after it. Its own members are left out, or a growing loop would be sent many times.
    next: list[int]


class Deltas:
    """What one client has been told."""

    def __init__(self) -> None:
        self._head: Workflow | None = None
        self._numbers: dict[str, int] = {}
        self._rows: dict[str, Row] = {}

    def message_for(self, workflow: Workflow) -> dict[str, Any]:
        """Empty if the client would see no change."""
        message: dict[str, Any] = {}
        if self._head is None or self._head.metadata.uid != workflow.metadata.uid:
            message["snapshot"] = True
            self._numbers, self._rows = {}, {}
        if (head := head_of(workflow)) != self._head:
            message["head"] = self._head = head
        told, self._rows = self._rows, self._rows_of(workflow.status.nodes)
        if changed := [row for key, row in self._rows.items() if told.get(key) != row]:
            message["nodes"] = changed
        if removed := [row.number for key, row in told.items() if key not in self._rows]:
            message["removed"] = removed
        return message

    def _rows_of(self, nodes: dict[str, Node]) -> dict[str, Row]:
        numbers, holders = self._numbers, holders_of(nodes)
        for key in nodes:
            numbers.setdefault(key, len(numbers))
        rows = {}
        for key, node in nodes.items():
            holder = holders.get(key, "")
            rows[key] = Row(
                numbers[key],
                key,
                node.display_name or node.name,
                node.type,
                node.phase,
                numbers[holder] if holder else -1,
                _seconds(node.started_at),
                _seconds(node.finished_at),
                template_of(node),
                node.message[:_LONGEST_MESSAGE],
                _loop_of(node, nodes[holder]) if holder else "",
                [numbers[c] for c in node.children or () if c in nodes and holders.get(c) != key],
            )
        return rows


def head_of(workflow: Workflow) -> Workflow:
    """The workflow without all that grows with its size."""
    head, in_force = without_bulk(workflow), spec_in_force(workflow)
    head.metadata = structs.replace(head.metadata, resource_version="")
    head.spec = structs.replace(
        workflow.spec, templates=[], arguments=in_force.arguments, entrypoint=in_force.entrypoint
    )
    head.status.task_results_completion_status = {}
    head.status.synchronization = None
    head.status.cause = as_stored(cause_of(head.status))
    return head


@lru_cache(maxsize=4096)
def _seconds(timestamp: str | None) -> int:
    return int(to_seconds(timestamp)) if timestamp else 0


def _loop_of(node: Node, holder: Node) -> str:
    if holder.type != NodeType.STEP_GROUP:
        return ""
    name, bracket, _ = node.name[len(holder.name) + 1 :].partition("(")
    return name if bracket and "." not in name else ""
