"""How a node, or a whole workflow, ends."""

from __future__ import annotations

from typing import NamedTuple

from tiphys.spec.types.values import Outputs


class Outcome(NamedTuple):
    phase: str
    message: str = ""
    outputs: Outputs | None = None
    finished_at: str | None = None
