"""Plays the controller, the runner and the clock for the engine. Time jumps to the next event."""

import heapq
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, structs

from tiphys.controller.locks import MemoryLockTable
from tiphys.engine import effects
from tiphys.engine.locks import parallelism_locks
from tiphys.engine.operations import steering
from tiphys.engine.operations.requests import NodeValues, Refused
from tiphys.engine.run import Run
from tiphys.ports.locks import Claim, LockAnswer
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec.config import Config
from tiphys.spec.kinds import ConfigMap, Workflow
from tiphys.spec.locks import is_mutex, split_lock
from tiphys.spec.status import COMPLETED, Node, NodeType, Phase
from tiphys.spec.times import to_timestamp
from tiphys.testing import _reports
from tiphys.testing._behaviors import Behavior, Error, Fail, Real, Succeed
from tiphys.testing._errors import faulty
from tiphys.testing._script import Script
from tiphys.testing._sources import Sources
from tiphys.testing._values import to_duration

if TYPE_CHECKING:
    from tiphys.testing._real import RealSteps

_SUCCEED = ("", Succeed())


class Attempt(Struct):
    """One start of a step. Many happen at one instant, so `began` and `ended` count events."""

    began: int
    ended: int | None = None
    step: Step | None = None  # A suspend step has none.
    log: str = ""
    unscripted: list[str] = []


class Playback:
    def __init__(
        self, workflow: Workflow, sources: Sources, script: Script, config: Config, now: float
    ) -> None:
        self.workflow = workflow
        self.now = self.start = now
        self.attempts: dict[str, Attempt] = {}  # By node ID, in the order that they began.
        self.most_at_once = 0
        self._sources, self._script, self._config = sources, script, config
        self._run = Run(workflow, config)
        self._serial = count()
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._inbox: list[effects.Observation] = []
        self._reports: dict[str, StepReport] = {}  # On the steps that have not been released.
        self._running = 0
        self._locks = MemoryLockTable()
        self._cache: dict[tuple[str, str], effects.CacheEntry] = {}
        self._real: RealSteps | None = None

    def shut_down(self, after: float, strategy: str) -> None:
        def ask(workflow: Workflow) -> None:
            workflow.spec = structs.replace(workflow.spec, shutdown=strategy)

        self._after(after, partial(self._edit, ask))

    def play(self) -> None:
        """Until the workflow ends, or waits for something that the test never does."""
        try:
            while self._settle():
                times = [self._run.wake_time, self._events[0][0] if self._events else None]
                if times == [None, None]:
                    return
                self.now = max(self.now, min(time for time in times if time is not None))
                if self._events and self._events[0][0] <= self.now:
                    heapq.heappop(self._events)[2]()
            self._run.finish()
        finally:
            self._run.take_changes()
            if self._real is not None:
                self._real.close()

    def _after(self, seconds: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._events, (self.now + seconds, next(self._serial), event))

    def _settle(self) -> bool:
        while True:
            run, inbox, self._inbox = self._run, self._inbox, []
            run.advance(inbox, self.now)
            if run.fault is not None:
                raise run.fault
            for lookup in run.take_lookups():
                self._inbox.append(effects.Answer(lookup, self._look_up(lookup)))
            for effect in run.take_effects():
                self._carry_out(effect)
            self._follow_suspensions(run.nodes.changed)
            run.nodes.changed.clear()  # Totals are brought up to date only before they are read.
            if run.verdict is not None or not self._inbox:
                return run.verdict is None

    def _carry_out(self, effect: effects.Effect) -> None:
        match effect:
            case effects.StartStep(step) if step.node_id not in self._reports:
                self._start(step)
            case effects.StopStep(key):
                self._stop(key)
            case effects.ReleaseStep(key):
                self._reports.pop(key.node_id, None)
            case effects.AcquireLocks(claim):
                self._acquire(claim)
            case effects.ReleaseLocks(holder):
                self._locks.release(holder)

    def _edit(self, operation: Callable[[Workflow], None]) -> None:
        """As with a controller, a change from outside is followed by a new load."""
        self._run.take_changes()
        operation(self.workflow)
        self._run = Run(self.workflow, self._config)
        self._inbox = list(self._reports.values())

    def _start(self, step: Step) -> None:
        node = self.workflow.status.nodes[step.node_id]
        name, behavior = self._script.next_for(self.workflow, node) or _SUCCEED
        attempt = self.attempts[node.id] = Attempt(next(self._serial), step=step)
        self._running += 1
        self.most_at_once = max(self.most_at_once, self._running)
        self._report(StepReport(node_id=node.id, phase="Running", ready=True, pod_ip="127.0.0.1"))
        if isinstance(behavior, Real):
            report, attempt.log = self._real_steps().run(step)
        else:
            report = _reports.scripted_report(step, name, behavior)
        if isinstance(behavior, Succeed):
            attempt.unscripted = _reports.unscripted_outputs(step, behavior)
        serves = step.template.daemon and isinstance(behavior, Succeed) and not behavior.duration
        duration = float("inf") if serves or report.phase not in COMPLETED else _length(behavior)
        limit = step.template.active_deadline_seconds
        if isinstance(limit, int) and duration > limit:
            duration, report = limit, _reports.killed(node.id)
        if duration != float("inf"):
            self._after(duration, partial(self._end, report))

    def _stop(self, key: StepKey) -> None:
        if self._real is not None and key.node_id in self.attempts:
            self._real.stop(key)
        stopped = _reports.killed(key.node_id, "main: Error (exit code 143)")
        if key.node_id in self.attempts:
            self._end(stopped)
        else:
            self._report(stopped)

    def _end(self, report: StepReport) -> None:
        attempt = self.attempts[report.node_id]
        if attempt.ended is None:
            attempt.ended = next(self._serial)
            self._running -= 1
            self._report(structs.replace(report, finished_at=to_timestamp(self.now)))

    def _report(self, report: StepReport) -> None:
        self._reports[report.node_id] = report
        self._inbox.append(report)

    def _follow_suspensions(self, changed: set[str]) -> None:
        nodes = self.workflow.status.nodes
        gates = (nodes[key] for key in changed if nodes[key].type == NodeType.SUSPEND)
        for node in sorted(gates, key=lambda node: node.name):
            attempt = self.attempts.get(node.id)
            if attempt is None and steering.awaits_resume(node):
                self.attempts[node.id] = Attempt(next(self._serial))
                if scripted := self._script.next_for(self.workflow, node, by_name=True):
                    self._after(_length(scripted[1]), partial(self._resume, node, *scripted))
            elif attempt and attempt.ended is None and node.phase in COMPLETED:
                attempt.ended = next(self._serial)

    def _resume(self, node: Node, name: str, behavior: Behavior) -> None:
        if not isinstance(behavior, Succeed | Fail | Error):
            raise faulty(f"'{name}' is a suspend step: it can only succeed or fail", "steps", name)
        if not steering.awaits_resume(node):
            return
        outputs = {} if isinstance(behavior, Error) else behavior.outputs
        declared = node.outputs.parameters if node.outputs else []
        _reports.refuse_undeclared(name, "parameter", outputs, [each.name for each in declared])
        inputs = node.inputs.parameters if node.inputs else []
        values = NodeValues(
            phase={Succeed: Phase.SUCCEEDED, Fail: Phase.FAILED}.get(type(behavior), Phase.ERROR),
            message="" if isinstance(behavior, Succeed) else behavior.message,
            output_parameters={k: _reports.filled(v, inputs, name) for k, v in outputs.items()},
        )
        try:
            self._edit(lambda found: steering.set_nodes(found, self.now, f"id={node.id}", values))
        except Refused as error:
            raise faulty(f"step '{name}': {error}", "steps", name) from None
        self.attempts[node.id].ended = next(self._serial)

    def _acquire(self, claim: Claim) -> None:
        slots = parallelism_locks(self._config, self.workflow.metadata.namespace)
        for lock in (lock for lock in claim.locks if not is_mutex(lock)):
            _, kind, rest = split_lock(lock)
            name, _, key = rest.partition("/")
            size = "1"  # One workflow needs one slot, and no database says what a size is.
            if kind == "ConfigMap" and lock not in slots:
                source = self._sources.find(ConfigMap, name)
                size = source.data.get(key, "").strip() if source else ""
            if not (size.isascii() and size.isdigit()):
                raise faulty(f"a semaphore needs the ConfigMap '{name}', with a size in '{key}'")
            self._locks.set_limit(lock, int(size))
        self._locks.request(claim, self._hear)

    def _hear(self, answer: LockAnswer) -> None:
        self._inbox.append(answer)

    def _look_up(self, lookup: effects.Lookup) -> Any:
        match lookup:
            case effects.ReadConfigMap(_, name):
                return self._sources.find(ConfigMap, name)
            case effects.ReadTemplate(name, is_cluster_wide):
                return self._sources.template(name, is_cluster_wide)
            case effects.ReadEstimates():
                return 0
            case effects.ReadCache(cache, key):
                return self._cache.get((cache, key)) or self._given_entry(cache, key)
            case effects.WriteCache(cache, key, text):
                entry = self._cache[cache, key] = msgspec.json.decode(text, type=effects.CacheEntry)
                entry.creation_timestamp = to_timestamp(self.now)
        return None

    def _given_entry(self, cache: str, key: str) -> effects.CacheEntry | None:
        from tiphys.spec.reading import decode

        given = self._sources.find(ConfigMap, cache)
        text = given.data.get(key) if given else None
        return decode(text, effects.CacheEntry, strict=False) if text else None

    def _real_steps(self) -> "RealSteps":
        if self._real is None:
            from tiphys.testing._real import RealSteps

            objects = [document.resource for document in self._sources.documents]
            self._real = RealSteps(self.workflow.metadata, objects, self._config)
        return self._real


def _length(behavior: Behavior) -> float:
    return to_duration(behavior.duration or 0)
