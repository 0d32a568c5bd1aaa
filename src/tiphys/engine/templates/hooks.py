"""Lifecycle hooks and exit handlers, of a step or of the whole workflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import structs

from tiphys.engine.calls.call import Site
from tiphys.engine.calls.template_call import TemplateCall
from tiphys.engine.context import Context
from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.frames import Frame
from tiphys.engine.values.references import with_artifacts, without_absent
from tiphys.engine.values.slots import Slots
from tiphys.engine.values.unresolved import with_empty_outcomes
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand, is_true
from tiphys.spec.causes import other_cause
from tiphys.spec.types.status import (
    COMPLETED,
    FINISHED,
    Node,
    NodeFlag,
    NodeType,
    Phase,
    is_cache_hit,
    is_reused,
)
from tiphys.spec.types.template import LifecycleHook, WorkflowStep
from tiphys.spec.types.values import Arguments

EXIT = "exit"


class HookCall(TemplateCall):
    __slots__ = ("hook", "hooks", "parent", "scope")
    flag = NodeFlag(hooked=True)

    def __init__(self, hooks: Hooks, position: int, name: str, site: Site, hook: LifecycleHook):
        owner = hooks.owner
        super().__init__(hooks.context, (*owner.order, hooks.rank, position), name, site)
        self.hooks = hooks
        self.hook = hook
        self.scope = hooks.scope(hooks.node.phase)
        self.parent: Node | None = hooks.node

    def target(self) -> WorkflowStep:
        if self.site.boundary is not None:
            self.site.boundary.scope.check_results(self.hook, self.hooks.node)
        written = with_empty_outcomes(without_absent(self.hook.arguments, self.scope), self.scope)
        arguments = Slots(written).fill(lambda text: expand(text, self.scope))
        return structs.replace(self.written(), arguments=with_artifacts(arguments, self.scope))

    def written(self) -> WorkflowStep:
        return WorkflowStep(template=self.hook.template, template_ref=self.hook.template_ref)

    def written_arguments(self) -> Arguments:
        return self.hook.arguments

    def parents(self) -> Sequence[Node]:
        return () if self.parent is None else (self.parent,)

    def progressed(self) -> None:
        if self.is_finished:
            self.note_error()
            self.hooks.owner.wake()

    def note_error(self) -> None:
        node = self.node
        if node and node.type == NodeType.SKIPPED and node.phase == Phase.ERROR:
            self.hooks.error = f"{node.display_name} could not start: {node.message}"
            if self.site.boundary is not None:
                self.site.boundary.hook_error = self.hooks.error


class Hooks:
    """The hooks of one node. Each fires once, and the exit hook only after the others are done."""

    # Hooks take a free slot before the work that they watch goes on.
    rank = -1

    def __init__(
        self,
        context: Context,
        owner: Frame,
        site: Site,
        node: Node,
        hooks: dict[str, LifecycleHook],
        scope: Callable[[str], Scope],
    ) -> None:
        self.context = context
        self.owner = owner
        self.node = node
        self.scope = scope  # Of the node in the given phase.
        self.exit_call: HookCall | None = None
        self.error = ""  # Why one of them could not start.
        self._site = site
        self._exit = hooks.get(EXIT)
        self._unfired = {name: hook for name, hook in hooks.items() if name != EXIT}
        self._calls: list[HookCall] = []

    @property
    def is_watching(self) -> bool:
        return bool(self._unfired)

    def keep_only_exit(self) -> None:
        self._unfired = {}

    def drop_exit(self) -> None:
        self._exit = None

    def advance(self) -> bool:
        """Fire those that are due, and say whether all that have fired are done."""
        for name, hook in list(self._unfired.items()):
            if self._fire_if_due(f"{self.node.name}.hooks.{name}", self._site, hook):
                del self._unfired[name]
        if not all(call.is_finished for call in self._calls):
            return False
        if self._exit is not None and self.node.phase in COMPLETED:
            self._fire_exit(self._exit)
            self._exit = None
        return self.exit_call is None or self.exit_call.is_finished

    def _fire_exit(self, hook: LifecycleHook) -> None:
        context = self.context
        name = f"{self.node.name}.onExit"
        if context.is_shutting_down(in_exit_handler=True) and context.nodes.named(name) is None:
            return
        if not hook.arguments.parameters and not hook.arguments.artifacts:
            hook = structs.replace(hook, arguments=context.spec.arguments)
        is_of_workflow = self._site.boundary is None
        if is_of_workflow or not hook.expression:
            hook = structs.replace(hook, expression="true")
        if self._fire_if_due(name, self._site._replace(in_exit_handler=True), hook):
            self.exit_call = self._calls.pop()
            if is_of_workflow:
                self.exit_call.parent = None  # The workflow's exit handler is a second root.

    def _fire_if_due(self, name: str, site: Site, hook: LifecycleHook) -> bool:
        problem = None
        is_new = self.context.nodes.named(name) is None
        if is_new and self.node.pod_ip and self.node.phase in FINISHED and self._site.boundary:
            return False  # A daemon that was ready has long let the steps after it go on.
        try:
            if is_new and not self._is_due(name, hook):
                return False
        except AUTHOR_ERRORS as error:
            if self.node.phase not in FINISHED:
                return False  # It may name outputs, which come only at the end.
            problem = str(error)
        call = HookCall(self, len(self._calls), name, site, hook)
        self._calls.append(call)
        if problem is not None:
            call.end_unrun(Phase.ERROR, other_cause(problem))
        if call.is_finished:
            call.note_error()  # Its owner may conclude before the call gets a turn.
        call.wake()
        return True

    def _is_due(self, name: str, hook: LifecycleHook) -> bool:
        if hook.expression == "true":
            return True
        if not hook.expression:
            raise SpecError(f"Expression required for hook {name}")
        node = self.node
        if (
            node.phase == Phase.PENDING
            and self._site.boundary
            and self._site.boundary.root == "tasks"
        ):
            return False
        if is_true(hook.expression, self.scope(node.phase)):
            return True
        # A step may be so quick that it is never seen running. It has run all the same.
        is_exit = name.endswith(".onExit")
        return (
            not is_exit and _has_run(node) and is_true(hook.expression, self.scope(Phase.RUNNING))
        )


def _has_run(node: Node) -> bool:
    if node.phase not in COMPLETED or is_cache_hit(node):
        return False
    if node.type == NodeType.POD:
        return node.outputs is not None and node.outputs.exit_code is not None
    return node.type != NodeType.SKIPPED or is_reused(node)
