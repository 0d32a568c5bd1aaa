"""A step or task as it is written, and the passes that put values into it."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from msgspec import structs

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.templates.boundary import Boundary
from tiphys.engine.values.items import describe, list_items
from tiphys.engine.values.references import with_artifacts, without_absent
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.spec.types.template import LifecycleHook, WorkflowStep


class Plan:
    """The passes are Argo's: the template's own two, then earlier steps, then the loop's item."""

    __slots__ = ("_call", "boundary", "step")

    def __init__(self, boundary: Boundary, step: WorkflowStep) -> None:
        self.boundary = boundary
        self.step = step
        self._call: Slots[WorkflowStep] | None = None

    def condition(self, item: Scope | None) -> str:
        self.boundary.scope.check_results(self.step.when)
        return self._rewrite(self.step.when, item)

    def target(self, item: Scope | None) -> WorkflowStep:
        step, scope = self.step, self.boundary.scope
        if self._call is None:
            scope.check_results((step.template, step.template_ref, step.inline, step.arguments))
            arguments = without_absent(step.arguments, scope)
            self._call = Slots(WorkflowStep("", step.template, step.template_ref, None, arguments))
        call = self._call.fill(lambda text: self._rewrite(text, item))
        if step.inline is not None:
            # It may have steps and loops of its own, so what is unknown here is no error.
            inline = Slots(step.inline).fill(lambda text: self._rewrite_leniently(text, item))
            call = structs.replace(call, inline=inline)
        if call.arguments.artifacts:
            call = structs.replace(call, arguments=with_artifacts(call.arguments, item or scope))
        return call

    def hooks(self, item: Scope | None) -> dict[str, LifecycleHook]:
        """Tags that name steps are left, since a hook may name its own."""
        hooks = self.step.hooks
        if self.step.on_exit:
            hooks = hooks | {"exit": LifecycleHook(template=self.step.on_exit)}
        item_alone = None if item is None else Scope(item.variables)

        def rewrite(text: str) -> str:
            text = self.boundary.binding.rewrite(text)
            return expand(text, item_alone) if item_alone else text

        return Slots(hooks).fill(rewrite)

    def items(self) -> Sequence[str]:
        step = self.step
        source = WorkflowStep(
            with_items=step.with_items, with_param=step.with_param, with_sequence=step.with_sequence
        )
        if not self._is_ruled_out():
            self.boundary.scope.check_results(source)
            return list_items(Slots(source).fill(lambda text: self._rewrite(text, None)))
        # A step that will not run may well name outputs that were never made.
        try:
            return list_items(Slots(source).fill(self.boundary.binding.rewrite))
        except AUTHOR_ERRORS:
            return ()

    def check_items(self, items: Sequence[str]) -> None:
        """As in Argo, no item runs if the tags of one cannot be resolved."""
        written = msgspec.json.encode([self.step.when, self.step.template_ref, self.step.arguments])
        items_can_differ = b"{{=" in written or b"item." in written
        for index in range(len(items) if items_can_differ else min(len(items), 1)):
            scope = Scope(describe(items[index])[1], self.boundary.scope)
            condition = self.condition(scope)
            try:
                will_run = holds(condition)
            except AUTHOR_ERRORS:
                continue  # That is the item's own error.
            if will_run:
                self.target(scope)

    def _is_ruled_out(self) -> bool:
        condition = self.condition(None)
        try:
            return "{{" not in condition and not holds(condition)
        except AUTHOR_ERRORS:
            return False

    def _rewrite(self, text: str, item: Scope | None) -> str:
        if "{{" in text:
            text = self.boundary.binding.rewrite(text)
        if "{{" in text:
            text = expand(text, self.boundary.scope, self.boundary.scope.is_owed)
        if item is not None and "{{" in text:
            text = expand(text, item, _is_item)
        return text

    def _rewrite_leniently(self, text: str, item: Scope | None) -> str:
        return expand(self.boundary.binding.rewrite(text), item or self.boundary.scope)


def holds(condition: str) -> bool:
    if not condition:
        return True
    from tiphys.expressions.when import should_execute

    return should_execute(condition)


def _is_item(name: str) -> bool:
    return name == "item" or name.startswith("item.")
