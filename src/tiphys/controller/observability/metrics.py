"""The controller's metrics, under Argo's names and labels wherever Argo has the same measure."""

import logging
import platform
import time
from collections import Counter
from collections.abc import Callable

from tiphys import __version__
from tiphys.base.errors import PortError
from tiphys.base.log_throttle import LogThrottle
from tiphys.controller.observability.custom_metrics import CustomMetrics
from tiphys.controller.observability.registry import Family, Modifier
from tiphys.controller.observability.settings import MetricsSettings
from tiphys.controller.observability.workflow_counts import WorkflowCounts
from tiphys.listeners.transitions import TransitionListener
from tiphys.pods.verdict import GONE
from tiphys.ports.listener import QUEUES, MetricSample
from tiphys.spec import locks
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.times import to_seconds
from tiphys.spec.ttl import parse_ttl
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node, NodeType, Phase

log = logging.getLogger(__name__)

_LIVE_PHASES = (Phase.PENDING, Phase.RUNNING)
_RECENT_SECONDS = 10
_CALL_BUCKETS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 180)
_LOG_LEVELS = {logging.DEBUG: "debug", logging.INFO: "info", logging.WARNING: "warning"}

COUNTERS = {
    "total_count": "Workflows that have entered each phase",
    "workflowtemplate_triggered_total": "Workflows of a template that have entered each phase",
    "cronworkflows_triggered_total": "Runs that a CronWorkflow has started",
    "cronworkflows_concurrencypolicy_triggered": "Runs that a concurrencyPolicy acted on",
    "cronworkflows_missed_total": "Scheduled times that passed without a run",
    "pods_total_count": "Pods that have entered each phase",
    "pod_missing": "Pods that were gone before their result was known",
    "pod_pending_count": "Pods that had to wait, by reason",
    "pod_restarts_total": "Pods that were made again because they failed before they ran",
    "workers_total": "Workers that have run a step",
    "worker_steps_total": "Steps that have run in workers",
    "worker_ready_seconds": "Seconds that workers were there to take steps",
    "worker_busy_seconds": "Seconds that workers ran steps",
    "worker_saved_seconds": "Seconds that steps in workers did not wait for a pod to start",
    "locks_taken_total": "Locks that have been taken",
    "error_count": "Errors of the controller, by cause",
    "health_failures_total": "Probes that failed, by check",
    "log_messages": "Lines logged, by level",
    "k8s_request_total": "Requests to the Kubernetes API",
    "queue_adds_count": "Keys that were added to each queue of background work",
    "queue_retries": "Keys of each queue whose work failed, and will be tried again",
    "version": "The version of this controller",
}
GAUGES = {
    "gauge": "Workflows in the cluster in each phase",
    "workflow_condition": "Running workflows with and without a running pod",
    "pods_gauge": "Pods of workflows in each phase",
    "locks_held": "Holders of each lock",
    "locks_pending": "Claims that wait for each lock",
    "queue_depth_gauge": "Keys that wait in each queue of background work",
    "workers_busy_count": "Keys of each queue that are being worked on",
    "is_leader": "1 if this replica leads, and 0 if it stands by",
}
HISTOGRAMS = {
    "k8s_request_duration": ("Seconds that requests to the Kubernetes API took", _CALL_BUCKETS),
    "client_rate_limiter_latency": (
        "Seconds that requests waited for --qps",
        (0.01, 0.1, 0.5, 1, 5, 10, 30, 60, 180),
    ),
    "resource_rate_limiter_latency": (
        "Seconds that new pods waited for resourceRateLimit",
        (0, 0.1, 0.5, 1, 5, 10, 30, 60, 180),
    ),
    "operation_duration_seconds": (
        "Seconds that it took to advance a workflow and save it",
        (0.01, 0.1, 1, 5, 10, 15, 20, 25, 30),
    ),
    "queue_latency": ("Seconds that keys waited in each queue", (1, 5, 20, 60, 180)),
    "queue_duration": ("Seconds that the work on each queue's keys took", _CALL_BUCKETS),
    "workflowtemplate_runtime": (
        "Seconds that the workflows of a template ran",
        (0, 5, 10, 25, 50, 75, 100, 250, 500, 750, 1000, 2500, 5000, 7500, 10000),
    ),
    "event_loop_lag_seconds": (
        "Seconds that work which was ready waited for the controller",
        (0.01, 0.05, 0.1, 0.5, 1, 5, 20, 60),
    ),
}
# What only the leader knows. A standby shows none, so that sums over replicas are right.
_LEADERS_GAUGES = [name for name in GAUGES if name != "is_leader"]


class Metrics(TransitionListener):
    """`render`, `families`, `count` and `observe` may be called from any thread."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self._clock = clock
        families = [
            *(Family(name, "counter", about, clock=clock) for name, about in COUNTERS.items()),
            *(Family(name, "gauge", about) for name, about in GAUGES.items()),
            *(Family(name, "histogram", *entry, clock, "s") for name, entry in HISTOGRAMS.items()),
        ]
        self._families = {family.name: family for family in families}
        parts = [f"{name}_{part}" for name in HISTOGRAMS for part in ("bucket", "sum", "count")]
        self._log_throttle = LogThrottle(clock)
        self._custom = CustomMetrics({*self._families, *parts}, clock)
        self._pods: dict[str, Counter[str]] = {}  # For each running workflow, by phase.
        self._holders: dict[str, int] = {}
        self.settings = MetricsSettings()
        self.count("version", version=f"v{__version__}", platform=_platform())
        for cause in ("OperationPanic", "CronWorkflowSubmissionError", "CronWorkflowSpecError"):
            self._families["error_count"].add({"cause": cause}, 0)
        for level in (*_LOG_LEVELS.values(), "error"):
            self._families["log_messages"].add({"level": level}, 0)
        self.set_leader(False)

    def render(self) -> bytes:
        lines = [line for family in self.families() for line in family.lines()]
        return "\n".join([*lines, ""]).encode(errors="replace")

    def families(self) -> list[Family]:
        return [*self._families.values(), *self._custom.families()]

    def configure(self, settings: MetricsSettings) -> None:
        self.settings = settings
        self._custom.configure(parse_ttl(settings.metrics_ttl), settings.modifiers)
        for name, family in self._families.items():
            family.modify(settings.modifiers.get(name, Modifier()))

    def count(self, metric: str, /, **labels: str) -> None:
        self._families[metric].add(labels)

    def add(self, metric: str, amount: float, /, **labels: str) -> None:
        self._families[metric].add(labels, amount)

    def observe(self, metric: str, value: float, /, **labels: str) -> None:
        self._families[metric].observe(labels, value)

    def set_leader(self, leads: bool) -> None:
        self._families["is_leader"].set({}, int(leads))
        for name in _LEADERS_GAUGES:
            self._families[name].clear()
        self._pods.clear()
        self._holders.clear()
        self._custom.drop_gauges()
        if leads:
            self._add_pods(Counter({Phase.RUNNING: 1}), 0)
            self._add_pods(Counter(), 0)
            for queue in QUEUES:
                self._move_keys(queue, waiting=0, busy=0)

    def new_workflow_counts(self) -> WorkflowCounts:
        return WorkflowCounts(self._families["gauge"], self._custom.note_deleted)

    def loaded(self, workflow: Workflow) -> None:
        super().loaded(workflow)
        nodes = workflow.status.nodes.values()
        pods = Counter(node.phase for node in nodes if node.type == NodeType.POD)
        self._set_pods(workflow.metadata.uid, pods if nodes else None)

    def left(self, workflow: ObjectMeta) -> None:
        super().left(workflow)
        self._set_pods(workflow.uid, None)
        self._custom.forget(workflow.uid)

    def workflow_entered(self, workflow: Workflow, before: str) -> None:
        status, namespace = workflow.status, workflow.metadata.namespace
        phases = [status.phase]
        if status.phase in COMPLETED and before != Phase.RUNNING and status.nodes:
            phases.insert(0, Phase.RUNNING)
        for phase in phases:
            self.count("total_count", phase=phase, namespace=namespace)
        if (reference := workflow.spec.workflow_template_ref) is None:
            return
        scope = str(reference.cluster_scope).lower()
        labels = {"name": reference.name, "namespace": namespace, "cluster_scope": scope}
        for phase in phases if before else ["New", *phases]:
            self.count("workflowtemplate_triggered_total", phase=phase, **labels)
        if status.phase in COMPLETED and status.started_at and status.finished_at:
            seconds = to_seconds(status.finished_at) - to_seconds(status.started_at)
            self.observe("workflowtemplate_runtime", max(seconds, 0), **labels)

    def node_entered(self, workflow: Workflow, node: Node, before: str) -> None:
        if (pods := self._pods.get(workflow.metadata.uid)) is None:
            self._set_pods(workflow.metadata.uid, pods := Counter())
        if node.type == NodeType.POD:
            self._move_pod(pods, before, node.phase)
            namespace = workflow.metadata.namespace
            if before or node.phase in _LIVE_PHASES:  # Otherwise it never had a pod.
                phase = Phase.FAILED if node.phase == Phase.ERROR else node.phase
                self.count("pods_total_count", phase=phase, namespace=namespace)
            if cause_of(node) == GONE.cause and node.started_at:
                recent = self._clock() - to_seconds(node.started_at) < _RECENT_SECONDS
                self.count("pod_missing", node_phase=before, recently_started=str(recent).lower())

    def operated(self, workflow: ObjectMeta, seconds: float, saving_seconds: float) -> None:
        self.observe("operation_duration_seconds", seconds)

    def queue(self, name: str, event: str, seconds: float = 0) -> None:
        match event:
            case "added":
                self.count("queue_adds_count", queue_name=name)
                self._move_keys(name, waiting=1, busy=0)
            case "begun":
                self.observe("queue_latency", seconds, queue_name=name)
                self._move_keys(name, waiting=-1, busy=1)
            case "ended":
                self.observe("queue_duration", seconds, queue_name=name)
                self._move_keys(name, waiting=0, busy=-1)
            case "failed":
                self.count("queue_retries", queue_name=name)

    def metric(self, workflow: ObjectMeta, sample: MetricSample) -> None:
        if problem := self._custom.emit(workflow.uid, sample):
            self.count("error_count", cause="CustomMetric")
            where = {"namespace": workflow.namespace, "workflow": workflow.name}
            if self._log_throttle.is_due(workflow.uid, sample.name, problem):
                log.warning("Cannot emit the metric %r: %s", sample.name, problem, extra=where)

    def locks_changed(self, lock: str, holders: int, waiters: int) -> None:
        namespace, kind, name = locks.split_lock(locks.stored_name(lock))
        labels = {
            "type": "mutex" if locks.is_mutex(lock) else "semaphore",
            "storage": "database" if kind == "Database" else "configmap",
            "lock_name": name,
            "namespace": namespace,
        }
        if kind == "Parallelism":
            labels["type"] = "parallelism"
        if (taken := holders - self._holders.pop(lock, 0)) > 0:
            self._families["locks_taken_total"].add(labels, taken)
        if holders:
            self._holders[lock] = holders
        for metric, value in (("locks_held", holders), ("locks_pending", waiters)):
            if holders or waiters:
                self._families[metric].set(labels, value)
            else:
                self._families[metric].remove(labels)

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        labels = {"name": cron.name, "namespace": cron.namespace}
        match event:
            case "triggered" | "missed":
                self.count(f"cronworkflows_{event}_total", **labels)
            case "policy":
                metric = "cronworkflows_concurrencypolicy_triggered"
                self.count(metric, concurrency_policy=detail, **labels)
            case "spec-error":
                self.count("error_count", cause="CronWorkflowSpecError")
            case "submission-error":
                self.count("error_count", cause="CronWorkflowSubmissionError")

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        is_ours = not isinstance(error, PortError)
        self.count("error_count", cause="OperationPanic" if is_ours else type(error).__name__)

    def _move_keys(self, queue: str, *, waiting: int, busy: int) -> None:
        self._families["queue_depth_gauge"].add({"queue_name": queue}, waiting)
        self._families["workers_busy_count"].add({"worker_type": queue}, busy)

    def _set_pods(self, uid: str, pods: Counter[str] | None) -> None:
        if (before := self._pods.pop(uid, None)) is not None:
            self._add_pods(before, -1)
        if pods is not None:
            self._pods[uid] = pods
            self._add_pods(pods, 1)

    def _move_pod(self, pods: Counter[str], before: str, after: str) -> None:
        had_running = pods[Phase.RUNNING] > 0
        for phase, change in ((before, -1), (after, 1)):
            pods[phase] += change
            if phase in _LIVE_PHASES:
                self._families["pods_gauge"].add({"phase": phase}, change)
        if had_running != (pods[Phase.RUNNING] > 0):
            for has_running, change in ((had_running, -1), (not had_running, 1)):
                labels = {"type": "PodRunning", "status": str(has_running)}
                self._families["workflow_condition"].add(labels, change)

    def _add_pods(self, pods: Counter[str], sign: int) -> None:
        for phase in _LIVE_PHASES:
            self._families["pods_gauge"].add({"phase": phase}, sign * pods[phase])
        labels = {"type": "PodRunning", "status": str(pods[Phase.RUNNING] > 0)}
        self._families["workflow_condition"].add(labels, sign)


class LogCounter(logging.Handler):
    def __init__(self, metrics: Metrics) -> None:
        super().__init__()
        self._metrics = metrics

    def emit(self, record: logging.LogRecord) -> None:
        self._metrics.count("log_messages", level=_LOG_LEVELS.get(record.levelno, "error"))


def _platform() -> str:
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    return f"{platform.system().lower()}/{machine}"
