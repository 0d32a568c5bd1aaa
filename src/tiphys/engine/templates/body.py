"""What a template does once its node exists, and how that ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tiphys.spec.types.status import Node
from tiphys.spec.types.values import Outputs

if TYPE_CHECKING:
    from tiphys.engine.call import Call


class Outcome(NamedTuple):
    phase: str
    message: str = ""
    outputs: Outputs | None = None
    finished_at: str | None = None


class Body:
    """What a template of one type does, once its node exists."""

    __slots__ = ("call", "node", "run")

    def __init__(self, call: Call, node: Node) -> None:
        self.call = call
        self.node = node
        self.run = call.run

    def advance(self) -> Outcome | None:
        """Do what is due. Once it gives an outcome, it must give the same one if asked again."""
        raise NotImplementedError

    def close(self) -> None:
        """The node has finished."""
