"""Kubernetes events about workflows and their nodes, with Argo's reasons and annotations."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from tiphys.base.errors import NotFound, PortError
from tiphys.kube.client.apis import EVENTS, PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.rate_limit import RateLimit
from tiphys.kube.client.watch import read_metadata
from tiphys.listeners.transitions import TransitionListener
from tiphys.operations.written import spec_in_force
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.names import pod_name
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.base import API_VERSION, ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, UNSUCCESSFUL, Node, NodeType, Phase

log = logging.getLogger(__name__)

# Events are a courtesy, and each is a write to etcd. Past these limits the oldest are dropped, so
# that a fan-out of thousands spends the API server's time on its pods.
EVENTS_PER_SECOND = 20
BURST = 50
BACKLOG = 2000
LONGEST_MESSAGE = 1024
# While a backlog of nodes' events is still growing, steps need the API server more than they do.
_PAUSE_IN_A_RUSH_SECONDS = 0.25
_RUSH_ENDS_AFTER_SECONDS = 2

_CRON_REASONS = {
    "missed": "CronWorkflowMissed",
    "spec-error": "CronWorkflowSpecError",
    "submission-error": "CronWorkflowSubmissionError",
}


class _QueuedEvent(Struct, frozen=True, gc=False):
    """An event that waits. In a rush most are dropped, so it is written out only when sent."""

    kind: str
    about: ObjectMeta
    reason: str
    message: str
    is_warning: bool
    nanoseconds: int
    node: Node | None = None
    pod: str = ""


class EventRecorder(TransitionListener):
    def __init__(
        self,
        client: KubeClient,
        config: Callable[[], Config],
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__()
        self._client = client
        self._config = config
        self._clock = clock
        self._urgent: deque[_QueuedEvent] = deque(maxlen=BACKLOG)
        self._about_nodes: deque[_QueuedEvent] = deque(maxlen=BACKLOG)
        self._waiting = asyncio.Event()
        self._rush_ends = 0.0
        self._last_stamp = 0

    async def run(self) -> None:
        """Send events until cancelled."""
        limit = RateLimit(EVENTS_PER_SECOND, BURST)
        faults: set[type] = set()
        while True:
            await self._waiting.wait()
            self._waiting.clear()
            while self._urgent or self._about_nodes:
                if not self._urgent and self._clock() < self._rush_ends:
                    await asyncio.sleep(_PAUSE_IN_A_RUSH_SECONDS)
                await limit.wait()
                try:
                    await self._send((self._urgent or self._about_nodes).popleft())
                except PortError as error:
                    level = logging.DEBUG if type(error) in faults else logging.WARNING
                    faults.add(type(error))
                    log.log(level, "Cannot record an event: %s", error)

    async def _send(self, note: _QueuedEvent) -> None:
        event = _event(note)
        if note.pod:
            await self._move_to_pod(event, note.pod)
        await self._client.create(EVENTS, note.about.namespace, event, metadata_only=True)

    async def _move_to_pod(self, event: dict[str, Any], name: str) -> None:
        """Under `sendAsPod`, an event is about its step's pod for as long as there is one."""
        workflow = event["involvedObject"]
        with suppress(NotFound):
            pod = await self._client.get(PODS, workflow["namespace"], name, metadata_only=True)
            about = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": read_metadata(pod).uid}
            event["involvedObject"] = workflow | about
            event["metadata"]["annotations"] |= {
                keys.ARGO + "workflow-name": workflow["name"],
                keys.ARGO + "workflow-uid": workflow["uid"],
            }

    def _stamp(self) -> int:
        """The time in an event's name, which is never the same twice. Lists are sorted by name."""
        self._last_stamp = max(self._last_stamp + 1, int(self._clock() * 10**9))
        return self._last_stamp

    def _record(
        self, kind: str, about: ObjectMeta, reason: str, message: str, *, warning: bool
    ) -> None:
        self._urgent.append(_QueuedEvent(kind, about, reason, message, warning, self._stamp()))
        self._waiting.set()

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        if reason := _CRON_REASONS.get(event):
            self._record("CronWorkflow", cron, reason, detail, warning=True)

    def workflow_entered(self, workflow: Workflow, before: str) -> None:
        if (settings := self._config().workflow_events) and not settings.enabled:
            return

        def tell(reason: str, message: str, warning: bool = False) -> None:
            self._record("Workflow", workflow.metadata, reason, message, warning=warning)

        status = workflow.status
        # It may have begun and ended between two saves.
        is_set_up = not before and keys.BEGUN_RUN in workflow.metadata.annotations
        has_run = status.phase == Phase.RUNNING or status.nodes or is_set_up
        if status.phase != Phase.PENDING and before != Phase.RUNNING and has_run:
            tell("WorkflowRunning", "Workflow Running")
        if status.phase == Phase.SUCCEEDED:
            tell("WorkflowSucceeded", "Workflow completed")
        elif status.phase in UNSUCCESSFUL:
            if _ran_out_of_time(workflow):
                tell("WorkflowTimedOut", "Workflow timed out", True)
            tell("WorkflowFailed", status.message, True)

    def node_entered(self, workflow: Workflow, node: Node, before: str) -> None:
        if (settings := self._config().node_events) and not settings.enabled:
            return
        # Consumers pair each end with a start, which a quick step may never have been seen in.
        if node.phase in COMPLETED and before in ("", Phase.PENDING):
            self._tell_of_node(workflow, node, Phase.RUNNING, "")
        if before or node.phase == Phase.RUNNING or node.phase in COMPLETED:
            self._tell_of_node(workflow, node, node.phase, node.message)

    def _tell_of_node(self, workflow: Workflow, node: Node, phase: str, detail: str) -> None:
        message = f"{phase} node {node.name}" + (f": {detail}" if detail else "")
        warning = phase not in (Phase.RUNNING, Phase.SUCCEEDED)
        # The node itself would keep its inputs and outputs in memory.
        outline = Node(id=node.id, name=node.name, type=node.type, started_at=node.started_at)
        settings, about, now = self._config().node_events, workflow.metadata, self._clock()
        is_about_pod = settings and settings.send_as_pod and node.type == NodeType.POD
        pod = pod_name(about, node) if is_about_pod else ""
        reason = f"WorkflowNode{phase}"
        self._about_nodes.append(
            _QueuedEvent("Workflow", about, reason, message, warning, self._stamp(), outline, pod)
        )
        self._waiting.set()
        if len(self._about_nodes) > BURST:
            self._rush_ends = now + _RUSH_ENDS_AFTER_SECONDS


def _event(note: _QueuedEvent) -> dict[str, Any]:
    about, node, when = note.about, note.node, to_timestamp(note.nanoseconds // 10**9)
    metadata: dict[str, Any] = {"name": f"{about.name}.{note.nanoseconds:016x}"}
    if node is not None:
        started = int(to_seconds(node.started_at)) if node.started_at else 0
        metadata["annotations"] = {
            keys.ARGO + "node-type": node.type,
            keys.ARGO + "node-start-time": str(started * 10**9),
            keys.NODE_NAME: node.name[:LONGEST_MESSAGE],
            keys.NODE_ID: node.id,
        }
    return {
        "metadata": metadata,
        "involvedObject": {
            "apiVersion": API_VERSION,
            "kind": note.kind,
            "namespace": about.namespace,
            "name": about.name,
            "uid": about.uid,
        },
        "type": "Warning" if note.is_warning else "Normal",
        "reason": note.reason,
        "message": note.message[:LONGEST_MESSAGE],
        # Event exporters select on Argo's name.
        "source": {"component": "workflow-controller"},
        "reportingComponent": "tiphys",
        "firstTimestamp": when,
        "lastTimestamp": when,
        "count": 1,
    }


def _ran_out_of_time(workflow: Workflow) -> bool:
    status = workflow.status
    limit = spec_in_force(workflow).active_deadline_seconds
    if not (limit and status.started_at and status.finished_at):
        return False
    return to_seconds(status.finished_at) - to_seconds(status.started_at) >= limit
