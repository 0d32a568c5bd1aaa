"""Takes a stored workflow back to the start of one step, to learn what a runner was given."""

import msgspec
from msgspec import structs

from tiphys.engine.effects import AcquireLocks, Answer, Lookup, Observation, StartStep
from tiphys.engine.run import Run
from tiphys.engine.state import run_number
from tiphys.operations.old_values import old_values, set_old_values
from tiphys.operations.requests import Refused
from tiphys.operations.stored_run import StoredRun
from tiphys.operations.submit import with_parameters
from tiphys.ports.locks import LockAnswer
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import NodeType, Phase, is_reused
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Replay:
    """Call `advance` with the answers to the lookups that it last gave, until it gives the step.

    It works on a copy, and carries out no effect. The step has the inputs that its node recorded.
    """

    def __init__(self, workflow: Workflow, node_id: str, config: Config, now: float) -> None:
        copy = msgspec.json.decode(msgspec.json.encode(workflow), type=Workflow)
        status = copy.status
        for key in StoredRun(copy).with_holders([node_id]):
            node = status.nodes[key]
            node.type = NodeType.POD if is_reused(node) else node.type
            node.phase = Phase.PENDING if key == node_id else Phase.RUNNING
            node.message, node.cause, node.daemoned = "", None, None
            node.started_at, node.finished_at = to_timestamp(now), None
        status.phase, status.estimated_duration = Phase.RUNNING, 0  # So no estimate is looked up.
        had = [f"{name}={value}" for name, value in old_values(status.nodes[node_id]).items()]
        set_old_values(status.nodes[node_id], {})
        copy.spec = _unhindered(with_parameters(copy.spec, had))
        if stored := status.stored_workflow_template_spec:
            status.stored_workflow_template_spec = _unhindered(with_parameters(stored, had))
        copy.metadata.annotations[keys.BEGUN_RUN] = str(run_number(copy.metadata))
        self._node = status.nodes[node_id]
        self._run = Run(copy, config)
        self._now = now

    def advance(self, answers: list[Answer]) -> Step | list[Lookup]:
        inbox, lookups = list[Observation](answers), list[Lookup]()
        while True:
            ready, inbox = self._run.advance(inbox, self._now), []
            lookups += ready.lookups
            for effect in ready.effects:
                if isinstance(effect, StartStep) and effect.step.node_id == self._node.id:
                    return structs.replace(effect.step, deadline=None)
                if isinstance(effect, AcquireLocks):
                    inbox.append(LockAnswer(effect.claim.holder, granted=True))
            if not inbox:
                break
        if lookups:
            return lookups
        reason = self._node.message or (ready.verdict and ready.verdict.cause.message)
        raise Refused(
            f"the step cannot be resolved again: {reason or 'the spec does not reach it'}"
        )


def _unhindered(spec: WorkflowSpec) -> WorkflowSpec:
    return structs.replace(
        spec, shutdown="", suspend=None, active_deadline_seconds=None, parallelism=None
    )
