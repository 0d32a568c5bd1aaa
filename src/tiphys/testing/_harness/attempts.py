"""The record of which steps a test started, and in what order."""

from itertools import count

from msgspec import Struct

from tiphys.ports.runner import Step


class Attempt(Struct):
    """One start of a step. Many happen at one instant, so `began` and `ended` count events."""

    began: int
    ended: int | None = None
    step: Step | None = None  # A suspend step has none.
    log: str = ""
    result: str | None = None  # Its node has it only if another step reads it.
    unscripted: list[str] = []


class Attempts:
    def __init__(self) -> None:
        self.by_node: dict[str, Attempt] = {}  # In the order that they began.
        self.most_at_once = 0
        self._running = 0
        self._events = count()

    def begin(self, node_id: str, step: Step | None = None) -> Attempt:
        attempt = self.by_node[node_id] = Attempt(next(self._events), step=step)
        self._running += step is not None
        self.most_at_once = max(self.most_at_once, self._running)
        return attempt

    def end(self, node_id: str) -> None:
        attempt = self.by_node.get(node_id)
        if attempt is not None and attempt.ended is None:
            attempt.ended = next(self._events)
            self._running -= attempt.step is not None
