"""One workflow, loaded. It does no I/O and reads no clock."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import structs

from tiphys.engine import metrics
from tiphys.engine.context import Context
from tiphys.engine.effects import Effect, Lookup, Observation
from tiphys.engine.outcome import Outcome
from tiphys.engine.workflow.ending import mark_finished
from tiphys.engine.workflow.root import Root
from tiphys.engine.workflow.setup import SetUp
from tiphys.expressions.host import THIS_MACHINE, Host, evaluating_at
from tiphys.ports.locks import LockAnswer
from tiphys.ports.runner import StepReport
from tiphys.spec import keys
from tiphys.spec.causes import other_cause
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, Phase

_UNBOUNDED = 2**62


class Ready(NamedTuple):
    """What a turn has produced. The workflow must be stored before `effects` are carried out."""

    changed: set[str]  # The IDs of the nodes that the next save must hold.
    effects: list[Effect]  # In order, and only once this state is stored.
    lookups: list[Lookup]  # These are harmless to repeat, so they wait for no save.
    has_begun: bool  # This turn set a run up.
    is_settled: bool  # There is no more to do until something is observed, or `wake_time`.
    wake_time: float | None
    verdict: Outcome | None  # Once there is one, clean up and call `finish`.


class Run:
    """Call `advance` and act on what it gives, until there is a verdict.

    Resuming is nothing else: a new Run on the stored workflow.
    """

    def __init__(self, workflow: Workflow, config: Config, host: Host = THIS_MACHINE) -> None:
        self.workflow = workflow
        self.context = Context(workflow, config)
        self.fault: Exception | None = None  # A bug or a damaged object that ended the workflow.
        self._host = host
        self._set_up = SetUp(self.context)
        self._root = Root(self.context, self._set_up)
        self._root.wake()

    def advance(
        self, observations: Iterable[Observation], now: float, turns: int = _UNBOUNDED
    ) -> Ready:
        """Take in what has happened, and do at most that many turns of work."""
        context, queue = self.context, self.context.queue
        context.set_time(now)
        try:
            with evaluating_at(now, self._host):
                for observation in observations:
                    self._observe(observation)
                queue.ring(now)
                queue.work(turns)
                if self._root.watches_everything and not queue:
                    self._root.wake()
                    queue.work(turns)
        except Exception as error:
            if self.fault is not None:
                raise
            self.fault = error
            self.abort(f"{type(error).__name__}: {error}", now)
        return self._ready()

    def abort(self, message: str, now: float) -> None:
        """End the workflow with Error. The next turns stop its steps."""
        self.context.set_time(now)
        self._root.end(Outcome(Phase.ERROR, other_cause(message)))

    def finish(self, now: float) -> Ready:
        """Record the verdict. Whatever must be cleaned up first has been."""
        context, workflow, verdict = self.context, self.workflow, self._root.verdict
        assert verdict is not None
        context.set_time(now)
        context.locks.release_all()
        context.set_phase(verdict.phase)
        mark_finished(workflow, context.spec, context.config, verdict.cause, now)
        workflow.metadata.annotations[keys.RUN_NUMBER] = str(context.number + 1)
        if context.spec.metrics is not None and context.started:
            context.nodes.publish_totals()
            entry = context.nodes.named(workflow.metadata.name) or Node()
            whole = structs.replace(entry, phase=verdict.phase)
            with evaluating_at(now, self._host):
                metrics.emit_for_node(context, context.spec.metrics, whole, context.started)
        return self._ready()

    def discard(self) -> None:
        """Let go of the workflow and its nodes, which the frames' cycles would keep a while."""
        vars(self.context).clear()
        vars(self).clear()

    def _observe(self, observation: Observation) -> None:
        if isinstance(observation, StepReport):
            self.context.steps.observe(observation)
        elif isinstance(observation, LockAnswer):
            self.context.locks.observe(observation)
        else:
            self.context.queue.deliver(observation)

    def _ready(self) -> Ready:
        context, nodes, queue = self.context, self.context.nodes, self.context.queue
        nodes.publish_totals()
        context.locks.publish()
        self._set_up.restrictions.sign()
        if self.workflow.status.phase == Phase.RUNNING:
            context.set_condition("PodRunning", "", is_true=nodes.running_pods > 0)
        ready = Ready(
            nodes.changed.copy(),
            context.effects,
            queue.lookups,
            self._set_up.has_begun,
            not queue,
            queue.next_alarm(),
            self._root.verdict,
        )
        nodes.changed.clear()
        context.effects, queue.lookups, self._set_up.has_begun = [], [], False
        return ready
