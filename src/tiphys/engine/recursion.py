"""The limit on templates that call themselves."""

from __future__ import annotations

from tiphys.engine.catalog import Definition
from tiphys.engine.enclosing import Enclosing
from tiphys.engine.outcome import Outcome
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Node, Phase

MAX_DEPTH = 100
TOO_DEEP = Cause(
    Reason.TOO_DEEP, f"Maximum recursion depth exceeded: templates nest at most {MAX_DEPTH} deep"
)


class Recursion:
    """A template that calls itself twice has 2**100 branches, so one that is too deep ends all."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self._overflowed: set[str] = set()  # The boundaries around a call that was too deep.
        for node in nodes.values():
            if node.phase == Phase.ERROR and cause_of(node).reason == Reason.TOO_DEEP:
                self.note_overflow(node.boundary_id)

    def note_overflow(self, boundary_id: str) -> None:
        while boundary_id in self._nodes and boundary_id not in self._overflowed:
            self._overflowed.add(boundary_id)
            boundary_id = self._nodes[boundary_id].boundary_id

    def refusal(
        self, called: Definition, boundary: Enclosing | None, halt_reason: Cause | None
    ) -> Outcome | None:
        """How a new call ends at once, if its template is one of those around it."""
        for each in boundary.outwards() if boundary and (halt_reason or self._overflowed) else ():
            if each.definition is called and halt_reason:
                return Outcome(Phase.FAILED, halt_reason)
            if each.definition is called and each.node.id in self._overflowed:
                return Outcome(Phase.ERROR, TOO_DEEP)
        return None
