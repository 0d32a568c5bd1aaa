"""One load of one workflow: observe, advance, store, and only then act."""

import asyncio
from collections.abc import Callable
from functools import partial

from tiphys.base.backoff import persist
from tiphys.base.errors import Conflict, PortError, Unavailable
from tiphys.controller.context import ControllerContext
from tiphys.controller.locks.holdings import Holdings
from tiphys.controller.observability.unanswered_saves import UnansweredSaves
from tiphys.engine.effects import (
    AcquireLocks,
    AdoptStep,
    Answer,
    CreateClaims,
    Effect,
    Lookup,
    Observation,
    ReleaseLocks,
    ReleaseStep,
    StartStep,
    StopStep,
)
from tiphys.engine.outcome import Outcome
from tiphys.engine.run import Ready, Run
from tiphys.operations.collected import wants_finalizer
from tiphys.ports.listener import MetricSample
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import ArtifactGCStatus

# Other workflows get the event loop after this much work, which is some 20 ms.
_TURNS_PER_SLICE = 250
# A save is followed by a pause of this many times its length, so that the next covers more.
_PAUSE_PER_SAVE = 8
# The turns of a burst share one read of the settings, which in a home takes four queries.
_SETTINGS_SECONDS = 0.1
_CAN_WAIT = (AdoptStep, ReleaseStep, MetricSample)


class Operation:
    """Raises Conflict when the stored workflow has changed. Memory is then dropped, not merged."""

    def __init__(
        self,
        context: ControllerContext,
        workflow: Workflow,
        config: Config,
        holdings: Holdings,
        unanswered: UnansweredSaves,
        is_outdated: Callable[[], bool],
    ) -> None:
        self._context = context
        self._workflow = workflow
        self._holdings = holdings
        self._unanswered = unanswered
        self._is_outdated = is_outdated
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self._inbox: list[Observation] = []
        self._asking: set[asyncio.Task[None]] = set()
        self._stored_summary = self._summary()
        self._stored_size = len(workflow.status.nodes)
        self._unsaved: set[str] = set()
        self._effects: list[Effect] = []
        self._under_way: set[str] = set()  # The nodes whose steps the runner has.
        self._waiting_starts = 0
        self._is_urgent = False
        self._dirty_since: float | None = None
        self._earliest_save = self._turn_began = self._settings_expire = 0.0
        self.run = Run(workflow, config, context.host)
        self._steps = context.runner.open(workflow.metadata, self.run.context.number, self._observe)
        self._placer = self._steps.placer
        if self._placer is not None:
            self._placer.wake = self.wake

    def wake(self) -> None:
        self._woken.set()

    async def to_the_end(self) -> None:
        self._holdings.follow(self._observe)
        try:
            while (verdict := await self._turn()) is None:
                pass
            await self._end(verdict.phase)
        finally:
            self._holdings.follow(None)
            for task in self._asking:
                task.cancel()
            await self._steps.close()
            self.run.discard()
            del self._workflow  # The runner's steps and this refer to each other.

    def _observe(self, observation: Observation) -> None:
        self._inbox.append(observation)
        self._woken.set()

    async def _turn(self) -> Outcome | None:
        if self._settings_expire <= self._loop.time():
            self.run.context.config = await self._context.config_of(self._workflow.metadata)
            self._settings_expire = self._loop.time() + _SETTINGS_SECONDS
        if self._is_outdated():
            raise Conflict("the workflow has been changed from outside")
        self._woken.clear()
        self._turn_began = self._loop.time()
        observations, self._inbox = self._inbox, []
        ready = self.run.advance(observations, self._context.clock(), _TURNS_PER_SLICE)
        self._collect(ready)
        if ready.verdict is not None:
            return ready.verdict
        save_time = self._save_time(ready.is_settled)
        if save_time is None:
            await self._act()
        elif save_time <= self._loop.time():
            await self._save()
            await self._act()
            save_time = None
        await self._rest(ready.is_settled, ready.wake_time, save_time)
        return None

    def _collect(self, ready: Ready) -> None:
        for lookup in ready.lookups:
            task = asyncio.create_task(self._ask(lookup))
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
        if ready.has_begun:
            self._add_finalizer()
        self._effects += ready.effects
        for effect in ready.effects:
            if isinstance(effect, ReleaseStep):
                self._under_way.discard(effect.key.node_id)
                if self._placer is not None:
                    self._placer.expect_release(effect.key)
            elif isinstance(effect, StartStep):
                self._waiting_starts += 1
                if self._placer is not None:
                    self._placer.expect(effect.step)
        self._unsaved |= ready.changed
        self._is_urgent = (
            self._is_urgent
            or len(self._workflow.status.nodes) != self._stored_size
            or not all(isinstance(effect, _CAN_WAIT) for effect in ready.effects)
        )
        ready.effects.clear()  # A step's request is large, and must not be held through the rest.

    async def _ask(self, lookup: Lookup) -> None:
        if not isinstance(lookup, CreateClaims):
            self._observe(await self._context.lookups.answer(self._workflow.metadata, lookup))
            return
        try:
            await self._steps.create_claims(self.run.context.claims)
        except PortError as error:
            self._observe(Answer(lookup, error=f"pvc create error: {error}"))
        else:
            self._observe(Answer(lookup))

    def _add_finalizer(self) -> None:
        finalizers = self._workflow.metadata.finalizers
        is_wanted = wants_finalizer(self.run.context.spec, self._workflow.status.stored_templates)
        # Kubernetes lets no finalizer be added to an object that has been deleted.
        is_wanted = is_wanted and not self._workflow.metadata.deletion_timestamp
        if is_wanted and keys.ARTIFACT_GC_FINALIZER not in finalizers:
            finalizers.append(keys.ARTIFACT_GC_FINALIZER)
        status = self._workflow.status  # Go clients read this field without a check for nil.
        status.artifact_gc_status = status.artifact_gc_status or ArtifactGCStatus()
        status.artifact_gc_status.not_specified = keys.ARTIFACT_GC_FINALIZER not in finalizers

    def _summary(self) -> tuple[object, ...]:
        """What can change without a node changing."""
        status = self._workflow.status
        return status.phase, status.message, status.synchronization, status.conditions

    def _save_time(self, is_settled: bool) -> float | None:
        now = self._loop.time()
        if self._placer is not None and self._placer.is_due and is_settled:
            return now if self._placer.is_starving() else max(now, self._earliest_save)
        if not self._unsaved and self._summary() == self._stored_summary:
            return None
        if self._dirty_since is None:
            self._dirty_since = now
        is_due = self._is_urgent and is_settled
        due = now if is_due else self._dirty_since + self._context.lazy_save_delay
        # The pause must not idle the runner: it ends when half of the steps are waiting for it.
        is_starving = is_due and self._waiting_starts >= len(self._under_way)
        return due if is_starving else max(due, self._earliest_save)

    async def _save(self) -> None:
        began = self._loop.time()
        changed, self._unsaved = self._unsaved, set()
        if self._placer is not None and (placements := self._placer.record()):
            self._workflow.metadata.annotations[keys.WORKERS] = placements
        try:
            await self._context.store.save(self._workflow, changed)
        except Unavailable:
            samples = [each for each in self._effects if isinstance(each, MetricSample)]
            self._unanswered.note(self._workflow, changed, samples)
            raise
        self._unanswered.clear()
        if self._placer is not None:
            self._placer.confirm()
        ended = self._loop.time()
        taken = ended - began
        pause = min(taken * _PAUSE_PER_SAVE, self._context.lazy_save_delay)
        self._earliest_save = ended + max(taken, pause)
        self._stored_summary = self._summary()
        self._stored_size = len(self._workflow.status.nodes)
        self._dirty_since = None
        self._context.listener.operated(self._workflow.metadata, ended - self._turn_began, taken)
        self._context.listener.saved(self._workflow, changed)

    async def _act(self) -> None:
        effects, self._effects = self._holdings.admit(self._effects), []
        self._is_urgent, self._waiting_starts = False, 0
        for effect in effects:
            match effect:
                case StartStep(step):
                    self._under_way.add(step.node_id)
                    self._steps.start(step)
                case AdoptStep(key):
                    self._under_way.add(key.node_id)
                    self._steps.adopt(key)
                case StopStep(key, force):
                    self._steps.stop(key, force=force)
                case ReleaseStep(key, discard):
                    self._under_way.discard(key.node_id)
                    self._steps.release(key, discard=discard)
                case AcquireLocks(claim):
                    await self._context.locks.acquire(self._workflow.metadata, claim, self._observe)
                case ReleaseLocks(holder):
                    self._context.locks.release(holder)
                case MetricSample():
                    self._context.listener.metric(self._workflow.metadata, effect)

    async def _rest(self, is_settled: bool, alarm: float | None, save_time: float | None) -> None:
        if not is_settled or self._woken.is_set():
            await asyncio.sleep(0)
            return
        waits = [] if save_time is None else [save_time - self._loop.time()]
        if alarm is not None:
            # Never zero: the clock may round to just short of the alarm.
            waits.append(max(alarm - self._context.clock(), 0.001))
        timer = self._loop.call_later(min(waits), self._woken.set) if waits else None
        try:
            await self._woken.wait()
        finally:
            if timer is not None:
                timer.cancel()

    async def _end(self, phase: str) -> None:
        run, context = self.run, self._context
        if run.fault is not None:
            context.listener.fault(self._workflow.metadata, run.fault)
        has_finalizer = keys.ARTIFACT_GC_FINALIZER in self._workflow.metadata.finalizers
        # A finished workflow is never loaded again, so what must not be left behind goes first.
        has_budget = run.context.spec.pod_disruption_budget is not None
        cleans_first = has_finalizer or run.context.claims or has_budget
        if cleans_first:
            await self._save()
            await self._act()
            await self._clean_up(phase)
        self._collect(run.finish(context.clock()))
        if has_finalizer:
            from tiphys.controller.housekeeping.artifact_gc import collect_on_completion

            self._unsaved |= await collect_on_completion(
                context.store, context.runner, self._workflow, context.lookups.own_namespace
            )
        await self._save()
        await self._act()
        if not cleans_first:
            await self._clean_up(phase)

    async def _clean_up(self, phase: str) -> None:
        settings, claims = self.run.context.settings.value, self.run.context.claims
        clean_up = partial(self._steps.clean_up, settings, claims, phase)
        try:
            await persist(clean_up, self._context.random)
        except PortError as error:
            self._context.listener.fault(self._workflow.metadata, error)
