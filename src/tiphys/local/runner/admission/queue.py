"""Which waiting step starts next, within what the machine has.

Each workflow's steps start in their order, and workflows take turns, in all processes of a home.
What an earlier step waits for is set aside for it, so that small steps cannot starve a large one.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.local.runner.admission.capacity import Amount, Ledger, Share, lack_of_room
from tiphys.local.supervisor.jobs import descriptor_limit
from tiphys.pods.needs import runs_executor
from tiphys.spec.types.template import Template

STARTING_AT_ONCE = 32
# Each http or data step is an interpreter of some 30 MB.
TASKS_AT_ONCE = 32
# A running step costs its supervisor a journal and up to two pipes for each container.
_DESCRIPTORS_PER_STEP = 5
_POLL_SECONDS = 0.025  # Nothing tells us that another process's step has ended.
_UNTOLD_SECONDS = 0.5  # A shorter wait is not worth a write of the step's node.


class Lane:
    """A kind of step of which one process can run only so many."""

    def __init__(self, limit: int) -> None:
        self.room = limit


class Waiter(Struct):
    folder: str
    limits: Amount
    request: Callable[[], Amount]  # It is asked once, when the step is next.
    is_wanted: Callable[[], bool]
    begin: Callable[["Ticket"], None]
    tell: Callable[[str], None]  # Why it waits.
    since: float = 0


class _Queue:
    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.waiting: deque[Waiter] = deque()
        self.untold: deque[Waiter] = deque()
        self.since = time.time()  # When the first became the first.
        self.request: Amount | None = None  # The first's.

    def advance(self) -> Waiter:
        waiter, self.request = self.waiting.popleft(), None
        if self.untold and self.untold[0] is waiter:
            self.untold.popleft()
        return waiter


class Ticket:
    def __init__(self, admission: "Admission", lane: Lane, folder: str) -> None:
        self._admission, self._folder = admission, folder
        self._lane: Lane | None = lane
        self._starting = True

    def started(self) -> None:
        if self._starting:
            self._starting = False
            self._admission.room += 1
            if self._admission.room == 1:
                self._admission.admit_soon()

    def ended(self) -> None:
        if self._lane:
            self._lane.room += 1
            self._lane = None
            self.started()
            self._admission.share.running.pop(self._folder, None)
            self._admission.admit_soon()


class Admission:
    def __init__(self, home: Path) -> None:
        self.room = STARTING_AT_ONCE
        self.share = Share()
        self._ledger = Ledger(home)
        self._containers = Lane(max(descriptor_limit() // _DESCRIPTORS_PER_STEP - 32, 8))
        self._tasks = Lane(TASKS_AT_ONCE)
        # Two copies of a plugin would want the same port of the host.
        self._plugins = Lane(1)
        self._queues: dict[tuple[str, Lane, bool], _Queue] = {}  # The oldest `since` comes first.
        self._timer: asyncio.TimerHandle | None = None
        self._is_due = False

    def queue(
        self, workflow: str, template: Template, waiter: Waiter, *, starts_plugins: bool
    ) -> None:
        if starts_plugins:
            lane = self._plugins
        else:
            lane = self._tasks if runs_executor(template) else self._containers
        # A daemon must not wait behind the steps that need it.
        key = workflow, lane, bool(template.daemon)
        queue = self._queues.get(key) or self._queues.setdefault(key, _Queue(lane))
        waiter.since = time.time()
        queue.waiting.append(waiter)
        queue.untold.append(waiter)
        self.admit_soon()

    def admit_soon(self) -> None:
        """Once for all that happens in one turn of the event loop."""
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._admit)

    def _admit(self) -> None:
        self._is_due = False
        if self._timer:
            self._timer.cancel()
        is_settled = True
        try:
            with self._ledger.turn(self.share) as others:
                self._admit_beside(others)
        except BlockingIOError:
            is_settled = False
        except (OSError, PortError):  # Each step then says what is wrong with the home.
            self._admit_beside([])
        if self._queues or not is_settled:
            self._timer = asyncio.get_running_loop().call_later(_POLL_SECONDS, self.admit_soon)

    def _admit_beside(self, others: list[Share]) -> None:
        self.share.waiting = None
        if not self._queues:
            return
        running = (each for share in (self.share, *others) for each in share.running.values())
        taken = sum(running, Amount())
        elsewhere = sorted((each.waiting for each in others if each.waiting), key=lambda w: -w[0])
        turns = deque(self._queues)
        while turns and self.room:
            queue = self._queues[key := turns.popleft()]
            while queue.waiting and not queue.waiting[0].is_wanted():
                queue.advance()
            if not queue.waiting:
                del self._queues[key]
                continue
            if not queue.lane.room:
                continue
            while elsewhere and elsewhere[-1][0] < queue.since:
                taken += elsewhere.pop()[1]
            request = queue.request = queue.request or queue.waiting[0].request()
            if lack := lack_of_room(request, taken, queue.waiting[0].limits):
                self.share.waiting = self.share.waiting or (queue.since, request)
                while queue.untold and queue.untold[0].since < time.time() - _UNTOLD_SECONDS:
                    queue.untold.popleft().tell(lack)
            else:
                self._start(queue.advance(), request, queue.lane)
                queue.since = time.time()
                self._queues[key] = self._queues.pop(key)
                turns.append(key)
            taken += request

    def _start(self, waiter: Waiter, request: Amount, lane: Lane) -> None:
        lane.room -= 1
        self.room -= 1
        self.share.running[waiter.folder] = request
        waiter.begin(Ticket(self, lane, waiter.folder))
