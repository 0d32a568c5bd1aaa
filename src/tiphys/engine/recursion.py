"""The limit on templates that call themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tiphys.engine.templates.body import Outcome
from tiphys.spec.types.status import Node, Phase

if TYPE_CHECKING:
    from tiphys.engine.call import Call

MAX_DEPTH = 100
TOO_DEEP = f"Maximum recursion depth exceeded: templates nest at most {MAX_DEPTH} deep"


class Recursion:
    """A template that calls itself twice has 2**100 branches, so one that is too deep ends all."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self._overflowed: set[str] = set()  # The boundaries around a call that was too deep.
        for node in nodes.values():
            if node.message == TOO_DEEP:
                self.note_overflow(node.boundary_id)

    def note_overflow(self, boundary_id: str) -> None:
        while boundary_id in self._nodes and boundary_id not in self._overflowed:
            self._overflowed.add(boundary_id)
            boundary_id = self._nodes[boundary_id].boundary_id

    def refusal(self, call: Call) -> Outcome | None:
        """How a new call ends at once, if its template is one of those around it."""
        halt = call.halt_reason()
        boundary = call.site.boundary if halt or self._overflowed else None
        assert call.binding is not None
        while boundary is not None:
            if boundary.definition is call.binding.definition:
                if halt:
                    return Outcome(Phase.FAILED, halt)
                if boundary.node.id in self._overflowed:
                    return Outcome(Phase.ERROR, TOO_DEEP)
            boundary = boundary.call.site.boundary
        return None
