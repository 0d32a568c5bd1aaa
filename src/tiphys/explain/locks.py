"""Who holds the lock, or the controller's slots, that something waits for."""

from collections.abc import Iterator

from tiphys.explain.answer import Finding, Kind
from tiphys.explain.indexed_run import IndexedRun
from tiphys.operations.written import listed, path_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node, Phase


def recorded_locks(workflow: Workflow, *, held: bool) -> Iterator[tuple[str, str]]:
    """Each lock that the workflow holds, or else waits for, with each holder that it records."""
    status = workflow.status.synchronization
    if status and status.mutex:
        for mutex in status.mutex.holding if held else status.mutex.waiting:
            yield mutex.mutex, mutex.holder
    if status and status.semaphore:
        for semaphore in status.semaphore.holding if held else status.semaphore.waiting:
            yield from ((semaphore.semaphore, holder) for holder in semaphore.holders or [""])


class Holders:
    """A waiter's record dates from when it last asked. The holders' own records are newer."""

    def __init__(self, run: IndexedRun) -> None:
        self._run = run
        self._notes: dict[str, str] = {}
        self._present: dict[str, list[tuple[Workflow, str]]] = {}
        workflows = {_key(each): each for each in (*(run.others or ()), run.workflow)}
        for workflow in workflows.values():
            if workflow.status.phase not in COMPLETED:
                for lock, holder in recorded_locks(workflow, held=True):
                    self._present.setdefault(lock, []).append((workflow, holder))
        self._granted = {
            (lock, holder.rpartition("/")[2])
            for lock, holder in recorded_locks(run.workflow, held=True)
        }

    def has(self, node: Node, lock: str) -> bool:
        return (lock, node.id) in self._granted

    def describe_wait(self, node: Node | None, lock: str) -> Finding:
        if lock not in self._notes:
            self._notes[lock] = self._about_holders(lock)
        return self._run.finding(node, Kind.LOCK, f"waits for the lock {lock}", [self._notes[lock]])

    def describe_postponement(self) -> Finding:
        running = [_key(w) for w in self._run.others or () if w.status.phase == Phase.RUNNING]
        details = ["The controller's settings have parallelism or namespaceParallelism."]
        details.append(f"Running now: {listed(running)}." if running else "")
        summary = "waits for other workflows to end"
        return self._run.finding(None, Kind.PARALLELISM, summary, details)

    def _about_holders(self, lock: str) -> str:
        if present := self._present.get(lock):
            return f"Held by {listed([self._name(*each) for each in present])}."
        awaited = recorded_locks(self._run.workflow, held=False)
        if earlier := [holder for name, holder in awaited if name == lock and holder]:
            return f"When it last asked, it was held by {listed(earlier)}."
        return "No holder is on record. Its limit may be 0, or an earlier waiter goes first."

    def _name(self, workflow: Workflow, holder: str) -> str:
        whole = "this workflow" if workflow is self._run.workflow else _key(workflow)
        last = holder.rpartition("/")[2]
        if last == workflow.metadata.name:
            return whole
        node = workflow.status.nodes.get(last)
        return f"{path_of(workflow, node) if node else last} in {whole}"


def _key(workflow: Workflow) -> str:
    return f"{workflow.metadata.namespace}/{workflow.metadata.name}"
