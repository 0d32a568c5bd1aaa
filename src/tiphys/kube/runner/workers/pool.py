"""Deciding where each step of one run goes: to a worker, or to a pod of its own.

Either decision is stored before it is acted on, so that no two leaders decide differently.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.kube.runner.cache import CachedPod
from tiphys.kube.runner.workers import sizing
from tiphys.kube.runner.workers.fleet import Fleet, MakePod
from tiphys.kube.runner.workers.worker import SharedStep, Worker
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.pods import needs
from tiphys.pods.report import STOPPED
from tiphys.pods.workers.containers import CannotShare, Form, form_of
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec import reuse

_MOST_PLACED = 2000  # The record is an annotation, of which an object may have 256 KiB.
_LONGEST_REASON = 300
_FAILURES = 3  # Of workers in a row to start, if some of their shape has before.
_ENDING_SECONDS = 10


class Pool:
    """A `Placer`. The methods of steps return False for a step that is not the pool's."""

    def __init__(
        self,
        run: WorkflowRun,
        stored: reuse.Placements | None,
        make_pod: MakePod,
        start_own: Callable[[Step], None],
        count_pods: Callable[[], int],
    ) -> None:
        self.is_due = False
        self.wake: Callable[[], None] = lambda: None
        self._run, self._start_own, self._count_pods = run, start_own, count_pods
        self._is_recorded = stored is not None
        self._record = stored or reuse.Placements(reuse.PLACEMENTS_FORMAT, run.number)
        self._fleet = Fleet(run, self, make_pod, self._record.use, self._ask_for_save)
        self._steps: dict[str, SharedStep] = {}
        self._waiting = defaultdict[str, dict[str, SharedStep]](dict)  # By shape, then by node.
        self._for_own: dict[str, SharedStep] = {}  # They wait for a save, or for room.
        self._stored_own = set(self._record.own)
        self._saving: tuple[list[tuple[SharedStep, Worker]], set[str], set[str]] = (
            [],
            set(),
            set(),
        )
        self._failures: dict[str, int] = {}  # By shape. One that never had a worker is absent.
        self._is_used = stored is not None
        self._alarm: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        for name, placed in self._record.workers.items():
            worker = self._fleet.add(name)
            self._fleet.listed.add(name)
            for node_id in (run.workflow.name + suffix for suffix in placed):
                self._steps[node_id] = SharedStep(node_id, is_recorded=True, is_stored=True)
                worker.add(self._steps[node_id])
            worker.pod.adopt()

    # For the controller's saves.

    def is_starving(self) -> bool:
        placed = (s for w in self._fleet.workers.values() for s in w.steps.values())
        return 2 * sum(not each.is_stored for each in placed) >= self._placed()

    def expect(self, step: Step) -> None:
        if step.node_id in self._steps or not self._may_share(step):
            return
        self._is_used = True
        shared = self._steps[step.node_id] = SharedStep(step.node_id, step)
        context = self._run.context
        is_known = step.template.plugin is None and (self._is_recorded or not step.is_resumed)
        if is_known:
            with suppress(PortError):  # It is tried again below, with what must be looked up.
                self._enqueue(shared, form_of(step, context.config, context.installation, {}, ()))
                return
        context.spawn(self._prepare(shared, step))

    def expect_release(self, key: StepKey) -> None:
        if shared := self._steps.get(key.node_id):
            shared.is_finished = True
        if not (shared and shared.worker and shared.worker.is_agent):
            # The step may have changed a Secret, which a new pod would see at once.
            for worker in list(self._fleet.workers.values()):
                if worker.is_agent and worker.reads_secrets:
                    worker.is_spent = True
                    self._fleet.review(worker, is_wanted=False)

    def record(self) -> str:
        if not self._is_used:
            return ""
        listed, placed, name = dict[str, list[str]](), [], self._run.workflow.name
        for worker in self._fleet.workers.values():
            steps = [each for each in worker.steps.values() if not each.is_finished]
            if steps or not worker.is_spent:
                listed[worker.name] = [each.node_id.removeprefix(name) for each in steps]
            for shared in steps:
                shared.is_recorded = True
                placed += [] if shared.is_stored else [(shared, worker)]
        self._fleet.listed |= listed.keys()
        self._record.saves += 1
        self._saving, self.is_due = (placed, set(listed), set(self._record.own)), False
        use = self._record.use
        rounded = structs.replace(
            use, ready=round(use.ready, 2), busy=round(use.busy, 2), saved=round(use.saved, 2)
        )
        return msgspec.json.encode(
            structs.replace(self._record, workers=listed, use=rounded)
        ).decode()

    def confirm(self) -> None:
        if not self._is_used:
            return
        placed, self._fleet.listed, self._stored_own = self._saving
        for shared, worker in placed:
            if shared.worker is worker:
                shared.is_stored = True
                worker.push(shared)
        for worker in [each for each in self._fleet.workers.values() if each.is_spent]:
            self._fleet.review(worker, is_wanted=False)
        self._start_own_pods()

    # What the controller asks for.

    def start(self, step: Step) -> bool:
        self.expect(step)
        if (shared := self._steps.get(step.node_id)) is None:
            if not self._must_wait_for_own(step):
                return False
            shared = self._for_own[step.node_id] = SharedStep(step.node_id, step)
            self._steps[step.node_id] = shared
        shared.is_started, shared.since = True, self._loop.time()
        if shared.step is None:  # An earlier leader placed it, and may not have sent it.
            shared.step = step
            self._run.context.spawn(self._prepare(shared, step))
        if shared.report is not None:
            self._run.deliver(shared.report)
        if shared.worker is not None:
            shared.worker.push(shared)
            if not shared.is_recorded:
                self._ask_for_save()
        elif shared.node_id in self._for_own:
            self._start_own_pods()
        elif shared.form is not None:
            self._review_soon(0)
        return True

    def adopt(self, key: StepKey) -> bool:
        if (shared := self._steps.get(key.node_id)) and shared.report is not None:
            self._run.deliver(shared.report)
        return shared is not None

    def stop(self, key: StepKey) -> bool:
        if (shared := self._steps.get(key.node_id)) is None:
            return False
        shared.is_stopped = True
        if shared.worker is not None:
            shared.worker.push(shared)
            return True
        self._forget(shared)
        return False  # An earlier leader may have given it a pod, which must then be ended.

    def release(self, key: StepKey) -> bool:
        if (shared := self._steps.get(key.node_id)) is None:
            return False
        worker = shared.worker
        self._forget(shared)
        if worker is not None:
            worker.release(shared)
            self.worker_changed(worker)
        return worker is not None

    async def end(self) -> None:
        """The workflow has ended. What is left after a while is the runner's, as any other pod."""
        self._fleet.listed.clear()
        for worker in list(self._fleet.workers.values()):
            for shared in list(worker.steps.values()):
                worker.release(shared)
            self._fleet.retire(worker)
            self._fleet.review(worker, is_wanted=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(_ENDING_SECONDS if self._fleet.workers else 0):
                await self._fleet.is_empty.wait()

    def close(self) -> None:
        self._fleet.close()
        if self._alarm is not None:
            self._alarm.cancel()

    # For the runner.

    def notice(self, cached: CachedPod) -> None:
        """A worker that no record lists is of a leader who was lost before it could use it."""
        if cached.metadata.name not in self._fleet.workers:
            self._fleet.listed.add(cached.metadata.name)  # That leader's save may yet land.
            self._fleet.retire(self._fleet.add(cached.metadata.name))

    def retire_idle(self) -> None:
        for worker in self._fleet.idle():
            self._fleet.retire(worker)

    def stop_sharing(self, why: str) -> None:
        if self._is_used:
            self._give_own_pods(reuse.ALL_TEMPLATES, why)

    # For the workers.

    def worker_changed(self, worker: Worker) -> None:
        if self._run.is_closed:
            return
        if worker.ready_at and worker.end is None:
            self._failures[worker.shape] = 0
        waiting = self._waiting.get(worker.shape, {})
        self._fill(worker, waiting)
        self._fleet.review(worker, is_wanted=bool(waiting))
        if worker.is_spent or not waiting:
            self._review_soon(0 if worker.is_spent else sizing.PATIENCE_SECONDS)

    def worker_waits(self, worker: Worker, pending: StepReport) -> None:
        """Why it does not start is why its steps do not, unless another worker serves them."""
        if not any(each.ready_at for each in self._fleet.of_shape(worker.shape)):
            for shared in self._waiting.get(worker.shape, {}).values():
                latest = structs.replace(pending, node_id=shared.node_id, host_node_name="")
                if latest != shared.report and shared.is_started:
                    shared.report = latest
                    self._run.deliver(latest)

    def worker_failed(self, worker: Worker, why: str, *, is_unreachable: bool = False) -> None:
        """A pod of its own then either runs the step, or fails in the words that users know."""
        if is_unreachable:
            self._run.context.unattachable[self._run.workflow.namespace] = why
        self._failures[worker.shape] = self._failures.get(worker.shape, _FAILURES) + 1
        if is_unreachable or self._failures[worker.shape] > _FAILURES:
            steps = [each.step for each in self._waiting.get(worker.shape, {}).values()]
            for name in {step.template.name for step in steps if step}:
                self._give_own_pods(name, why)

    def step_found(self, worker: Worker, node_id: str) -> SharedStep | None:
        """Its node has finished, and the order to release it was lost."""
        if node_id in self._steps:
            return None
        shared = self._steps[node_id] = SharedStep(node_id, is_recorded=True, is_finished=True)
        worker.add(shared)
        return shared

    def step_ended(self, worker: Worker, seconds: float) -> None:
        self._fleet.note_step(worker, seconds)

    def step_returned(self, shared: SharedStep, why: str) -> None:
        step = shared.step
        if step is None or shared.is_stopped:
            self._forget(shared)
            if shared.is_stopped:
                self._run.deliver(STOPPED.report(shared.node_id))
        elif shared.form is not None:  # Otherwise it is being prepared, and goes on from there.
            if why:
                self._give_own_pods(step.template.name, why)
            self._enqueue(shared, shared.form)

    # Deciding.

    def _may_share(self, step: Step) -> bool:
        template = step.template
        wish = reuse.asks_for_reuse(template, step.settings, step.workflow.annotations)
        if needs.is_agent_work(template):
            wish = wish is not False and not self._run.context.config.disable_agent_pod_creation
        return bool(wish) and not reuse.why_own_pod(template)

    def _is_own(self, step: Step, marks: set[str] | dict[str, str]) -> bool:
        return step.template.name in marks or reuse.ALL_TEMPLATES in marks

    async def _prepare(self, shared: SharedStep, step: Step) -> None:
        context, why = self._run.context, ""
        make = partial(form_of, step, context.config, context.installation)
        try:
            if not self._is_recorded and step.is_resumed and await self._run.has_begun(step):
                raise PortError("a step of it began before workers were in use")
            form = await self._run.creator.build(step, make)
        except PortError as error:
            form, why = None, str(error)
            is_lasting = isinstance(error, CannotShare)
        if self._steps.get(shared.node_id) is not shared or self._run.is_closed:
            return
        if shared.worker is not None:
            shared.form = form
            if form is None and shared.state is None:  # It can neither be sent nor go elsewhere.
                shared.is_stopped = True
            shared.worker.push(shared)
        elif form is not None:
            self._enqueue(shared, form)
        else:
            if is_lasting:  # Every leader finds the same, so nothing needs to be stored first.
                self._record.notes[step.template.name] = why
                shared.is_stored = True
            else:
                self._give_own_pods(step.template.name, why)
            self._for_own[shared.node_id] = shared
            self._start_own_pods()

    def _enqueue(self, shared: SharedStep, form: Form) -> None:
        assert shared.step is not None
        context = self._run.context
        if why := context.why_no_workers or context.unattachable.get(self._run.workflow.namespace):
            self._record.own.setdefault(shared.step.template.name, why[:_LONGEST_REASON])
        shared.form = form
        if self._is_own(shared.step, self._record.own):
            self._for_own[shared.node_id] = shared
            self._start_own_pods()
            return
        waiting = self._waiting[form.shape]
        if not waiting and self._placed() < _MOST_PLACED:
            # The one that served last, so that any which are not needed fall idle.
            free = [each for each in self._fleet.of_shape(form.shape) if each.has_room]
            if worker := max(free, key=lambda each: (bool(each.steps), each.served), default=None):
                self._place(shared, worker)
                self._fleet.review(worker, is_wanted=False)
                return
        waiting[shared.node_id] = shared
        self._review_soon(0)

    def _fill(self, worker: Worker, waiting: dict[str, SharedStep]) -> None:
        while waiting and worker.has_room and self._placed() < _MOST_PLACED:
            self._place(waiting.pop(next(iter(waiting))), worker)

    def _place(self, shared: SharedStep, worker: Worker) -> None:
        shared.report = None
        worker.add(shared)
        if shared.is_started:
            self._ask_for_save()

    def _placed(self) -> int:
        return sum(each.busy for each in self._fleet.workers.values())

    def _give_own_pods(self, template: str, why: str) -> None:
        self._record.own.setdefault(template, why[:_LONGEST_REASON])
        for waiting in self._waiting.values():
            for shared in list(waiting.values()):
                if shared.step and self._is_own(shared.step, self._record.own):
                    self._for_own[shared.node_id] = waiting.pop(shared.node_id)
        self._start_own_pods()

    def _must_wait_for_own(self, step: Step) -> bool:
        return bool(self._fleet.workers) and not self._has_room(step)

    def _start_own_pods(self) -> None:
        for shared in [each for each in self._for_own.values() if each.is_started]:
            step = shared.step
            assert step is not None
            is_decided = shared.is_stored or not self._may_share(step)
            if not (is_decided or self._is_own(step, self._stored_own)):
                self._ask_for_save()
            elif self._has_room(step):
                self._forget(shared)
                self._start_own(step)

    def _has_room(self, step: Step, *, for_worker: bool = False) -> bool:
        """Under `parallelism` an idle worker makes way, and the new pod waits for that."""
        workers = [each for each in self._fleet.workers.values() if not each.is_agent]
        limit = step.settings.parallelism
        if (
            not limit
            or self._count_pods() + len(workers) < limit
            or needs.is_agent_work(step.template)
        ):
            return True
        spare = [
            w for w in workers if not w.busy and not (self._waiting.get(w.shape) and not w.is_spent)
        ]
        if spare and not any(each.is_spent for each in spare):
            spare[0].is_spent = True
            self._fleet.review(spare[0], is_wanted=False)
        # With none to wait for, it is the engine that allows one more, as when daemons fill it.
        return not spare and not (for_worker and workers)

    def _review_soon(self, seconds: float) -> None:
        due = self._loop.time() + seconds
        if self._alarm is None or due < self._alarm.when():
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = self._loop.call_at(due, self._review)

    def _review(self) -> None:
        self._alarm = None
        if self._run.is_closed:
            return
        self._start_own_pods()
        for shape, waiting in list(self._waiting.items()):
            for worker in self._fleet.of_shape(shape):
                self._fill(worker, waiting)
            if not waiting:
                del self._waiting[shape]
                continue
            started = [each for each in waiting.values() if each.is_started]
            wanted = sizing.workers_wanted(started, self._fleet.of_shape(shape), self._loop.time())
            for shared in started[: max(wanted, 0) if self._placed() < _MOST_PLACED else 0]:
                if shared.step and shared.form and self._has_room(shared.step, for_worker=True):
                    self._fleet.create(shared.form, shared.step)
        for worker in list(self._fleet.workers.values()):
            self._fleet.review(worker, is_wanted=worker.shape in self._waiting)
        if self._waiting or self._for_own:
            self._review_soon(sizing.PATIENCE_SECONDS / 2)

    def _forget(self, shared: SharedStep) -> None:
        self._steps.pop(shared.node_id, None)
        self._for_own.pop(shared.node_id, None)
        if shared.form is not None:
            self._waiting.get(shared.form.shape, {}).pop(shared.node_id, None)

    def _ask_for_save(self) -> None:
        self.is_due = self._is_used = True
        self.wake()
