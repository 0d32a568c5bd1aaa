"""A trace for each run of a workflow, with Argo's spans.

A span is sent only when it ends. Its ID follows from the workflow's UID, the run's number and the
node's ID, and its start is in the status, so any leader can end what another began.
"""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from tiphys.base.span_ids import SpanId, derive_root
from tiphys.engine.state import run_number
from tiphys.ports.listener import Listener
from tiphys.spec import keys
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED, UNSUCCESSFUL, Node, Phase

if TYPE_CHECKING:
    from tiphys.base.tracer import Tracer


class _Open(Struct, gc=False):
    """A workflow or a node whose span has not ended."""

    start: float
    phase: str
    phase_start: float
    node_type: str = ""
    reason: str = ""  # Why a node is Pending.


class _Trace(Struct):
    root: SpanId
    attributes: dict[str, str]
    whole: _Open | None = None
    nodes: dict[str, _Open | None] = {}  # None for one that has ended.
    locks: set[tuple[str, str]] = set()
    turn_began: float = 0


class Traces(Listener):
    def __init__(self, tracer: "Tracer", clock: Callable[[], float]) -> None:
        self._tracer, self._clock = tracer, clock
        self._traces: dict[str, _Trace] = {}

    def span_of_node(self, uid: str, node_id: str) -> SpanId | None:
        trace = self._traces.get(uid)
        return trace.root.derive(node_id) if trace else None

    def loaded(self, workflow: Workflow) -> None:
        metadata, status = workflow.metadata, workflow.status
        root = self._tracer.sample(derive_root(f"{metadata.uid}/{run_number(metadata)}"))
        metadata.annotations[keys.TRACE_ID] = root.trace
        if (known := self._traces.get(metadata.uid)) is not None and known.root == root:
            return
        trace = _Trace(root, {"name": metadata.name, "namespace": metadata.namespace})
        self._traces[metadata.uid] = trace
        if not root.is_sampled:
            return
        start = to_seconds(status.started_at) if status.started_at else self._clock()
        if status.phase:
            trace.whole, trace.locks = _Open(start, status.phase, start), set(_locks(workflow))
        for node in status.nodes.values():
            if node.phase in FINISHED:  # Under an earlier leader, or in an earlier run.
                trace.nodes[node.id] = None
            elif status.phase and node.started_at:
                trace.nodes[node.id] = _opened(node, max(to_seconds(node.started_at), start))

    def operated(self, workflow: ObjectMeta, seconds: float, saving_seconds: float) -> None:
        if (trace := self._traces.get(workflow.uid)) is None:
            return
        root, now = trace.root, self._clock()
        trace.turn_began = now - seconds
        self._tracer.record("reconcileWorkflow", root.another(), root, now - seconds, now)
        self._tracer.record("persistUpdates", root.another(), root, now - saving_seconds, now)

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        trace, status = self._traces.get(workflow.metadata.uid), workflow.status
        if trace is None or not trace.root.is_sampled or not status.phase:
            return
        now = self._clock()
        began, trace.turn_began = trace.turn_began or now, 0
        if trace.whole is None:
            start = _within(status.started_at, began)
            trace.whole = _Open(start, status.phase, start)
        for node_id in changed_nodes:
            if (node := status.nodes.get(node_id)) is not None:
                self._see_node(trace, node, trace.whole.start, began)
        self._see_locks(trace, workflow, began, now)
        if status.phase in COMPLETED:
            self._end(workflow.metadata.uid, _error(status.phase), now)
        elif status.phase != trace.whole.phase:
            self._end_workflow_phase(trace.root, trace.whole, began)
            trace.whole.phase, trace.whole.phase_start = status.phase, began

    def deleted(self, workflow: ObjectMeta) -> None:
        self._end(workflow.uid, "Deleted", self._clock())

    def left(self, workflow: ObjectMeta) -> None:
        self._traces.pop(workflow.uid, None)

    def _see_node(self, trace: _Trace, node: Node, earliest: float, now: float) -> None:
        if node.id not in trace.nodes:
            trace.nodes[node.id] = _opened(node, max(_within(node.started_at, now), earliest))
        if (span := trace.nodes[node.id]) is None:
            return
        if node.phase in FINISHED:
            self._end_node(trace, node.id, span, _error(node.phase), _within(node.finished_at, now))
        elif (node.phase, _reason(node)) != (span.phase, span.reason):
            self._end_node_phase(trace.root.derive(node.id), node.id, span, now)
            span.phase, span.reason, span.phase_start = node.phase, _reason(node), now

    def _see_locks(self, trace: _Trace, workflow: Workflow, start: float, end: float) -> None:
        before, trace.locks = trace.locks, set(_locks(workflow))
        for lock, holder in sorted(trace.locks - before):
            attributes: dict[str, str | bool] = {"lock_name": lock, "acquired": bool(holder)}
            root = trace.root
            self._tracer.record("tryAcquireLock", root.another(), root, start, end, attributes)

    def _end(self, uid: str, error: str, end: float) -> None:
        if (trace := self._traces.pop(uid, None)) is None or (whole := trace.whole) is None:
            return
        for node_id, span in trace.nodes.items():
            if span is not None:
                self._end_node(trace, node_id, span, error, end)
        self._end_workflow_phase(trace.root, whole, end)
        self._tracer.record("workflow", trace.root, None, whole.start, end, trace.attributes, error)

    def _end_workflow_phase(self, root: SpanId, span: _Open, end: float) -> None:
        attributes = {"phase": span.phase}
        self._tracer.record(
            "workflowPhase", root.another(), root, span.phase_start, end, attributes
        )

    def _end_node(self, trace: _Trace, node_id: str, span: _Open, error: str, end: float) -> None:
        ids, trace.nodes[node_id] = trace.root.derive(node_id), None
        if span.phase not in FINISHED:
            self._end_node_phase(ids, node_id, span, end)
        attributes = trace.attributes | {"node_id": node_id, "node_type": span.node_type}
        self._tracer.record("node", ids, trace.root, span.start, end, attributes, error)

    def _end_node_phase(self, node: SpanId, node_id: str, span: _Open, end: float) -> None:
        attributes = {"node_id": node_id, "node_phase": span.phase}
        if span.reason:
            attributes["message"] = span.reason
        self._tracer.record("nodePhase", node.another(), node, span.phase_start, end, attributes)


def _opened(node: Node, start: float) -> _Open:
    return _Open(start, node.phase, start, node.type, _reason(node))


def _reason(node: Node) -> str:
    return cause_of(node).kube_reason if node.phase == Phase.PENDING else ""


def _error(phase: str) -> str:
    return phase if phase in UNSUCCESSFUL else ""


def _within(stored: Timestamp | None, now: float) -> float:
    """The status has only whole seconds. This is the moment of that second that is nearest now."""
    if stored is None:
        return now
    second = to_seconds(stored)
    return min(max(now, second), second + 1)


def _locks(workflow: Workflow) -> Iterator[tuple[str, str]]:
    """Each lock with a holder of the workflow's, or with none if the workflow waits for it."""
    if (status := workflow.status.synchronization) is None:
        return
    if mutexes := status.mutex:
        yield from ((each.mutex, each.holder) for each in mutexes.holding)
        yield from ((each.mutex, "") for each in mutexes.waiting)
    if semaphores := status.semaphore:
        yield from ((each.semaphore, one) for each in semaphores.holding for one in each.holders)
        yield from ((each.semaphore, "") for each in semaphores.waiting)
