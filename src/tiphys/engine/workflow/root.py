"""The workflow itself: setting up, its lock, its entrypoint, its hooks and its verdict."""

from __future__ import annotations

from tiphys.engine import metrics
from tiphys.engine.calls.call import Body, Call, Site
from tiphys.engine.calls.template_call import TemplateCall
from tiphys.engine.context import Context
from tiphys.engine.effects import CreateClaims
from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.frames import Frame
from tiphys.engine.outcome import Outcome
from tiphys.engine.templates.dag import DAG
from tiphys.engine.templates.hooks import EXIT, Hooks
from tiphys.engine.templates.pod import STOP_TIMEOUT, Pod
from tiphys.engine.templates.retry import Retry
from tiphys.engine.templates.steps import Steps
from tiphys.engine.templates.suspend import Suspend
from tiphys.engine.values.globals import failures_text
from tiphys.engine.workflow.joining import InvalidSpec
from tiphys.engine.workflow.setup import SetUp
from tiphys.expressions.tag_scope import Scope
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import other_cause, set_cause
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import NO_CAUSE, Reason
from tiphys.spec.types.status import FINISHED, STEP_TYPES, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import NO_ARGUMENTS, LifecycleHook, WorkflowStep
from tiphys.spec.types.values import Arguments

_BODIES: dict[str, type[Body]] = {
    NodeType.STEPS: Steps,
    NodeType.DAG: DAG,
    NodeType.RETRY: Retry,
    NodeType.SUSPEND: Suspend,
}
_ENTRY_ERROR = "error in entry template execution: "
_EXIT_ERROR = "error in exit template execution : "


class Entrypoint(TemplateCall):
    __slots__ = ("_root",)

    def __init__(self, context: Context, root: Frame) -> None:
        super().__init__(context, (0,), context.workflow.metadata.name, _top_site(context))
        self._root = root

    def target(self) -> WorkflowStep:
        return WorkflowStep(
            template=self.context.spec.entrypoint, arguments=self.context.spec.arguments
        )

    written = target

    def written_arguments(self) -> Arguments:
        return NO_ARGUMENTS  # The workflow's are text that a user may have given.

    def progressed(self) -> None:
        self._root.wake()


class Root(Frame):
    def __init__(self, context: Context, set_up: SetUp) -> None:
        super().__init__(context.queue, ())
        self.context = context
        self.verdict: Outcome | None = None
        context.steps.on_stopped = self.wake
        self._set_up = set_up
        self._is_set_up = self._is_past_deadline = False
        self._entry: Entrypoint | None = None
        self._hooks: Hooks | None = None
        self._outcome: Outcome | None = None

    @property
    def watches_everything(self) -> bool:
        """A hook of the workflow can come true on any change."""
        return self._hooks is not None and self._hooks.is_watching

    def advance(self) -> None:
        if self._outcome is None:
            try:
                outcome = self._proceed()
            except InvalidSpec as error:
                outcome = Outcome(Phase.FAILED, other_cause(str(error)))
            except AUTHOR_ERRORS as error:
                outcome = Outcome(Phase.ERROR, other_cause(str(error)))
            if outcome is None:
                return
            self.end(outcome)
        give_up = max(self.context.steps.stopping.values(), default=-STOP_TIMEOUT) + STOP_TIMEOUT
        if self.context.now < give_up:
            self.wake_at(give_up)
        else:
            self.verdict = self._outcome

    def end(self, outcome: Outcome) -> None:
        """Nothing more will start. Whatever is still unfinished ends with the workflow."""
        context = self.context
        self._outcome = outcome
        context.queue.clear()
        context.live.clear()
        self.queued, self.alarm = False, None
        for node in list(context.nodes.by_id.values()) if context.nodes.unfinished else ():
            if node.phase not in FINISHED:
                self._abandon(node, outcome)
        self.wake()

    def _abandon(self, node: Node, outcome: Outcome) -> None:
        context = self.context
        if node.daemoned:
            phase, cause = Phase.SUCCEEDED, NO_CAUSE
        elif node.started_at is None:
            phase, cause = Phase.OMITTED, other_cause("omitted: the workflow ended before it")
        else:
            phase, cause = Phase.ERROR, outcome.cause or other_cause("the workflow ended before it")
        if node.type in STEP_TYPES and node.started_at and node.synchronization_status is None:
            context.steps.unfollow(node.id)
            context.steps.stop_and_await(context.steps.key_of(node))
        context.nodes.update(
            node, phase=phase, cause=cause, finished_at=context.timestamp, daemoned=None
        )

    def _proceed(self) -> Outcome | None:
        context = self.context
        if not self._is_set_up:
            self._set_up.advance()
            self._is_set_up = True
        if self._entry is None:
            if not self._has_lock():
                reason = context.halt_reason(in_exit_handler=False)
                return Outcome(Phase.FAILED, reason) if reason else None
            self._start()
        assert self._entry is not None
        self._watch_deadline()
        node = self._entry.node
        if node is None:
            return None
        if node.type == NodeType.SKIPPED and node.phase == Phase.ERROR:
            return _not_begun(node, _ENTRY_ERROR)
        if node.daemoned:
            self._entry.dismiss()
        hooks = self._hooks = self._hooks or self._make_hooks(node)
        context.globals.set("workflow.status", _status_of(node.phase))
        if not hooks.advance() or node.phase not in FINISHED or context.is_suspended():
            return None
        return self._verdict(node, hooks)

    def _verdict(self, node: Node, hooks: Hooks) -> Outcome:
        exit_handler = hooks.exit_call.node if hooks.exit_call else None
        if exit_handler and _could_not_begin(exit_handler):
            return _not_begun(exit_handler, _EXIT_ERROR)
        if _could_not_begin(node):
            return _not_begun(node, _ENTRY_ERROR)
        if node.phase in UNSUCCESSFUL:
            is_stopped = self.context.is_shutting_down(in_exit_handler=False)
            reason = self.context.halt_reason(in_exit_handler=False) if is_stopped else None
            return Outcome(node.phase, reason or cause_of(node))
        if exit_handler is not None and exit_handler.phase in UNSUCCESSFUL:
            return Outcome(exit_handler.phase, cause_of(exit_handler))
        return (
            Outcome(Phase.ERROR, other_cause(hooks.error))
            if hooks.error
            else Outcome(Phase.SUCCEEDED)
        )

    def _has_lock(self) -> bool:
        context = self.context
        try:
            if context.locks.acquire(self, None, context.spec.synchronization):
                return True
        except SpecError as error:
            message = f"Failed to acquire the synchronization lock. {error}"
            raise InvalidSpec(message) from None
        # It is Pending only with a reason, so one that gets a free slot starts in one write.
        if context.workflow.status.phase != Phase.RUNNING and context.workflow.status.message:
            context.set_phase(Phase.PENDING)
        return False

    def _start(self) -> None:
        context, status = self.context, self.context.workflow.status
        if status.started_at is None:
            status.started_at, context.started = context.timestamp, context.now
        else:
            context.started = to_seconds(status.started_at)
        set_cause(status, NO_CAUSE)
        context.set_phase(Phase.RUNNING)
        context.globals.set("workflow.status", Phase.RUNNING)
        context.set_time(context.now)
        if context.spec.active_deadline_seconds is not None:
            context.deadline = context.started + context.spec.active_deadline_seconds
        if status.outputs is not None:
            context.publish_outputs(status.outputs)
        if context.claims and not context.nodes.by_id:
            context.need(CreateClaims())
        if context.spec.metrics is not None:
            metrics.emit_for_node(context, context.spec.metrics, None, context.started)
        self._entry = Entrypoint(context, self)
        self._entry.wake()

    def _watch_deadline(self) -> None:
        context = self.context
        if context.deadline is None or self._is_past_deadline:
            return
        if context.now < context.deadline:
            self.wake_at(context.deadline)
            return
        self._is_past_deadline = True
        for call in context.live:
            call.wake()

    def _make_hooks(self, node: Node) -> Hooks:
        context = self.context
        hooks = context.spec.hooks
        if context.spec.on_exit:
            hooks = hooks | {EXIT: LifecycleHook(template=context.spec.on_exit)}
        watches_failures = any("failures" in hook.expression for hook in hooks.values())

        def scope(phase: str) -> Scope:
            if watches_failures or node.phase in FINISHED:
                context.globals.set("workflow.failures", failures_text(context.workflow))
            return Scope({"workflow.status": _status_of(phase)}, context.globals)

        if hooks:
            context.globals.set("workflow.failures", '"null"')
        return Hooks(context, self, _top_site(context), node, hooks, scope)


def _could_not_begin(node: Node) -> bool:
    is_refused = node.type == NodeType.SKIPPED or cause_of(node).reason == Reason.INVALID
    return is_refused and node.phase == Phase.ERROR


def _not_begun(node: Node, words: str) -> Outcome:
    return Outcome(Phase.ERROR, other_cause(words + node.message))


def _top_site(context: Context) -> Site:
    return Site(None, context.catalog.own_scope, _body_for)


def _body_for(call: Call, node: Node, kind: str) -> Body:
    return _BODIES.get(kind, Pod)(call, node)


def _status_of(phase: str) -> str:
    return Phase.SUCCEEDED if phase in (Phase.SKIPPED, Phase.OMITTED) else phase
