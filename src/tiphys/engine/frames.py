"""Frames, the work list that runs them, and the gates where they wait for a free slot."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeAlias

from tiphys.engine.effects import Answer, Lookup
from tiphys.engine.errors import LookupPending, SpecError

# A frame's place in a depth-first walk of the workflow. Of the frames that can run, the earliest
# does, so the order of starts follows from the state alone, and is Argo's.
Order: TypeAlias = tuple[int, ...]


class Frame:
    """A part of the workflow that is under way.

    `advance` looks at the present state and does what is due. It may run at any time, and again
    from its start. Frames are never stored: loading builds them anew from the nodes.
    """

    __slots__ = ("alarm", "answers", "order", "queue", "queued")

    def __init__(self, queue: FrameQueue, order: Order) -> None:
        self.queue = queue
        self.order = order
        self.queued = False
        self.alarm: float | None = None
        self.answers: dict[Lookup, Answer] | None = None

    def advance(self) -> None:
        raise NotImplementedError

    def wake(self) -> None:
        if not self.queued:
            self.queued = True
            self.queue.add(self.order, self._take_turn)

    def wake_at(self, time: float) -> None:
        """Make sure that it runs by then. It must ask again each time that it runs early."""
        if self.alarm is None or time < self.alarm:
            self.alarm = time
            self.queue.add_alarm(time, self)

    def _take_turn(self) -> None:
        self.queued = False
        self.queue.give_turn(self)


class FrameQueue:
    """The frames that can run now, and those that wait for a time or for a lookup's answer."""

    def __init__(self) -> None:
        self._work: list[tuple[Order, int, Callable[[], None]]] = []
        self._alarms: list[tuple[float, int, Frame]] = []
        self._serial = count()
        self._current: Frame | None = None
        self._askers: dict[Lookup, list[Frame]] = {}
        self.lookups: list[Lookup] = []  # Those that have yet to be passed on.
        self.turns = 0  # All the work done so far, which tests compare with the workflow's size.

    def __bool__(self) -> bool:
        return bool(self._work)

    def add(self, order: Order, work: Callable[[], None]) -> None:
        heappush(self._work, (order, next(self._serial), work))

    def add_alarm(self, time: float, frame: Frame) -> None:
        heappush(self._alarms, (time, next(self._serial), frame))

    def next_alarm(self) -> float | None:
        while self._alarms and self._alarms[0][2].alarm != self._alarms[0][0]:
            heappop(self._alarms)
        return self._alarms[0][0] if self._alarms else None

    def ring(self, now: float) -> None:
        while (time := self.next_alarm()) is not None and time <= now:
            frame = heappop(self._alarms)[2]
            frame.alarm = None
            frame.wake()

    def work(self, limit: int) -> None:
        for _ in range(limit):
            if not self._work:
                return
            self.turns += 1
            heappop(self._work)[2]()

    def give_turn(self, frame: Frame) -> None:
        outer, self._current = self._current, frame
        try:
            frame.advance()
        except LookupPending:
            pass
        finally:
            self._current = outer

    def need(self, lookup: Lookup) -> Any:
        """The answer, if the current frame has it. Otherwise that frame runs again once it does."""
        frame = self._current
        assert frame is not None
        answer = frame.answers.get(lookup) if frame.answers else None
        if answer is None:
            if lookup not in self._askers:
                self.lookups.append(lookup)
            self._askers.setdefault(lookup, []).append(frame)
            raise LookupPending
        if answer.error:
            raise SpecError(answer.error)
        return answer.value

    def deliver(self, answer: Answer) -> None:
        for frame in self._askers.pop(answer.lookup, ()):
            frame.answers = frame.answers or {}
            frame.answers[answer.lookup] = answer
            frame.wake()

    def clear(self) -> None:
        self._work.clear()
        self._alarms.clear()


class Gate:
    """A `parallelism` limit. A free slot wakes one waiter, not all of them."""

    __slots__ = ("_has_room", "_parked", "_queue", "_serial", "_waiters")

    def __init__(self, queue: FrameQueue, has_room: Callable[[], bool]) -> None:
        self._queue = queue
        self._has_room = has_room
        self._waiters: list[tuple[Order, int, Frame]] = []
        self._parked: set[Frame] = set()
        self._serial = count()

    def admits(self, frame: Frame) -> bool:
        """Whether there is room now. If not, the frame runs again when there is."""
        if self._has_room():
            return True
        if frame not in self._parked:
            self._parked.add(frame)
            heappush(self._waiters, (frame.order, next(self._serial), frame))
        return False

    def reconsider(self) -> None:
        if self._waiters and self._has_room():
            self._queue.add(self._waiters[0][0], self._let_one_in)

    def _let_one_in(self) -> None:
        if self._waiters and self._has_room():
            frame = heappop(self._waiters)[2]
            self._parked.discard(frame)
            self._queue.give_turn(frame)
            self.reconsider()
