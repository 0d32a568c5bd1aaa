"""The samples of declared metrics that wait on a save which got no answer, and may have landed."""

from collections.abc import Collection, Iterable

from tiphys.ports.listener import MetricSample
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED

_Mark = tuple[str, bool]  # A node's ID, or "" for the workflow, and whether it has finished.


class UnansweredSaves:
    """They all name one version, so at most one lands, perhaps after the next was sent."""

    def __init__(self) -> None:
        self._version = ""
        self._samples: dict[frozenset[_Mark], list[MetricSample]] = {}

    def note(
        self, workflow: Workflow, changed: Collection[str], samples: list[MetricSample]
    ) -> None:
        self._version = workflow.metadata.resource_version
        self._samples[_marks(workflow, changed)] = samples

    def clear(self) -> None:
        """A save has been answered, so none of these can land."""
        self._samples = {}

    def take_landed(self, stored: Workflow) -> list[MetricSample]:
        """The samples of the save that a workflow which has just been read shows, if any."""
        if not self._samples or stored.metadata.resource_version == self._version:
            return []
        sent, self._samples = self._samples, {}
        shown = _marks(stored, stored.status.nodes)
        landed = [marks for marks in sent if marks <= shown]
        return sent[max(landed, key=len)] if landed else []


def _marks(workflow: Workflow, node_ids: Iterable[str]) -> frozenset[_Mark]:
    """What has begun and what has finished, which is what gives samples."""
    nodes = workflow.status.nodes
    marks = {("", workflow.status.phase in COMPLETED)}
    marks |= {(each, nodes[each].phase in FINISHED) for each in node_ids if each in nodes}
    return frozenset(marks | {(each, False) for each, _ in marks})
