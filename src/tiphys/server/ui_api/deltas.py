"""A workflow for a browser: a compact snapshot, and after that only what differs.

ui/src/workflow/feed.ts reads these messages.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct, structs

from tiphys.explain.outlook import decisive_failures
from tiphys.explain.suspensions import duration_of, resume_time
from tiphys.operations.graph import holders_of
from tiphys.operations.written import Written, path_of, spec_in_force
from tiphys.server.index.summaries import without_bulk
from tiphys.spec.cause_reader import cause_of, origin_of
from tiphys.spec.causes import as_stored
from tiphys.spec.names import template_of
from tiphys.spec.reuse import read_placements
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node, NodeType, Usage

_LONGEST_MESSAGE = 500  # The node's own route has all of it.


class Extra(Struct, frozen=True, omit_defaults=True, gc=False):
    """What most nodes lack."""

    mark: str = ""  # Reused, Cached, Stubbed or Worker.
    cpu: float = 0  # In seconds.
    memory: int = 0  # Its peak, in bytes.
    until: int = 0  # When a suspend step goes on by itself, or -1 if only that it will is known.


_NO_EXTRA = Extra()


class Failure(Struct, rename="camel"):
    """The step that `why` names first, or will once the workflow has failed."""

    node_id: str
    name: str
    others: int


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
    extra: Extra


class Deltas:
    """What one client has been told."""

    def __init__(self) -> None:
        self._head: Workflow | None = None
        self._numbers: dict[str, int] = {}
        self._rows: dict[str, Row] = {}
        self._failure: Failure | None = None

    def message_for(self, workflow: Workflow) -> dict[str, Any]:
        """Empty if the client would see no change."""
        message: dict[str, Any] = {}
        if self._head is None or self._head.metadata.uid != workflow.metadata.uid:
            message["snapshot"] = True
            self._numbers, self._rows, self._failure = {}, {}, None
        if (head := head_of(workflow)) != self._head:
            message["head"] = self._head = head
        told, self._rows = self._rows, self._rows_of(workflow)
        if changed := [row for key, row in self._rows.items() if told.get(key) != row]:
            message["nodes"] = changed
        if removed := [row.number for key, row in told.items() if key not in self._rows]:
            message["removed"] = removed
        if message and (failure := _failure_of(workflow)) != self._failure:
            message["failure"] = self._failure = failure
        return message

    def _rows_of(self, workflow: Workflow) -> dict[str, Row]:
        nodes, written, given = workflow.status.nodes, Written(workflow), _in_workers(workflow)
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
                _shortened(node.message),
                _loop_of(node, nodes[holder]) if holder else "",
                [numbers[c] for c in node.children or () if c in nodes and holders.get(c) != key],
                _extra_of(node, written, is_in_worker=key in given),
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


def _failure_of(workflow: Workflow) -> Failure | None:
    if not (failures := decisive_failures(workflow)):
        return None
    return Failure(failures[0].id, path_of(workflow, failures[0]), len(failures) - 1)


def _in_workers(workflow: Workflow) -> set[str]:
    """The steps that have been given to a worker. A node names its own only once it has begun."""
    placements = read_placements(workflow.metadata.annotations)
    lists = placements.workers.values() if placements else ()
    return {workflow.metadata.name + suffix for suffixes in lists for suffix in suffixes}


def _extra_of(node: Node, written: Written, *, is_in_worker: bool) -> Extra:
    mark, until = "Worker" if node.worker or is_in_worker else "", 0
    mark = origin_of(node) or mark
    if node.type == NodeType.SUSPEND and node.phase not in FINISHED and duration_of(written, node):
        until = int(resume_time(written, node) or -1)
    if not (mark or until or node.usage):
        return _NO_EXTRA
    usage = node.usage or Usage()
    return Extra(mark, round(usage.cpu_seconds, 3), usage.peak_memory_bytes, until)


def _shortened(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"


@lru_cache(maxsize=4096)
def _seconds(timestamp: str | None) -> int:
    return int(to_seconds(timestamp)) if timestamp else 0


def _loop_of(node: Node, holder: Node) -> str:
    if holder.type != NodeType.STEP_GROUP:
        return ""
    name, bracket, _ = node.name[len(holder.name) + 1 :].partition("(")
    return name if bracket and "." not in name else ""
