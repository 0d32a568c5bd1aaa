"""The workers of one run: making them, letting them go, and counting what they did."""

import asyncio
from collections.abc import Callable

from msgspec import structs

from tiphys.kube.runner.step import PodStep
from tiphys.kube.runner.workers.worker import Owner, Worker
from tiphys.kube.runner.workflow_run import WorkflowRun
from tiphys.pods.workers.containers import Form, worker_manifest
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.reuse import Use

_IDLE_SECONDS = 5
_IDLE_UNDER_QUOTA_SECONDS = 0.2  # Just long enough for the next step of a chain to come.
_RETIRING_SECONDS = 15  # After that, its pod is ended for it.
_LETTERS = "bcdfghjklmnpqrstvwxz2456789"

MakePod = Callable[[str, Callable[[StepReport], None]], PodStep]


class Fleet:
    def __init__(
        self,
        run: WorkflowRun,
        owner: Owner,
        make_pod: MakePod,
        use: Use,
        delist: Callable[[], None],
    ) -> None:
        """`delist` asks for a save, which will leave out the workers that are spent."""
        self.workers: dict[str, Worker] = {}
        self.listed: set[str] = set()  # Another leader may yet give these a step.
        self.is_empty = asyncio.Event()
        self._run, self._owner, self._make_pod = run, owner, make_pod
        self._use, self._delist = use, delist
        self._alarms: dict[str, asyncio.TimerHandle] = {}
        self._overdue: set[str] = set()
        self._counted_until: dict[str, float] = {}
        self._loop = asyncio.get_running_loop()

    def of_shape(self, shape: str) -> list[Worker]:
        return [each for each in self.workers.values() if each.shape == shape and not each.is_spent]

    def add(self, name: str, form: Form | None = None) -> Worker:
        self.workers[name] = Worker(self._run, self._owner, name, self._make_pod, form)
        self.is_empty.clear()
        return self.workers[name]

    def create(self, form: Form, step: Step) -> None:
        """A name is never used twice, so a worker that is not found has been lost."""
        run, context = self._run, self._run.context
        letters = "".join(context.client.random.choices(_LETTERS, k=8))
        name = f"{run.workflow.name}-worker-{letters}"
        step = structs.replace(step, name=name, node_id=name)
        manifest = worker_manifest(form, step, context.config, context.installation, run.number)
        self.add(name, form).pod.start(step, manifest)

    def review(self, worker: Worker, *, is_wanted: bool) -> None:
        """It `is_wanted` if steps of its shape wait."""
        if self.workers.get(worker.name) is not worker:
            return
        if worker.end is not None:
            # Its pod must say what became of each step that any save, even a late one, gives it.
            if not worker.steps and worker.name in self.listed:
                self._delist()
            elif not worker.steps:
                self._let_go(worker)
        elif worker.is_retiring:
            if worker.name in self._overdue:
                self._force(worker)
        elif worker.is_spent and not worker.steps:
            self.retire(worker)
        elif worker.steps or is_wanted:
            self._cancel_alarm(worker)
        elif worker.name not in self._alarms:
            is_tight = self._run.quota.has_waiters(self._run.workflow.namespace)
            seconds = _IDLE_UNDER_QUOTA_SECONDS if is_tight else _IDLE_SECONDS
            self._alarms[worker.name] = self._loop.call_later(seconds, self.retire, worker)

    def idle(self) -> list[Worker]:
        return [self.workers[name] for name in self._alarms if not self.workers[name].is_retiring]

    def retire(self, worker: Worker) -> None:
        self._cancel_alarm(worker)
        worker.retire()
        seconds = _RETIRING_SECONDS if worker.ready_at or not worker.is_new else 0
        self._alarms[worker.name] = self._loop.call_later(seconds, self._force, worker)

    def note_step(self, worker: Worker, seconds: float) -> None:
        use, saved = self._use, worker.ready_at - worker.created_at if worker.is_new else 0
        use.workers += worker.is_new and not worker.served
        use.steps += 1
        use.busy += 0 if worker.is_agent else seconds
        use.saved += saved if worker.served else 0
        if meter := self._run.context.meter:
            namespace = self._run.workflow.namespace
            meter.count("worker_steps_total", namespace=namespace)
            meter.add("worker_saved_seconds", saved if worker.served else 0, namespace=namespace)
            if worker.is_new and not worker.served:
                meter.count("workers_total", namespace=namespace)
            if not worker.is_agent:
                meter.add("worker_busy_seconds", seconds, namespace=namespace)
        worker.served += 1
        self._count_time(worker)

    def close(self) -> None:
        for worker in self.workers.values():
            self._cancel_alarm(worker)
            worker.disconnect()

    def _force(self, worker: Worker) -> None:
        """Only a worker that no stored record lists can be ended without asking it."""
        self._overdue.add(worker.name)
        if worker.name in self.listed:
            self._delist()
        elif self._run.context.leadership.is_held() and not worker.steps:
            self._let_go(worker)

    def _let_go(self, worker: Worker) -> None:
        self._cancel_alarm(worker)
        self._count_time(worker)
        worker.disconnect()
        worker.pod.release(discard=worker.is_new and not worker.served and worker.is_retiring)
        del self.workers[worker.name]
        self._overdue.discard(worker.name)
        self._counted_until.pop(worker.name, None)
        if not self.workers:
            self.is_empty.set()
        self._owner.worker_changed(worker)

    def _count_time(self, worker: Worker) -> None:
        if worker.ready_at and not worker.is_agent:
            now = self._loop.time()
            seconds = now - self._counted_until.get(worker.name, worker.ready_at)
            self._counted_until[worker.name] = now
            self._use.ready += seconds
            if meter := self._run.context.meter:
                meter.add("worker_ready_seconds", seconds, namespace=self._run.workflow.namespace)

    def _cancel_alarm(self, worker: Worker) -> None:
        if alarm := self._alarms.pop(worker.name, None):
            alarm.cancel()
