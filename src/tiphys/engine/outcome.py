"""How a node, or a whole workflow, ends."""

from __future__ import annotations

from typing import NamedTuple

from tiphys.spec.types.cause import NO_CAUSE, Cause
from tiphys.spec.types.values import Outputs


class Outcome(NamedTuple):
    phase: str
    cause: Cause = NO_CAUSE
    outputs: Outputs | None = None
    finished_at: str | None = None
