"""Keeps the gauge of workflows by phase, from their labels alone."""

import sys
from collections import Counter
from collections.abc import Callable

from tiphys.controller.observability.registry import Family
from tiphys.ports.store import Change
from tiphys.spec import keys
from tiphys.spec.types.status import Phase

_PHASES = (Phase.PENDING, Phase.RUNNING, Phase.SUCCEEDED, Phase.FAILED, Phase.ERROR)


class WorkflowCounts:
    def __init__(self, gauge: Family, note_deleted: Callable[[str], None]) -> None:
        self._gauge = gauge
        self._note_deleted = note_deleted
        self._phases: dict[str, str] = {}  # By UID.
        self._totals: Counter[str] = Counter()
        self._is_complete = False

    def see(self, change: Change | None) -> None:
        """Take the next that a watch of all workflows says."""
        if change is None:
            self._is_complete = True
            self._show(*_PHASES)
            return
        uid = change.metadata.uid
        before, after = self._phases.pop(uid, ""), ""
        if change.deleted:
            self._note_deleted(uid)
        else:
            phase = change.metadata.labels.get(keys.PHASE, "")
            after = self._phases[uid] = sys.intern(phase) if phase in _PHASES else Phase.PENDING
        if before != after:
            self._totals[before] -= 1
            self._totals[after] += 1
            self._show(before, after)

    def _show(self, *phases: str) -> None:
        for phase in phases:
            if phase and self._is_complete:
                self._gauge.set({"phase": phase}, self._totals[phase])
