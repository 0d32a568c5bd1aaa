"""What a call sees of the Steps or DAG template that it is in."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from tiphys.engine.catalog import Definition
from tiphys.engine.frames import Gate
from tiphys.engine.values.results import Siblings
from tiphys.spec.types.status import Node
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Arguments


class Enclosing(Struct, kw_only=True):
    node: Node
    root: str  # What its members are called in tags: "steps" or "tasks".
    definition: Definition
    template: Template  # With its values in it.
    arguments: Arguments  # Those that it was called with, as they are written.
    scope: Siblings
    gate: Gate | None  # Its `parallelism`.
    outer: Enclosing | None
    hook_error: str = ""  # Why a hook of one of its steps could not start.

    def outwards(self) -> Iterator[Enclosing]:
        """This one, and each around it."""
        each: Enclosing | None = self
        while each is not None:
            yield each
            each = each.outer
