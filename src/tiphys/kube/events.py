"""Kubernetes events about workflows and their nodes, with Argo's reasons and annotations."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tiphys.kube.apis import EVENTS, PODS
from tiphys.kube.client import KubeClient
from tiphys.kube.rate_limit import RateLimit
from tiphys.kube.watch import read_metadata
from tiphys.ports.errors import NotFound, PortError
from tiphys.ports.transitions import TransitionListener
from tiphys.spec import keys
from tiphys.spec.base import API_VERSION, ObjectMeta
from tiphys.spec.config import Config
from tiphys.spec.kinds import Workflow
from tiphys.spec.names import pod_name
from tiphys.spec.status import COMPLETED, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.times import to_seconds, to_timestamp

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

_POD = "pod"  # Our own note in a queued event.
_CRON_REASONS = {
    "missed": "CronWorkflowMissed",
    "spec-error": "CronWorkflowSpecError",
    "submission-error": "CronWorkflowSubmissionError",
}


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
        self._urgent: deque[dict[str, Any]] = deque(maxlen=BACKLOG)
        self._about_nodes: deque[dict[str, Any]] = deque(maxlen=BACKLOG)
        self._waiting = asyncio.Event()
        self._rush_ends = 0.0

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
                event = (self._urgent or self._about_nodes).popleft()
                namespace = event["involvedObject"]["namespace"]
                try:
                    await self._move_to_pod(event)
                    await self._client.create(EVENTS, namespace, event, metadata_only=True)
                except PortError as error:
                    level = logging.DEBUG if type(error) in faults else logging.WARNING
                    faults.add(type(error))
                    log.log(level, "Cannot record an event: %s", error)

    async def _move_to_pod(self, event: dict[str, Any]) -> None:
        """Under `sendAsPod`, an event is about its step's pod for as long as there is one."""
        if not (name := event.pop(_POD, "")):
            return
        workflow = event["involvedObject"]
        with suppress(NotFound):
            pod = await self._client.get(PODS, workflow["namespace"], name, metadata_only=True)
            about = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": read_metadata(pod).uid}
            event["involvedObject"] = workflow | about
            event["metadata"]["annotations"] |= {
                keys.ARGO + "workflow-name": workflow["name"],
                keys.ARGO + "workflow-uid": workflow["uid"],
            }

    def _record(
        self, kind: str, about: ObjectMeta, reason: str, message: str, *, warning: bool
    ) -> None:
        self._urgent.append(self._event(kind, about, reason, message, warning))

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        if reason := _CRON_REASONS.get(event):
            self._record("CronWorkflow", cron, reason, detail, warning=True)

    def workflow_entered(self, workflow: Workflow, before: str) -> None:
        if (settings := self._config().workflow_events) and not settings.enabled:
            return

        def tell(reason: str, message: str, warning: bool = False) -> None:
            self._record("Workflow", workflow.metadata, reason, message, warning=warning)

        status = workflow.status
        if status.phase != Phase.PENDING and before != Phase.RUNNING and status.nodes:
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
        event = self._event("Workflow", workflow.metadata, f"WorkflowNode{phase}", message, warning)
        started = int(to_seconds(node.started_at)) if node.started_at else 0
        event["metadata"]["annotations"] = {
            keys.ARGO + "node-type": node.type,
            keys.ARGO + "node-start-time": str(started * 10**9),
            keys.NODE_NAME: node.name[:LONGEST_MESSAGE],
            keys.NODE_ID: node.id,
        }
        settings = self._config().node_events
        if settings and settings.send_as_pod and node.type == NodeType.POD:
            event[_POD] = pod_name(workflow.metadata, node)
        self._about_nodes.append(event)
        if len(self._about_nodes) > BURST:
            self._rush_ends = self._clock() + _RUSH_ENDS_AFTER_SECONDS

    def _event(
        self, kind: str, about: ObjectMeta, reason: str, message: str, warning: bool
    ) -> dict[str, Any]:
        self._waiting.set()
        now = to_timestamp(self._clock())
        return {
            "metadata": {"name": f"{about.name}.{self._client.random.getrandbits(64):016x}"},
            "involvedObject": {
                "apiVersion": API_VERSION,
                "kind": kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:LONGEST_MESSAGE],
            # Event exporters select on Argo's name.
            "source": {"component": "workflow-controller"},
            "reportingComponent": "tiphys",
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }


def _ran_out_of_time(workflow: Workflow) -> bool:
    status = workflow.status
    limit = (status.stored_workflow_template_spec or workflow.spec).active_deadline_seconds
    if not (limit and status.started_at and status.finished_at):
        return False
    return to_seconds(status.finished_at) - to_seconds(status.started_at) >= limit
