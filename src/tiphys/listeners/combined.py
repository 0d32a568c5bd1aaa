"""Several listeners as one."""

from collections.abc import Collection

from tiphys.ports.listener import Listener, MetricSample
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


class Listeners(Listener):
    def __init__(self, *listeners: Listener) -> None:
        self._listeners = listeners

    def loaded(self, workflow: Workflow) -> None:
        for listener in self._listeners:
            listener.loaded(workflow)

    def operated(self, workflow: ObjectMeta, seconds: float, saving_seconds: float) -> None:
        for listener in self._listeners:
            listener.operated(workflow, seconds, saving_seconds)

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        for listener in self._listeners:
            listener.saved(workflow, changed_nodes)

    def deleted(self, workflow: ObjectMeta) -> None:
        for listener in self._listeners:
            listener.deleted(workflow)

    def left(self, workflow: ObjectMeta) -> None:
        for listener in self._listeners:
            listener.left(workflow)

    def metric(self, workflow: ObjectMeta, sample: MetricSample) -> None:
        for listener in self._listeners:
            listener.metric(workflow, sample)

    def locks_changed(self, lock: str, holders: int, waiters: int) -> None:
        for listener in self._listeners:
            listener.locks_changed(lock, holders, waiters)

    def queue(self, name: str, event: str, seconds: float = 0) -> None:
        for listener in self._listeners:
            listener.queue(name, event, seconds)

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        for listener in self._listeners:
            listener.fault(workflow, error)

    def cron(self, cron: ObjectMeta, event: str, detail: str) -> None:
        for listener in self._listeners:
            listener.cron(cron, event, detail)
