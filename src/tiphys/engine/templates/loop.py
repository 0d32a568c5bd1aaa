"""A step or task with `withItems`, `withParam` or `withSequence`."""

from __future__ import annotations

from collections.abc import Sequence

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.frames import Frame, Order
from tiphys.engine.templates import edges
from tiphys.engine.templates.boundary import Boundary
from tiphys.engine.templates.hooks import Hooks
from tiphys.engine.templates.invocation import Invocation, member_hooks
from tiphys.engine.templates.plan import Plan
from tiphys.engine.values.items import describe
from tiphys.engine.values.results import Result
from tiphys.expressions.tag_scope import Scope
from tiphys.spec.causes import other_cause
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import FINISHED, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import WorkflowStep


class Loop(Frame):
    """It keeps a cursor: an item gets a frame only once the one before it has begun."""

    def __init__(self, plan: Plan, order: Order, name: str, parents: Sequence[Node]) -> None:
        super().__init__(plan.boundary.context.queue, order)
        self.context = plan.boundary.context
        self.name = name
        # In a DAG the items hang from a TaskGroup, and in steps from the StepGroup.
        self.has_own_node = plan.boundary.root == "tasks"
        self._plan = plan
        self._parents = parents
        self._node = self.context.nodes.named(name)
        self._items: Sequence[str] | None = None
        self._stored: dict[int, Node] = {}  # The items that had nodes when the run was loaded.
        self._ended: dict[int, Node] = {}
        self._opened = self._told = self._cut_short = False
        self._cursor = self._running = 0
        self._newest: Invocation | None = None
        self._hooks: Hooks | None = None

    def check(self) -> None:
        """Raise now what would keep it from starting."""
        if self._items is None:
            items = self._plan.items()
            self._plan.check_items(items)
            self._items = items

    def advance(self) -> None:
        if self._told:
            return
        if not self._opened:
            self._open()
            self._opened = True
        node = self._node
        is_over = not self._running
        if is_over and node is not None and node.phase not in FINISHED:
            self._close_group(node)
        if self._hooks_are_done() and is_over:
            self._told = True
            self._plan.boundary.member_ended(self._result())

    def item_began(self, invocation: Frame) -> None:
        if invocation is self._newest:
            self._newest = None
            self._start_next()

    def item_ended(self, index: int, node: Node | None) -> None:
        self._running -= 1
        if node is None:
            self._cut_short = True
        else:
            self._ended[index] = node
        if not self._running:
            self.wake()

    def _open(self) -> None:
        nodes = self.context.nodes
        if self._node is not None and nodes.is_unlinked(self._node):
            nodes.relink(self._node, self._parents)
        if self._node is not None and self._node.type == NodeType.SKIPPED:
            return
        group = self._node if self.has_own_node else self._parents[0]
        self._stored = _items_below(edges.children(nodes.by_id, group), self.name) if group else {}
        is_closed = group is not None and group.phase in FINISHED
        if is_closed and all(item.phase in FINISHED for item in self._stored.values()):
            self._ended = self._stored
            return
        if group is None and self._plan.boundary.is_failing_fast:
            return
        try:
            if self._stored:
                self._items = self._plan.items()
            self.check()
        except AUTHOR_ERRORS as error:
            self._end_unrun(Phase.ERROR, other_cause(str(error)))
            return
        if not self._items and not self._stored:
            self._end_unrun(Phase.SKIPPED, Cause(Reason.NO_ITEMS, "Skipped, empty params"))
            return
        if self.has_own_node:
            self._node = self._node or self._add_node(NodeType.TASK_GROUP)
            if self._node.phase == Phase.PENDING:
                nodes.update(self._node, phase=Phase.RUNNING, started_at=self.context.timestamp)
            self._parents = (self._node,)
        for index, node in self._stored.items():
            self._resume(index, node)
        self._start_next()

    def _resume(self, index: int, node: Node) -> None:
        step, items = self._plan.step, self._items or ()
        if node.phase in FINISHED and not step.hooks and not step.on_exit:
            self._ended[index] = node
        elif index < len(items):
            self._running += 1
            self._invocation(index, items[index], self._parents, node.name).wake()

    def _start_next(self) -> None:
        items = self._items or ()
        while self._cursor in self._stored:
            self._cursor += 1
        if self._cursor >= len(items):
            return
        boundary = self._plan.boundary
        # The first item still gets its node, which then says why nothing ran.
        if boundary.is_failing_fast or (self._cursor and boundary.call.halt_reason()):
            self._cut_short = True
            return
        self._newest = self._invocation(self._cursor, items[self._cursor], self._parents)
        self._cursor += 1
        self._running += 1
        self._newest.wake()

    def _invocation(
        self, index: int, item: str, parents: Sequence[Node], name: str = ""
    ) -> Invocation:
        label, variables = describe(item)
        name = name or f"{self.name}({index}:{label})"
        scope = Scope(variables, self._plan.boundary.scope)
        return Invocation(self._plan, (*self.order, index), name, parents, self, index, scope)

    def _close_group(self, node: Node) -> None:
        failures = [item.phase for item in self._in_order() if item.phase in UNSUCCESSFUL]
        phase = failures[-1] if failures else Phase.FAILED if self._cut_short else Phase.SUCCEEDED
        self.context.close_group(node, phase, NO_CAUSE, self._ended.values())

    def _hooks_are_done(self) -> bool:
        if self._node is None or not self.has_own_node or not self._plan.step.hooks:
            return True
        if self._hooks is None:
            self._hooks = member_hooks(self, self._plan, self._node, None)
            self._hooks.drop_exit()  # Each item has its own.
        return self._hooks.advance()

    def _result(self) -> Result | None:
        step, node = self._plan.step, self._node
        if node is not None and node.type == NodeType.SKIPPED:
            return Result(step, node)
        if self.has_own_node:
            return Result(step, node, self._in_order()) if node else None
        if self._cut_short:
            self._plan.boundary.cut_short = True
        return Result(step, self._parents[0], self._in_order())

    def _in_order(self) -> list[Node]:
        return [self._ended[index] for index in sorted(self._ended)]

    def _end_unrun(self, phase: str, cause: Cause) -> None:
        self._node = self._node or self._add_node(NodeType.SKIPPED)
        if self._node.phase not in FINISHED:
            now = self.context.timestamp
            self.context.nodes.update(self._node, phase=phase, cause=cause, finished_at=now)

    def _add_node(self, kind: str) -> Node:
        return self._plan.boundary.add_node(self.name, kind, self._plan.step, self._parents)


def member_for(
    boundary: Boundary, step: WorkflowStep, order: Order, prefix: str, parents: Sequence[Node]
) -> Invocation | Loop:
    kind = Loop if step.has_loop else Invocation
    return kind(Plan(boundary, step), order, f"{prefix}.{step.name}", parents)


def _items_below(children: list[Node], loop_name: str) -> dict[int, Node]:
    prefix = f"{loop_name}("
    found = {}
    for node in children:
        if node.name.startswith(prefix):
            index = node.name[len(prefix) :].partition(":")[0]
            if index.isascii() and index.isdigit():
                found[int(index)] = node
    return found
