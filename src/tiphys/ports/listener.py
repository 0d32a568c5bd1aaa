"""The Listener: what the controller tells metrics, events, the archive and the terminal."""

from collections.abc import Collection

from msgspec import Struct

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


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
        """The controller has begun to drive a workflow, or has read it again."""

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        """The store now has this state."""

    def left(self, workflow: ObjectMeta) -> None:
        """The controller no longer drives it: it finished, it was deleted, or we are ending."""

    def metric(self, workflow: ObjectMeta, sample: MetricSample) -> None:
        """A declared metric, after the state that caused it was stored."""

    def locks_changed(self, lock: str, holders: int, waiters: int) -> None:
        """A lock has that many holders and waiters now."""

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        """Something failed and will be tried again, or ended only that workflow."""

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        """The event is "triggered", "policy", "missed", "spec-error" or "submission-error"."""
