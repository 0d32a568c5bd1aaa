"""One run as a column of the history: a cell for each step, however many nodes the step had.

A step is known by its path, such as `build.compile`. The items of a loop, the attempts of a retry
and the levels of a recursion all fall into the cell of the step that was written.
"""

import re
from array import array
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from tiphys.operations.graph import attempts_of
from tiphys.operations.steering import awaits_resume
from tiphys.operations.stored_run import BOUNDARIES, GROUPS
from tiphys.server.history.loops import is_plain, merge_items
from tiphys.server.history.runs import whole_seconds
from tiphys.spec.cause_reader import origin_of
from tiphys.spec.names import template_of
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType, Phase, is_reused

SUSPENDED, REUSED = "Suspended", "Reused"
# A cell has the last of these that any of its nodes has.
STATES = (
    *(Phase.OMITTED, Phase.SKIPPED, REUSED, Phase.SUCCEEDED, Phase.FAILED, Phase.ERROR),
    *(Phase.PENDING, Phase.RUNNING, SUSPENDED),
)
_RANKS = {state: rank for rank, state in enumerate(STATES)}
_FAILURES = {_RANKS[phase] for phase in UNSUCCESSFUL}
# The number of a group, of an attempt, or of an item with its text. That text has no parentheses.
_NUMBERING = re.compile(r"^\[\d+\]|\([^()]*\)")
_NUMBERS = 5  # Of a cell, in a column.
_LARGEST = 2**31 - 1
_BYTES_OF_A_STEP = 160  # In a layout, beside its path.


class Cell(NamedTuple):
    state: str
    seconds: int  # From its first start to its last end, or -1 while there is none.
    items: int
    failed_items: int
    retries: int
    node_id: str  # The node that tells most: the first that failed, if one did.


class Layout:
    """The steps of a run in the order that they follow each other. Most runs share theirs."""

    def __init__(self, steps: tuple[str, ...]) -> None:
        self.steps = steps
        self.position = {step: number for number, step in enumerate(steps)}


_layouts = WeakValueDictionary[tuple[str, ...], Layout]()


class _Tally:
    __slots__ = (
        *("end", "failed", "is_to_blame", "items", "level"),
        *("node", "rank", "retries", "start", "weight"),
    )

    def __init__(self, node: Node, level: int) -> None:
        self.node, self.level = node, level
        self.weight: tuple[bool, int] = (False, -1)
        self.rank = self.items = self.failed = self.retries = 0
        self.start, self.end = "~", ""
        self.is_to_blame = False

    def add(self, node: Node, level: int, is_to_blame: bool, times: int) -> None:
        self.is_to_blame |= is_to_blame
        rank = _RANKS.get(_state_of(node), _RANKS[Phase.PENDING])
        is_item = node.type != NodeType.TASK_GROUP
        has_failed = is_item and rank in _FAILURES
        self.items += is_item * times
        self.failed += has_failed
        # This runs for every node of every run, and `min` and `max` would double its time.
        if rank > self.rank:
            self.rank = rank
        if level < self.level:
            self.level = level
        if node.started_at and node.started_at < self.start:
            self.start = node.started_at
        if node.finished_at and node.finished_at > self.end:
            self.end = node.finished_at
        weight = (has_failed, rank * 2 + (not is_item))
        if weight > self.weight or (weight == self.weight and _is_before(node, self.node)):
            self.node, self.weight = node, weight

    def numbers(self) -> tuple[int, ...]:
        seconds = -1
        if self.rank < _RANKS[Phase.PENDING] and self.end and self.start != "~":
            seconds = min(max(whole_seconds(self.end) - whole_seconds(self.start), 0), _LARGEST)
        return self.rank, seconds, self.items, self.failed, self.retries


class Column:
    """It takes about 35 bytes a step, and keeps nothing else of the nodes."""

    __slots__ = (
        *("_ids", "_numbers", "_prefix", "cpu_seconds", "failed"),
        *("layout", "peak_memory_bytes", "retried", "size"),
    )

    def __init__(self, name: str, nodes: Mapping[str, Node]) -> None:
        tallies = _tally(name, nodes)
        steps = tuple(sorted(tallies, key=lambda step: (tallies[step].level, step)))
        self.size = 600
        if (layout := _layouts.get(steps)) is None:
            layout = _layouts[steps] = Layout(steps)
            self.size += sum(_BYTES_OF_A_STEP + len(step) for step in steps)
        self.layout: Layout = layout
        ordered = [tallies[step] for step in steps]
        self._numbers = array("i", [number for tally in ordered for number in tally.numbers()])
        self._prefix = name if all(tally.node.id.startswith(name) for tally in ordered) else ""
        self._ids = "\0".join([tally.node.id[len(self._prefix) :] for tally in ordered])
        self.failed = tuple(step for step in layout.steps if tallies[step].is_to_blame)
        self.retried = tuple(step for step in layout.steps if tallies[step].retries)
        used = [n.usage for n in nodes.values() if n.usage and n.type == NodeType.POD]
        self.cpu_seconds = sum(usage.cpu_seconds for usage in used) if used else None
        self.peak_memory_bytes = max((usage.peak_memory_bytes for usage in used), default=0) or None
        self.size += len(self._ids) + 4 * len(self._numbers) + 8 * len(self.failed + self.retried)

    def cells(self, steps: list[str]) -> list[Cell | None]:
        ids = self._ids.split("\0")

        def cell(at: int) -> Cell:
            start = at * _NUMBERS
            rank, seconds, items, failed, retries = self._numbers[start : start + _NUMBERS]
            return Cell(STATES[rank], seconds, items, failed, retries, self._prefix + ids[at])

        return [None if at is None else cell(at) for at in map(self.layout.position.get, steps)]

    def seconds_to_succeed(self, step: str) -> int | None:
        """A step that failed, was skipped or was reused says nothing of how long it takes."""
        if (at := self.layout.position.get(step)) is None:
            return None
        rank, seconds = self._numbers[at * _NUMBERS], self._numbers[at * _NUMBERS + 1]
        return seconds if rank == _RANKS[Phase.SUCCEEDED] and seconds >= 0 else None


class _Scope(NamedTuple):
    """What a boundary passes on to its members."""

    path: str
    is_superseded: bool
    callers: dict[object, str]  # The path at which each template on the way here was first called.


def _tally(name: str, nodes: Mapping[str, Node]) -> dict[str, _Tally]:
    nodes, counts = merge_items(nodes)
    levels = _levels(name, nodes)
    tallies: dict[str, _Tally] = {}
    scopes: dict[str, _Scope] = {}
    is_last_attempt: dict[str, bool] = {}
    retries: list[str] = []
    to_blame = _failed_by_themselves(nodes)
    top = _Scope("", False, {})
    # A node's name begins with that of its boundary and of its Retry, so those come before it.
    for node in sorted(nodes.values(), key=lambda node: len(node.name)):
        if node.type == NodeType.STEP_GROUP:
            continue
        scope = scopes.get(node.boundary_id, top)
        above = name if scope is top else nodes[node.boundary_id].name
        path = (scope.path + _NUMBERING.sub("", node.name.removeprefix(above))).lstrip(".")
        is_superseded = scope.is_superseded or is_last_attempt.get(node.id) is False
        if node.type in BOUNDARIES:
            scopes[node.id] = _scope_in(node, scope, path, is_superseded)
        elif node.type == NodeType.POD and node.children:  # It may be a container set.
            scopes[node.id] = _Scope(path, is_superseded, scope.callers)
        # The entrypoint is the run itself, unless it has no steps.
        is_run = not path and node.type in BOUNDARIES
        if node.type == NodeType.RETRY and (attempts := attempts_of(nodes, node)):
            is_last_attempt |= {each.id: each is attempts[-1] for each in attempts}
            is_run = not path and attempts[0].type in BOUNDARIES
        if is_run:
            continue
        path = path or template_of(node) or "main"
        if is_superseded:
            if node.id in to_blame and node.type != NodeType.RETRY:
                retries.append(path)
        elif node.id not in is_last_attempt:
            level = levels.get(node.id, _LARGEST)
            tally = tallies.get(path) or tallies.setdefault(path, _Tally(node, level))
            tally.add(node, level, node.id in to_blame, counts.get(node.id, 1))
    for path in filter(tallies.__contains__, retries):
        tallies[path].retries += 1
    return tallies


def _failed_by_themselves(nodes: Mapping[str, Node]) -> set[str]:
    """A template that holds a failed step has no failure of its own."""
    failed = [n for n in nodes.values() if n.phase in UNSUCCESSFUL and n.type not in GROUPS]
    holding = {node.boundary_id for node in failed}

    def last_try(node: Node) -> Node:
        return [node, *attempts_of(nodes, node)][-1] if node.type == NodeType.RETRY else node

    return {node.id for node in failed if last_try(node).id not in holding}


def _scope_in(boundary: Node, outer: _Scope, path: str, is_superseded: bool) -> _Scope:
    called = boundary.template_ref or (boundary.template_scope, boundary.template_name)
    if not template_of(boundary):  # An inline template cannot call itself.
        return _Scope(path, is_superseded, outer.callers)
    if called in outer.callers:
        return _Scope(outer.callers[called], is_superseded, outer.callers)
    return _Scope(path, is_superseded, outer.callers | {called: path})


def _levels(name: str, nodes: Mapping[str, Node]) -> dict[str, int]:
    """How far each node is from the root. Times are whole seconds, so they cannot give an order.

    The exit handler follows no node, and so has none.
    """
    waits: dict[str, int] = {}
    for node in nodes.values():
        for child in node.children or ():
            waits[child] = waits.get(child, 0) + 1
    levels = {name: 0}
    work = [name]
    for key in work:
        for child in (nodes[key].children or ()) if key in nodes else ():
            waits[child] -= 1
            if not waits[child] and child not in levels:
                levels[child] = levels[key] + 1
                work.append(child)
    return levels


def _state_of(node: Node) -> str:
    if is_plain(node):
        return node.phase
    if is_reused(node) or origin_of(node):
        return node.phase if node.phase in UNSUCCESSFUL else REUSED
    return SUSPENDED if awaits_resume(node) else node.phase


def _is_before(node: Node, other: Node) -> bool:
    """A cluster keeps nodes in the order of their IDs, which must not decide where a link leads."""
    return (len(node.name), node.name) < (len(other.name), other.name)
