"""The spans of a pod and of its containers, and the trace context that those are given.

The pod's annotations hold its span's ID, from which those of its containers follow. So their spans
are sent from the pod's status, by whichever leader lets it go, and a step needs no exporter.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cachetools import FIFOCache

from tiphys.base.span_ids import SpanId, parse_traceparent
from tiphys.kube.runner.cache import CachedPod
from tiphys.pods.build import INIT, WAIT, main_names
from tiphys.pods.files import add_variables
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import KubeObject

if TYPE_CHECKING:
    from tiphys.base.tracer import Tracer

_OWN_SPANS = {INIT: "runInitContainer", WAIT: "runWaitContainer"}
_LONGEST_STATE = 256  # Of a value in W3C's `tracestate`.


class PodTraces:
    def __init__(
        self,
        tracer: "Tracer",
        span_of_node: Callable[[str, str], SpanId | None],
        clock: Callable[[], float],
    ) -> None:
        self._tracer, self._span_of_node, self._clock = tracer, span_of_node, clock
        # The pod of a deleted workflow may be let go twice at once.
        self._released = FIFOCache[str, None](1000)

    @contextmanager
    def creating(self, step: Step, pod: KubeObject) -> Iterator[None]:
        """Put the trace context into the manifest, and time the call that creates it."""
        node = self._span_of_node(step.workflow.uid, step.node_id)
        if node is None:
            yield
            return
        own, start = node.another(), self._clock()
        _add_context(pod, own, step)
        error = ""
        try:
            yield
        except Exception as fault:
            error = str(fault)
            raise
        finally:
            about = {"node_id": step.node_id}
            self._tracer.record("createWorkflowPod", own, node, start, self._clock(), about, error)

    def context_of(self, step: Step) -> dict[str, str]:
        """The variables of a step that runs in a worker, and so has no pod's span."""
        node = self._span_of_node(step.workflow.uid, step.node_id)
        return {} if node is None else _variables(node, step)

    def released(self, cached: CachedPod) -> None:
        notes, status = cached.metadata.annotations, cached.pod.status
        pod = parse_traceparent(f"00-{notes.get(keys.TRACE_ID)}-{notes.get(keys.SPAN_ID)}-01")
        if pod is None or cached.metadata.uid in self._released:
            return
        self._released[cached.metadata.uid] = None
        pod, now = self._tracer.sample(pod), self._clock()
        about = {"name": cached.owner[0], "namespace": cached.metadata.namespace}
        names = _OWN_SPANS | dict.fromkeys(cached.record.mains, "runMainContainer")
        for container in (*status.init_container_statuses, *status.container_statuses):
            ended = container.state.terminated
            ran = ended if ended and ended.did_start else container.state.running
            if container.name not in names or ran is None or not ran.started_at:
                continue
            end, error = now, None
            if ended and ended.finished_at:
                # Kubernetes rounds down to the second, and the span must hold the step's own.
                end = min(to_seconds(ended.finished_at) + 1, now)
                error = f"exit code {ended.exit_code}" if ended.exit_code else ""
            self._tracer.record(
                names[container.name],
                pod.derive(container.name),
                pod,
                to_seconds(ran.started_at),
                end,
                about | {"container_name": container.name},
                error,
            )


def _add_context(pod: KubeObject, own: SpanId, step: Step) -> None:
    pod["metadata"]["annotations"] |= {keys.TRACE_ID: own.trace, keys.SPAN_ID: own.span}
    with_spans = {*_OWN_SPANS, *main_names(step.template)}
    for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
        name = container.get("name", "")
        parent = own.derive(name) if name in with_spans else own
        context = _variables(parent, step)
        add_variables(container, [{"name": key, "value": text} for key, text in context.items()])


def _variables(parent: SpanId, step: Step) -> dict[str, str]:
    state = f"{step.workflow.namespace}/{step.workflow.name}"[:_LONGEST_STATE]
    return {"TRACEPARENT": parent.traceparent, "TRACESTATE": f"workflow={state}"}
