"""The state of one loaded workflow: its object, its nodes, its clock and what it has asked for."""

from collections.abc import Iterable

from tiphys.engine.effects import Effect
from tiphys.engine.frames import FrameQueue
from tiphys.engine.nodes import Nodes
from tiphys.engine.tally import parse_progress
from tiphys.engine.values.exports import exports_of, with_exports
from tiphys.expressions.tag_scope import Scope
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Condition, Node
from tiphys.spec.types.values import Outputs

DEADLINE_EXCEEDED = Cause(Reason.DEADLINE, "Step exceeded its deadline")
TIMEOUT = Cause(Reason.DEADLINE, "timeout")


def run_number(metadata: ObjectMeta) -> int:
    text = metadata.annotations.get(keys.RUN_NUMBER, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 1


class RunState:
    def __init__(self, workflow: Workflow, config: Config) -> None:
        self.workflow = workflow
        self.config = config
        self.number = run_number(workflow.metadata)
        self.spec = workflow.spec  # Until the run is set up, and has its joined one.
        self.now = self.started = 0.0
        self.timestamp = ""
        self.deadline: float | None = None
        self.effects: list[Effect] = []
        self.queue = FrameQueue()
        self.need = self.queue.need
        self.nodes = Nodes(workflow)
        self.globals = Scope({})

    def set_time(self, now: float) -> None:
        self.now, self.timestamp = now, to_timestamp(now)
        duration = max(self.now - self.started, 0) if self.started else 0
        self.globals.set("workflow.duration", f"{duration:f}")

    def is_shutting_down(self, in_exit_handler: bool) -> bool:
        shutdown = self.spec.shutdown
        return shutdown == "Terminate" or (bool(shutdown) and not in_exit_handler)

    def halt_reason(self, in_exit_handler: bool) -> Cause | None:
        if self.is_shutting_down(in_exit_handler):
            strategy = self.spec.shutdown
            return Cause(Reason.SHUTDOWN, f"Stopped with strategy '{strategy}'", strategy=strategy)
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

    def close_group(self, group: Node, phase: str, cause: Cause, members: Iterable[Node]) -> None:
        self.nodes.publish_totals()
        counts = [parse_progress(member.progress) or (0, 0) for member in members]
        total = sum(total for _, total in counts)
        progress = f"{sum(done for done, _ in counts)}/{total}" if total else ""
        self.nodes.update(
            group, phase=phase, cause=cause, progress=progress, finished_at=self.timestamp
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
