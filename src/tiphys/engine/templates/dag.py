"""The DAG template: each task starts when those that it depends on have ended."""

from __future__ import annotations

from tiphys.engine.calls.call import Call
from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.forgiveness import failures_of_dag
from tiphys.engine.outcome import Outcome
from tiphys.engine.task_results import may_start
from tiphys.engine.templates import edges
from tiphys.engine.templates.boundary import FAILED_FAST, Boundary
from tiphys.engine.templates.loop import member_for
from tiphys.engine.values.results import Result
from tiphys.spec.causes import other_cause
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import FINISHED, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import DAGTask

_NOT_MET = Cause(Reason.DEPENDS, "omitted: depends condition not met")


class DAG(Boundary):
    root = "tasks"

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        assert self.template.dag is not None
        self._graph = self.definition.graph(self.template.dag.target)
        self._reports_first_failure = self.template.dag.fail_fast is not False
        self._unmet: dict[str, int] = {}
        for name in self._graph.position:
            if not self._graph.needs[name]:
                self._start_task(name)

    def record(self, result: Result) -> None:
        self.scope.add(result)
        for name in self._graph.followers.get(result.step.name, ()):
            unmet = self._unmet.pop(name, len(self._graph.needs[name])) - 1
            if unmet:
                self._unmet[name] = unmet
            else:
                self._start_task(name)

    def advance(self) -> Outcome | None:
        if self.running:
            return None
        if self.is_failing_fast:
            return Outcome(Phase.FAILED, FAILED_FAST)
        results = self.scope.results
        last = [results[name].node for name in self._graph.targets if name in results]
        if self.enclosing.hook_error:
            return self.conclude(Outcome(Phase.ERROR, other_cause(self.enclosing.hook_error)), last)
        is_stopped = self.context.is_shutting_down(self.site.in_exit_handler)
        return self.conclude(Outcome(Phase.FAILED if is_stopped else self._phase()), last)

    def _start_task(self, name: str) -> None:
        nodes, task = self.context.nodes, self._graph.tasks[name]
        node_name = f"{self.node.name}.{name}"
        node = nodes.named(node_name)
        if node is None and self._is_cut_off(name):
            return
        parents: list[Node] = []
        if node is None or nodes.is_unlinked(node):
            earlier = (self.scope.results[need].node for need in self._graph.needs[name])
            parents = edges.outbound(nodes.by_id, earlier) or [self.node]
        if node is None or (node.started_at is None and node.phase not in FINISHED):
            if self.is_failing_fast:
                return
            if refusal := self._refusal(task):
                node = node or self.add_node(node_name, NodeType.SKIPPED, task, parents)
                nodes.update(node, phase=refusal.phase, cause=refusal.cause)
                nodes.update(node, finished_at=self.context.timestamp)
        order = (*self.call.order, self._graph.position[name])
        self.start(member_for(self, task, order, self.node.name, parents))

    def _is_cut_off(self, name: str) -> bool:
        """Argo ends a stopped DAG before its killed pods report, so their followers get no node."""
        if not self.context.is_shutting_down(self.site.in_exit_handler):
            return False
        needed = (self.scope.results[need].node for need in self._graph.needs[name])
        return any(node.phase in UNSUCCESSFUL and node.type != NodeType.SUSPEND for node in needed)

    def _refusal(self, task: DAGTask) -> Outcome | None:
        try:
            is_met = may_start(task, self.scope.results)
        except AUTHOR_ERRORS as error:
            return Outcome(
                Phase.ERROR, other_cause(f"unable to evaluate depends '{task.depends}': {error}")
            )
        return None if is_met else Outcome(Phase.OMITTED, _NOT_MET)

    def _phase(self) -> str:
        results, targets = self.scope.results, self._graph.targets
        order = targets if self._reports_first_failure else reversed(targets)
        failure = next(failures_of_dag(self._graph, results, order), None)
        if failure is None:
            is_halted = any(self.was_halted(result.node) for result in results.values())
            return Phase.FAILED if is_halted else Phase.SUCCEEDED
        is_target = any(name in results and results[name].node is failure for name in targets)
        return failure.phase if is_target else self._phase_at_end_of(failure)

    def _phase_at_end_of(self, node: Node) -> str:
        leaves = edges.outbound(self.context.nodes.by_id, [node])
        return next((leaf.phase for leaf in leaves if leaf.phase in UNSUCCESSFUL), node.phase)
