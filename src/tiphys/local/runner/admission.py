"""Bounds on how many steps start, and run, at once. A step that waits costs only a queue entry."""

from collections import deque
from collections.abc import Callable

from tiphys.local.supervisor.jobs import descriptor_limit
from tiphys.pods.needs import runs_executor
from tiphys.spec.types.template import Template

STARTING_AT_ONCE = 32
# Each http or data step is an interpreter of some 30 MB.
TASKS_AT_ONCE = 32
# A running step costs its supervisor a journal and up to two pipes for each container.
_DESCRIPTORS_PER_STEP = 5


class _Lane:
    def __init__(self, limit: int) -> None:
        self.room = limit
        self.waiting: deque[Callable[[Ticket], bool]] = deque()


class Ticket:
    def __init__(self, admission: "Admission", lane: _Lane) -> None:
        self._admission = admission
        self._lane: _Lane | None = lane
        self._starting = True

    def started(self) -> None:
        if self._starting:
            self._starting = False
            self._admission.room += 1
            self._admission.admit()

    def ended(self) -> None:
        if self._lane:
            self._lane.room += 1
            self._lane = None
            self.started()
            self._admission.admit()


class Admission:
    def __init__(self) -> None:
        self.room = STARTING_AT_ONCE
        self._containers = _Lane(max(descriptor_limit() // _DESCRIPTORS_PER_STEP - 32, 8))
        self._tasks = _Lane(TASKS_AT_ONCE)
        # Two copies of a plugin would want the same port of the host.
        self._plugins = _Lane(1)

    def queue(
        self, template: Template, begin: Callable[[Ticket], bool], *, starts_plugins: bool
    ) -> None:
        """`begin` is called when there is room, and says whether it still wanted it."""
        if starts_plugins:
            lane = self._plugins
        else:
            lane = self._tasks if runs_executor(template) else self._containers
        lane.waiting.append(begin)
        self.admit()

    def admit(self) -> None:
        for lane in (self._plugins, self._tasks, self._containers):
            while lane.waiting and lane.room and self.room:
                if lane.waiting.popleft()(Ticket(self, lane)):
                    lane.room -= 1
                    self.room -= 1
