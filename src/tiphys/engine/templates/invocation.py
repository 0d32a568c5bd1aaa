"""A step, a task or one item of a loop: a call with a condition and hooks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from tiphys.engine.calls.template_call import TemplateCall
from tiphys.engine.frames import Frame, Order
from tiphys.engine.templates.hooks import Hooks
from tiphys.engine.templates.plan import Plan, holds
from tiphys.engine.values.results import Result, declared_outputs, node_values
from tiphys.expressions.tag_scope import Scope
from tiphys.spec.causes import when_false
from tiphys.spec.types.status import COMPLETED, Node, Phase
from tiphys.spec.types.template import WorkflowStep


class ItemLoop(Protocol):
    """What an item needs of its loop."""

    name: str
    has_own_node: bool

    def item_began(self, invocation: Frame) -> None: ...

    def item_ended(self, index: int, node: Node | None) -> None: ...


class Invocation(TemplateCall):
    __slots__ = ("_hooks", "_parents", "_told", "abandoned", "index", "item", "loop", "plan")

    def __init__(
        self,
        plan: Plan,
        order: Order,
        name: str,
        parents: Sequence[Node],
        loop: ItemLoop | None = None,
        index: int = 0,
        item: Scope | None = None,
    ) -> None:
        super().__init__(plan.boundary.context, order, name, plan.boundary.site)
        self.plan = plan
        self.loop = loop
        self.index = index
        self.item = item
        self.abandoned = False
        self._parents = parents
        self._hooks: Hooks | None = None
        self._told = False

    def check(self) -> None:
        """Raise now what would keep it from starting."""
        if self.node is None and holds(self.plan.condition(None)):
            self.target()

    def target(self) -> WorkflowStep:
        return self.plan.target(self.item)

    def written(self) -> WorkflowStep:
        return self.plan.step

    def parents(self) -> Sequence[Node]:
        return self._parents

    def own_variables(self) -> dict[str, Any]:
        name = self.plan.step.name
        if self.loop is not None:
            name += self.name[len(self.loop.name) :]
        return {f"{self.plan.boundary.root}.name": name}

    def captures_result(self) -> bool:
        return self.plan.boundary.definition.reads_result_of(self.plan.step.name)

    def is_wanted(self) -> bool:
        if self.abandoned or not self.plan.boundary.may_begin(self):
            self.abandoned = True
            self.context.live.pop(self, None)
            return False
        condition = self.plan.condition(self.item)
        if holds(condition):
            return True
        self.end_unrun(Phase.SKIPPED, when_false(condition))
        return False

    def progressed(self) -> None:
        node = self.node
        if self.loop is not None and (self.has_begun or self.is_finished or self.abandoned):
            self.loop.item_began(self)
        if self._told:
            return
        if self.abandoned or node is None:
            if self.abandoned:
                self._tell(None)
        elif self._hooks_are_done(node) and (self.is_finished or node.daemoned):
            if not self.is_finished:
                self.plan.boundary.daemons.append((self.plan.step, self))
            self._tell(node)

    def _tell(self, node: Node | None) -> None:
        self._told = True
        if self.loop is not None:
            self.loop.item_ended(self.index, node)
        else:
            self.plan.boundary.member_ended(Result(self.plan.step, node) if node else None)

    def _hooks_are_done(self, node: Node) -> bool:
        step = self.plan.step
        if not step.hooks and not step.on_exit:
            return True
        if self.is_finished and node.phase not in COMPLETED and self.plan.boundary.root == "steps":
            return True
        if self._hooks is None:
            self._hooks = member_hooks(self, self.plan, node, self.item)
            if self.loop is not None and self.loop.has_own_node:
                self._hooks.keep_only_exit()
        return self._hooks.advance()


def member_hooks(owner: Frame, plan: Plan, node: Node, item: Scope | None) -> Hooks:
    boundary = plan.boundary
    prefix = f"{boundary.root}.{plan.step.name}."

    def scope(status: str) -> Scope:
        # A failed step may not have written its outputs, and its hooks must run all the same.
        declared = declared_outputs(
            boundary.context.catalog, plan.step, boundary.site.scope
        ).parameters
        values = {
            f"outputs.parameters.{each.name}": (each.value_from and each.value_from.default) or ""
            for each in (declared if status in COMPLETED else ())
        }
        values |= node_values(boundary.context.nodes, node) | {"status": status}
        return Scope({prefix + name: v for name, v in values.items()}, item or boundary.scope)

    return Hooks(boundary.context, owner, boundary.site, node, plan.hooks(item), scope)
