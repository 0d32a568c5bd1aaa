"""The steps template: groups that run one after another."""

from __future__ import annotations

from tiphys.engine.calls.call import Call
from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.forgiveness import is_unforgiven
from tiphys.engine.outcome import Outcome
from tiphys.engine.templates import edges
from tiphys.engine.templates.boundary import FAILED_FAST, Boundary
from tiphys.engine.templates.loop import member_for
from tiphys.engine.values.results import Result
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import other_cause
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import FINISHED, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import WorkflowStep

_TYPES_THAT_ERR_BY_THEMSELVES = (NodeType.SKIPPED, NodeType.STEPS, NodeType.DAG, NodeType.SUSPEND)


class Steps(Boundary):
    root = "steps"

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        self._groups = self.definition.template.steps or []
        self._next = 0
        self._group: Node | None = None
        self._is_open = False
        self._arrived: dict[str, Result] = {}
        self._failure: Cause | None = None

    def record(self, result: Result) -> None:
        self._arrived[result.step.name] = result

    def advance(self) -> Outcome | None:
        while not self.running:
            if self._is_open:
                self._close_group()
            if not self._goes_on():
                return self._outcome()
            self._open_group()
        return None

    def _goes_on(self) -> bool:
        if self._next >= len(self._groups):
            return False
        # A daemon can fail its group after later ones have begun. Those are seen through.
        begun = self.context.nodes.named(f"{self.node.name}[{self._next}]")
        if begun is not None and begun.started_at is not None:
            return True
        return self._failure is None and not self.is_failing_fast

    def _outcome(self) -> Outcome:
        if self.is_failing_fast:
            return Outcome(Phase.FAILED, FAILED_FAST)
        if self.enclosing.hook_error and self.call.site.boundary is None:
            return Outcome(Phase.ERROR, other_cause(self.enclosing.hook_error))
        last = edges.children(self.context.nodes.by_id, self._group) if self._group else []
        if self._failure is not None:
            return self.conclude(Outcome(Phase.FAILED, self._failure), last)
        return self.conclude(Outcome(Phase.SUCCEEDED), last)

    def _open_group(self) -> None:
        nodes = self.context.nodes
        name = f"{self.node.name}[{self._next}]"
        group = nodes.named(name)
        if group is None:
            group = self.add_node(name, NodeType.STEP_GROUP, WorkflowStep(), self._parents())
        elif nodes.is_unlinked(group):
            nodes.relink(group, self._parents())
        members = [
            member_for(self, step, (*self.call.order, self._next, position), name, (group,))
            for position, step in enumerate(self._groups[self._next])
        ]
        if group.phase not in FINISHED:
            started_at = group.started_at or self.context.timestamp
            nodes.update(group, phase=Phase.RUNNING, started_at=started_at)
            try:
                # As in Argo, no step of a group starts if one of them cannot be resolved.
                for member in members if not group.children else ():
                    member.check()
            except AUTHOR_ERRORS as error:
                self.context.close_group(group, Phase.ERROR, other_cause(str(error)), ())
        if group.phase in UNSUCCESSFUL and not group.children:
            members = []
        self._group, self._is_open = group, True
        self._next += 1
        for member in members:
            self.start(member)

    def _parents(self) -> list[Node]:
        if self._group is None:
            return [self.node]
        by_id = self.context.nodes.by_id
        return edges.outbound(by_id, edges.children(by_id, self._group)) or [self._group]

    def _close_group(self) -> None:
        group = self._group
        assert group is not None
        steps = self._groups[self._next - 1]
        results = [self._arrived[step.name] for step in steps if step.name in self._arrived]
        members = [
            (r, node) for r in results for node in ([r.node] if r.items is None else r.items)
        ]
        phase, cause = self._judge(group, members)
        if group.phase not in FINISHED:
            self.context.close_group(group, phase, cause, (node for _, node in members))
        if group.phase in UNSUCCESSFUL:
            self._failure = self._failure or cause_of(group)
        elif phase in UNSUCCESSFUL:
            self._failure = self._failure or cause
        self._note_failed_daemons()
        for result in self._arrived.values():
            self.scope.add(result)
        self._arrived = {}
        self._is_open = False
        if self._failure is None:
            for result in results:
                if result.items is not None:
                    self.scope.values_of(result.step.name)

    def _judge(self, group: Node, members: list[tuple[Result, Node]]) -> tuple[str, Cause]:
        if self.is_failing_fast:
            return Phase.FAILED, FAILED_FAST
        if self.enclosing.hook_error:
            return Phase.ERROR, other_cause(self.enclosing.hook_error)
        is_open = group.phase not in FINISHED
        failed = [
            n for r, n in members if is_unforgiven(r.step, n) or (is_open and self.was_halted(n))
        ]
        for node in failed:
            could_not_run = node.phase == Phase.ERROR and node.type in _TYPES_THAT_ERR_BY_THEMSELVES
            if could_not_run and (cause := cause_of(node)) and cause.reason != Reason.TOO_DEEP:
                message = f"step group deemed errored due to child {node.name} error"
                return Phase.ERROR, Cause(Reason.CHILD_ERRORED, f"{message}: {cause.message}")
        if failed:
            return Phase.FAILED, _child_failed(failed[0])
        if self.cut_short:
            return Phase.FAILED, self.call.halt_reason() or NO_CAUSE
        return Phase.SUCCEEDED, NO_CAUSE

    def _note_failed_daemons(self) -> None:
        for step, daemon in self.daemons:
            node = daemon.node
            assert node is not None
            if is_unforgiven(step, node):
                self._failure = self._failure or _child_failed(node)


def _child_failed(child: Node) -> Cause:
    return Cause(Reason.CHILD_FAILED, f"child '{child.id}' failed")
