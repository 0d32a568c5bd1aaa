"""Routes the runner's reports to the calls that wait for them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from tiphys.engine.effects import ReleaseStep, StopStep
from tiphys.engine.frames import Frame
from tiphys.engine.state import RunState
from tiphys.ports.runner import StepKey, StepReport
from tiphys.spec import names
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.status import COMPLETED, FINISHED, Node


class StepTracker:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._followers: dict[str, Frame] = {}
        self._reports: dict[str, StepReport] = {}
        # Steps whose nodes have finished, but that still run: when each was told to stop.
        self.stopping: dict[str, float] = {}
        self.on_stopped: Callable[[], None] = lambda: None

    def key_of(self, node: Node) -> StepKey:
        return StepKey(names.pod_name(self._state.workflow.metadata, node), node.id)

    def follow(self, node_id: str, frame: Frame) -> None:
        self._followers[node_id] = frame

    def unfollow(self, node_id: str) -> None:
        self._followers.pop(node_id, None)

    def take_report(self, node_id: str) -> StepReport | None:
        return self._reports.pop(node_id, None)

    def stop_and_await(self, key: StepKey) -> None:
        if key.node_id not in self.stopping:
            self.stopping[key.node_id] = self._state.now
            self._state.effects.append(StopStep(key))

    @cached_property
    def has_stub(self) -> bool:
        """Some step's outputs were made up, so whatever followed may be too."""
        return any(map(_is_stub, self._state.nodes.by_id.values()))

    def observe(self, report: StepReport) -> None:
        state = self._state
        if _is_stub(report):
            self.has_stub = True
        node = state.nodes.by_id.get(report.node_id)
        if node is None:
            return
        if node.phase not in FINISHED:
            self._reports[node.id] = report
            if follower := self._followers.get(node.id):
                follower.wake()
        elif report.phase in COMPLETED:
            state.effects.append(ReleaseStep(self.key_of(node)))
            if self.stopping.pop(node.id, None) is not None:
                self.on_stopped()
        else:
            self.stop_and_await(self.key_of(node))


def _is_stub(subject: Node | StepReport) -> bool:
    return subject.cause is not None and subject.cause.reason == Reason.STUBBED
