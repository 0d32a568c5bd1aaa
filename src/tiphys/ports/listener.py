"""The Listener: what the controller tells metrics, events, the archive and the terminal."""

from collections.abc import Collection

from msgspec import Struct

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

# Argo's names for the queues of background work that have metrics.
QUEUES = CRON_QUEUE, TTL_QUEUE, ARCHIVE_QUEUE = (
    "cron_wf_queue",
    "workflow_ttl_queue",
    "workflow_archive_queue",
)


class MetricSample(Struct, frozen=True, kw_only=True):
    """One emission of a metric that a workflow declares."""

    name: str
    help: str
    kind: str  # "counter", "gauge" or "histogram".
    labels: dict[str, str] = {}
    value: float = 0
    operation: str = ""  # For a gauge: "Set" (or ""), "Add" or "Sub".
    buckets: list[float] = []
    is_real_time: bool = False
    # For a real-time gauge that is still running: its value is the time since then.
    since: float | None = None


class Listener:
    """Calls come on the event loop and must be quick. The workflow is only lent: don't keep it."""

    def loaded(self, workflow: Workflow) -> None:
        """The controller has begun to drive a workflow, or has read it again.

        An annotation that is added here is stored with the next save.
        """

    def operated(self, workflow: ObjectMeta, seconds: float, saving_seconds: float) -> None:
        """A turn of that length has just ended with a save. `saved` follows."""

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        """The store now has this state."""

    def deleted(self, workflow: ObjectMeta) -> None:
        """It was deleted before it had finished. `left` follows."""

    def left(self, workflow: ObjectMeta) -> None:
        """The controller no longer drives it: it finished, it was deleted, or we are ending."""

    def metric(self, workflow: ObjectMeta, sample: MetricSample) -> None:
        """A declared metric, after the state that caused it was stored."""

    def locks_changed(self, lock: str, holders: int, waiters: int) -> None:
        """A lock has that many holders and waiters now."""

    def queue(self, name: str, event: str, seconds: float = 0) -> None:
        """Work on a key was "added", "begun" after a wait, "failed", or "ended" after a time."""

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        """Something failed and will be tried again, or ended only that workflow."""

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        """The event is "triggered", "policy", "missed", "spec-error" or "submission-error"."""
