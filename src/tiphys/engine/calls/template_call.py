"""Takes a call of a template through its slot, its locks and its cache entry, to its outcome."""

import re
from collections.abc import Sequence
from typing import Any

from tiphys.engine import metrics
from tiphys.engine.calls import admission, memo
from tiphys.engine.calls.call import Body, Call, Site
from tiphys.engine.catalog import Definition
from tiphys.engine.context import Context
from tiphys.engine.errors import AUTHOR_ERRORS, LookupPending, SpecError
from tiphys.engine.frames import Order
from tiphys.engine.nodes import Load
from tiphys.engine.outcome import Outcome
from tiphys.engine.recursion import MAX_DEPTH, TOO_DEEP
from tiphys.engine.values import unresolved
from tiphys.engine.values.binding import Binding, take_arguments
from tiphys.expressions.tag_scope import Scope
from tiphys.spec import keys, names
from tiphys.spec.causes import other_cause
from tiphys.spec.types.cause import NO_CAUSE, Cause
from tiphys.spec.types.status import (
    Node,
    NodeFlag,
    NodeSynchronizationStatus,
    NodeType,
    Phase,
)
from tiphys.spec.types.template import Template, WorkflowStep
from tiphys.spec.types.values import Inputs

_DISPLAY_NAME = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9.-]{0,61}[a-zA-Z0-9]")
_NODE_TYPES = {
    "steps": NodeType.STEPS,
    "dag": NodeType.DAG,
    "suspend": NodeType.SUSPEND,
    "http": NodeType.HTTP,
    "plugin": NodeType.PLUGIN,
}
_HAS_MEMBERS = frozenset({NodeType.STEPS, NodeType.DAG, NodeType.RETRY})
_BEGINS_PENDING = frozenset({NodeType.POD, NodeType.HTTP, NodeType.PLUGIN})


class TemplateCall(Call):
    """Subclasses say what is called, and who is told."""

    __slots__ = ("_reserved", "body")

    def __init__(self, context: Context, order: Order, name: str, site: Site) -> None:
        super().__init__(context, order, name, site)
        self.body: Body | None = None
        self._reserved: tuple[Load, ...] = ()

    def target(self) -> WorkflowStep:
        """The template to call and the arguments, with their tags resolved."""
        raise NotImplementedError

    def parents(self) -> Sequence[Node]:
        return ()

    def is_wanted(self) -> bool:
        """Asked before the node is made. If it is not, it may make a Skipped node instead."""
        return True

    def progressed(self) -> None:
        """Called after each turn."""

    def advance(self) -> None:
        if self.node is not None and self.context.nodes.is_unlinked(self.node):
            self.context.nodes.relink(self.node, self.parents())
        if not self.is_finished:
            self.context.live[self] = None
            reserved, self._reserved = self._reserved, ()
            admission.give_up(reserved)
            try:
                if (self.body is not None or self._begin()) and self.body is not None:
                    outcome = self.body.advance()
                    if outcome is not None:
                        self._finish(outcome)
            except AUTHOR_ERRORS as error:
                self.end_unrun(Phase.ERROR, other_cause(str(error)))
            except LookupPending:
                self._reserved = admission.reserve_slot(self)
                raise
            finally:
                for load in reserved:
                    load.notify()
        self.progressed()

    def end_unrun(self, phase: str, cause: Cause) -> None:
        if self.node is None:
            self._make_node(self.written(), NodeType.SKIPPED, phase=Phase.PENDING)
        self._finish(Outcome(phase, cause))

    def bind(self, definition: Definition, step: WorkflowStep) -> Binding:
        variables = self.own_variables()
        variables["node.name"] = self.name
        if definition.kind not in _NODE_TYPES and self.retry_strategy(definition.template) is None:
            variables["pod.name"] = self._pod_name(step)
        return Binding(
            definition, self.inputs(definition, step), Scope(variables, self.context.globals)
        )

    def inputs(self, definition: Definition, step: WorkflowStep) -> Inputs:
        # Arguments may depend on the time or on chance, so those that were stored stay in force.
        if self.has_begun and self.node is not None and self.node.inputs is not None:
            return self.node.inputs
        declared = definition.template.inputs
        return take_arguments(self.context, declared, step.arguments, self.written_arguments())

    def _begin(self) -> bool:
        """Take the call as far towards having a body as it can go now."""
        if not self.has_begun and not (self.is_wanted() and admission.is_admitted(self)):
            return False
        if self.site.depth >= MAX_DEPTH and not self.context.config.disable_max_recursion:
            assert self.site.boundary is not None
            self.context.recursion.note_overflow(self.site.boundary.node.id)
            self.end_unrun(Phase.ERROR, TOO_DEEP)
            return False
        step = self.target()
        if self.binding is None or not self.has_begun:
            self.binding = self.bind(self.resolve(step), step)
            if self.binding.has_tags and self._node_type() not in _HAS_MEMBERS:
                self.binding.template = unresolved.settled(self)
        boundary, halt = self.site.boundary, self.halt_reason()
        refusal = self.context.recursion.refusal(self.binding.definition, boundary, halt)
        if refusal is not None and not self.has_begun:
            self.end_unrun(refusal.phase, refusal.cause)
            return False
        kind = self._node_type()
        if not self.is_attempt and not self._has_locks(step, kind):
            return False
        known = self.node.memoization_status if self.node and self.has_begun else None
        cached = None if known or self.is_attempt else memo.read(self)
        node = self._make_node(step, kind)
        if node.synchronization_status is not None:
            self.context.nodes.update(node, synchronization_status=None, cause=NO_CAUSE)
            self.is_new = True
        if cached is not None:
            self.context.nodes.update(node, memoization_status=cached.status)
            if cached.status.hit:
                self._finish(Outcome(Phase.SUCCEEDED, outputs=cached.outputs))
                return False
        if kind not in _BEGINS_PENDING:
            self.context.nodes.update(node, phase=Phase.RUNNING)
        if self.template.metrics is not None and not self.is_attempt:
            metrics.emit_for_node(self.context, self.template.metrics, node, self.started)
        self.body = self.site.body_for(self, node, kind)
        return True

    def resolve(self, step: WorkflowStep) -> Definition:
        return self.context.catalog.resolve(step, self.site.scope)

    def _has_locks(self, step: WorkflowStep, kind: str) -> bool:
        wanted = self.template.synchronization
        if wanted is None or not (wanted.mutexes or wanted.semaphores):
            return True
        node = self.node
        if node is None or not self.context.locks.is_held(node):
            waiting = NodeSynchronizationStatus(self.context.locks.names(wanted)[0])
            node = self._make_node(step, kind, phase=Phase.PENDING, synchronization_status=waiting)
            self.context.nodes.update(node, synchronization_status=waiting)
        if node.synchronization_status is None:
            return True
        if reason := admission.reason_to_stop_waiting(self):
            self._finish(Outcome(Phase.FAILED, reason))
            return False
        if not self.context.locks.acquire(self, node, wanted):
            return False
        return self.context.gate.admits(self)

    def _node_type(self) -> str:
        assert self.binding is not None
        if self.retry_strategy(self.template) is not None:
            return NodeType.RETRY
        return _NODE_TYPES.get(self.binding.definition.kind, NodeType.POD)

    def _make_node(self, step: WorkflowStep, kind: str, **fields: Any) -> Node:
        nodes = self.context.nodes
        template = self.binding.template if self.binding else Template()
        inputs = (
            template.inputs if template.inputs.parameters or template.inputs.artifacts else None
        )
        if self.node is not None:
            if not self.has_begun:
                self.started = self.context.now
                nodes.update(self.node, started_at=self.context.timestamp, **fields)
            if self.node.inputs is None:
                nodes.update(self.node, inputs=inputs)
            return self.node
        display_name = "" if self.is_attempt else template.annotations.get(keys.DISPLAY_NAME, "")
        if display_name and not _DISPLAY_NAME.fullmatch(display_name):
            self.binding = None
            raise SpecError(f"displayName must match the regex ^{_DISPLAY_NAME.pattern}$")
        flag = self.flag
        if flag is not None and kind == NodeType.RETRY:
            flag = NodeFlag(hooked=True, retried=True)  # As Argo marks a hook that has retries.
        self.started = self.context.now
        fields.setdefault("phase", Phase.PENDING)
        node = Node(
            name=self.name,
            display_name=display_name,
            type=kind,
            template_name=step.template,
            template_ref=step.template_ref,
            template_scope=self.site.scope,
            boundary_id=self.site.boundary.node.id if self.site.boundary else "",
            started_at=self.context.timestamp,
            node_flag=flag,
            inputs=inputs,
            **fields,
        )
        self.node = nodes.add(node, self.parents())
        return node

    def _pod_name(self, step: WorkflowStep) -> str:
        node = self.node or Node(
            id=self.context.nodes.id_for(self.name),
            template_name=step.template,
            template_ref=step.template_ref,
        )
        return names.pod_name(self.context.workflow.metadata, node)

    def _finish(self, outcome: Outcome) -> None:
        context, node = self.context, self.node
        assert node is not None
        if outcome.phase == Phase.SUCCEEDED and not self.dismissed:
            try:
                memo.write(context, node, outcome.outputs)
            except SpecError as error:
                outcome = outcome._replace(phase=Phase.ERROR, cause=other_cause(str(error)))
        if node.memoization_status is not None:
            outcome = outcome._replace(outputs=memo.as_shown(self, outcome.outputs))
        context.nodes.update(
            node,
            phase=outcome.phase,
            cause=outcome.cause,
            outputs=outcome.outputs or node.outputs,
            finished_at=outcome.finished_at or context.timestamp,
            daemoned=None,
            synchronization_status=None,
        )
        if self.body is not None:
            self.body.close()
        if node.outputs is not None:
            context.export(node.outputs)
        context.locks.release(node)
        if self.binding is not None and self.template.metrics is not None and not self.is_attempt:
            metrics.emit_for_node(context, self.template.metrics, node, self.started)
        context.live.pop(self, None)
        self.body = self.binding = self.alarm = None
