"""What Steps and DAG templates share: a scope, a limit, daemons and outputs."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from tiphys.engine.calls.call import Body, Call
from tiphys.engine.enclosing import Enclosing
from tiphys.engine.frames import Frame, Gate
from tiphys.engine.outcome import Outcome
from tiphys.engine.templates import edges
from tiphys.engine.values.references import template_outputs
from tiphys.engine.values.results import Result, Siblings
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import UNSUCCESSFUL, Node, Phase
from tiphys.spec.types.template import WorkflowStep

FAILED_FAST = Cause(
    Reason.FAIL_FAST, "template has failed or errored children and failFast enabled"
)


class Boundary(Body):
    root = ""  # What its members are called in tags: "steps" or "tasks".

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        assert call.binding is not None
        self.binding = call.binding
        self.template = call.template
        self.definition = call.binding.definition
        context, outer = self.context, call.site
        inputs = {f"inputs.artifacts.{a.name}": a for a in self.template.inputs.artifacts}
        self.scope = Siblings(
            context.nodes,
            context.catalog,
            self.root,
            self.definition.scope,
            inputs,
            self.binding.scope,
        )
        self._load = context.nodes.load_in(node.id)
        limit = self.template.parallelism
        self.enclosing = Enclosing(
            node=node,
            root=self.root,
            definition=self.definition,
            template=self.template,
            arguments=call.written_arguments(),
            scope=self.scope,
            gate=Gate(context.queue, partial(self._load.is_below, limit)) if limit else None,
            outer=outer.boundary,
        )
        self.site = outer._replace(
            boundary=self.enclosing,
            scope=self.definition.scope,
            depth=outer.depth + 1,
            deadline=None,
        )
        self.running = 0  # Members that have not yet given a result.
        self.daemons: list[tuple[WorkflowStep, Call]] = []
        self.cut_short = False  # Some items of a loop were never started.
        self._unbegun: dict[Frame, None] = {}
        self._load.on_release = self._reconsider

    @property
    def is_failing_fast(self) -> bool:
        return bool(self.template.fail_fast and self._load.failures)

    def add_node(self, name: str, kind: str, step: WorkflowStep, parents: Iterable[Node]) -> Node:
        """A node inside this template that is not itself a call."""
        node = Node(
            name=name,
            type=kind,
            phase=Phase.RUNNING,
            template_name=step.template,
            template_ref=step.template_ref,
            template_scope=self.site.scope,
            boundary_id=self.node.id,
            started_at=self.context.timestamp,
        )
        return self.context.nodes.add(node, parents)

    def start(self, member: Frame) -> None:
        self.running += 1
        member.wake()

    def member_ended(self, result: Result | None) -> None:
        """There is no result for a member that `failFast` kept from starting."""
        self.running -= 1
        if result is not None:
            self.record(result)
        if not self.running:
            self.call.wake()

    def record(self, result: Result) -> None:
        raise NotImplementedError

    def was_halted(self, node: Node) -> bool:
        """It failed because the workflow was stopped or ran out of time, which nothing forgives."""
        context = self.context
        if node.phase not in UNSUCCESSFUL or self.call.halt_reason() is None:
            return False
        is_late = context.deadline is not None and (node.finished_at or "") >= to_timestamp(
            context.deadline
        )
        return is_late or context.is_shutting_down(self.site.in_exit_handler)

    def conclude(self, outcome: Outcome, last: Iterable[Node]) -> Outcome:
        if outcome.phase == Phase.SUCCEEDED:
            for name, result in self.scope.results.items():
                if result.items is not None:
                    self.scope.values_of(name)  # Results that cannot be gathered are an error.
        leaves = [node.id for node in edges.outbound(self.context.nodes.by_id, last)]
        self.context.nodes.update(self.node, outbound_nodes=leaves or None)
        if outcome.phase != Phase.SUCCEEDED:
            return outcome
        self.scope.check_results(self.template.outputs)
        return outcome._replace(outputs=template_outputs(self.template.outputs, self.scope))

    def close(self) -> None:
        self._load.on_release = None
        for _, daemon in self.daemons:
            daemon.dismiss()
        # Without these cycles, it and its members' results are freed at once.
        self.daemons.clear()
        self._unbegun.clear()

    def may_begin(self, member: Frame) -> bool:
        if self.template.fail_fast:
            self._unbegun[member] = None
        return not self.is_failing_fast

    def _reconsider(self) -> None:
        if self.enclosing.gate is not None:
            self.enclosing.gate.reconsider()
        if self.is_failing_fast:
            for member in self._unbegun:
                member.wake()  # To give up its wait for a slot.
            self._unbegun.clear()
