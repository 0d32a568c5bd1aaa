"""One workflow, loaded. It does no I/O and reads no clock."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from tiphys.engine import metrics
from tiphys.engine.call import Call
from tiphys.engine.catalog import Catalog
from tiphys.engine.effects import Answer, Effect, Lookup, Observation
from tiphys.engine.ending import mark_finished
from tiphys.engine.errors import Parked, SpecError
from tiphys.engine.frames import Frame, FrameQueue, Gate
from tiphys.engine.locks import Locks
from tiphys.engine.nodes import Nodes
from tiphys.engine.recursion import Recursion
from tiphys.engine.restrictions import Restrictions
from tiphys.engine.retry_record import RetryRecord
from tiphys.engine.root import Root
from tiphys.engine.step_tracker import StepTracker
from tiphys.engine.tally import parse_progress
from tiphys.engine.templates.body import Body, Outcome
from tiphys.engine.templates.dag import DAG
from tiphys.engine.templates.pod import DEADLINE_EXCEEDED, Pod
from tiphys.engine.templates.retry import Retry
from tiphys.engine.templates.steps import Steps
from tiphys.engine.templates.suspend import Suspend
from tiphys.engine.values.globals import exports_of, with_exports
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.ports.locks import LockAnswer
from tiphys.ports.runner import StepReport
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Condition, Node, NodeType, Phase
from tiphys.spec.types.values import Outputs
from tiphys.spec.types.workflow_spec import WorkflowSpec

_BODIES: dict[str, type[Body]] = {
    NodeType.STEPS: Steps,
    NodeType.DAG: DAG,
    NodeType.RETRY: Retry,
    NodeType.SUSPEND: Suspend,
}
_UNBOUNDED = 2**62


def run_number(metadata: ObjectMeta) -> int:
    text = metadata.annotations.get(keys.RUN_NUMBER, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 1


class Run:
    """Call `advance`, store the workflow, then carry out `take_effects`, until there is a verdict.

    Resuming is nothing else: a new Run on the stored workflow.
    """

    def __init__(self, workflow: Workflow, config: Config) -> None:
        self.workflow = workflow
        self.config = config
        self.number = run_number(workflow.metadata)
        self.verdict: Outcome | None = None
        self.fault: Exception | None = None  # A bug or a damaged object that ended the workflow.
        self.is_beginning = False  # This load has set the run up.
        self.now = self.started = 0.0
        self.timestamp = ""
        self.deadline: float | None = None
        self.effects: list[Effect] = []
        self.queue = FrameQueue()
        self.nodes = Nodes(workflow)
        self.recursion = Recursion(self.nodes.by_id)
        self.restrictions = Restrictions(self)
        self.locks = Locks(self)
        self.steps = StepTracker(self)
        self.live: dict[Call, None] = {}
        self.gate = Gate(self.queue, self._has_room)
        self.nodes.pods.on_release = self.gate.reconsider
        self.globals = Scope({})
        # The root replaces these when it has set the run up.
        self.spec = workflow.spec
        self.catalog = Catalog(self, WorkflowSpec())
        self.settings = Slots(WorkflowSpec())
        self.retry_record = RetryRecord()
        self.repository = ArtifactLocation()
        self.claims: list[KubeObject] = []
        self._lookups: list[Lookup] = []
        self._askers: dict[Lookup, list[Frame]] = {}
        self.root = Root(self)
        self._current: Frame = self.root
        self.root.wake()

    @property
    def is_settled(self) -> bool:
        return not self.queue

    @property
    def wake_time(self) -> float | None:
        return self.queue.next_alarm()

    def advance(
        self, observations: Iterable[Observation], now: float, turns: int = _UNBOUNDED
    ) -> None:
        """Take in what has happened, and do at most that many turns of work."""
        self.now = now
        self.timestamp = to_timestamp(now)
        self.tick()
        try:
            for observation in observations:
                self._observe(observation)
            self.queue.ring(now)
            self.queue.work(turns)
            if self.root.watches_everything and self.is_settled:
                self.root.wake()
                self.queue.work(turns)
        except Exception as error:
            if self.fault is not None:
                raise
            self.fault = error
            self.abort(f"{type(error).__name__}: {error}")

    def abort(self, message: str) -> None:
        """End the workflow with Error, and stop its steps."""
        self.root.end(Outcome(Phase.ERROR, message))

    def take_effects(self) -> list[Effect]:
        effects, self.effects = self.effects, []
        return effects

    def take_lookups(self) -> list[Lookup]:
        lookups, self._lookups = self._lookups, []
        return lookups

    def take_changes(self) -> set[str]:
        """Bring the status up to date for a save, and give the IDs of the nodes that changed."""
        self.nodes.publish_totals()
        self.locks.publish()
        self.restrictions.sign()
        if self.workflow.status.phase == Phase.RUNNING:
            self.set_condition("PodRunning", "", is_true=self.nodes.running_pods > 0)
        changed = self.nodes.changed.copy()
        self.nodes.changed.clear()
        return changed

    def finish(self) -> None:
        """Record the verdict. Whatever must be cleaned up first has been."""
        assert self.verdict is not None
        self.locks.release_all()
        self.set_phase(self.verdict.phase)
        mark_finished(self.workflow, self.spec, self.config, self.verdict.message, self.now)
        self.workflow.metadata.annotations[keys.RUN_NUMBER] = str(self.number + 1)
        if self.spec.metrics is not None and self.started:
            self.nodes.publish_totals()
            entry = self.nodes.named(self.workflow.metadata.name) or Node()
            whole = structs.replace(entry, phase=self.verdict.phase)
            metrics.emit_for_node(self, self.spec.metrics, whole, self.started)

    def discard(self) -> None:
        """Let go of the workflow and its nodes, which the frames' cycles would keep a while."""
        vars(self).clear()

    # The rest is for the frames.

    def give_turn(self, frame: Frame) -> None:
        outer, self._current = self._current, frame
        try:
            frame.advance()
        except Parked:
            pass
        finally:
            self._current = outer

    def need(self, lookup: Lookup) -> Any:
        """The answer, if the current frame has it. Otherwise that frame parks until it does."""
        frame = self._current
        answer = frame.answers.get(lookup) if frame.answers else None
        if answer is None:
            if lookup not in self._askers:
                self._lookups.append(lookup)
            self._askers.setdefault(lookup, []).append(frame)
            raise Parked
        if answer.error:
            raise SpecError(answer.error)
        return answer.value

    def body_for(self, call: Call, node: Node, kind: str) -> Body:
        return _BODIES.get(kind, Pod)(call, node)

    def tick(self) -> None:
        duration = max(self.now - self.started, 0) if self.started else 0
        self.globals.set("workflow.duration", f"{duration:f}")

    def is_shutting_down(self, in_exit_handler: bool) -> bool:
        shutdown = self.spec.shutdown
        return shutdown == "Terminate" or (bool(shutdown) and not in_exit_handler)

    def halt_reason(self, in_exit_handler: bool) -> str | None:
        if self.is_shutting_down(in_exit_handler):
            return f"Stopped with strategy '{self.spec.shutdown}'"
        if self.deadline is not None and self.now >= self.deadline and not in_exit_handler:
            return DEADLINE_EXCEEDED
        return None

    def is_suspended(self) -> bool:
        return bool(self.spec.suspend) and self.halt_reason(in_exit_handler=False) is None

    def set_phase(self, phase: str) -> None:
        self.workflow.status.phase = self.workflow.metadata.labels[keys.PHASE] = phase
        self.workflow.metadata.labels[keys.COMPLETED] = "false"

    def set_condition(self, kind: str, message: str, *, is_true: bool = True) -> None:
        status, condition = self.workflow.status, Condition(kind, str(is_true), message)
        if condition not in status.conditions:
            others = [other for other in status.conditions if other.type != kind]
            status.conditions = [*others, condition]

    def close_group(self, group: Node, phase: str, message: str, members: Iterable[Node]) -> None:
        self.nodes.publish_totals()
        counts = [parse_progress(member.progress) or (0, 0) for member in members]
        total = sum(total for _, total in counts)
        progress = f"{sum(done for done, _ in counts)}/{total}" if total else ""
        self.nodes.update(
            group, phase=phase, message=message, progress=progress, finished_at=self.timestamp
        )

    def export(self, outputs: Outputs) -> None:
        """Make the outputs that have a `globalName` the workflow's."""
        if (exported := exports_of(outputs)) is not None:
            self.workflow.status.outputs = with_exports(self.workflow.status.outputs, outputs)
            self.publish_outputs(exported)

    def publish_outputs(self, outputs: Outputs) -> None:
        for parameter in outputs.parameters:
            if parameter.value is not None:
                self.globals.set(f"workflow.outputs.parameters.{parameter.name}", parameter.value)
        for artifact in outputs.artifacts:
            self.globals.set(f"workflow.outputs.artifacts.{artifact.name}", artifact)

    def _has_room(self) -> bool:
        limit = self.spec.parallelism
        return not self.is_suspended() and (not limit or self.nodes.pods.is_below(limit))

    def _observe(self, observation: Observation) -> None:
        if isinstance(observation, StepReport):
            self.steps.observe(observation)
        elif isinstance(observation, LockAnswer):
            self.locks.observe(observation)
        else:
            self._deliver(observation)

    def _deliver(self, answer: Answer) -> None:
        for frame in self._askers.pop(answer.lookup, ()):
            frame.answers = frame.answers or {}
            frame.answers[answer.lookup] = answer
            frame.wake()
