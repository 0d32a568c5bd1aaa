"""Which workflows `list` and `delete` mean."""

import time
from collections.abc import AsyncIterator

from msgspec import Struct

from tiphys.base.errors import BadUsage
from tiphys.service.backend import Backend, Query, list_all
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Phase

_PHASES = {phase.lower(): phase for phase in (Phase.PENDING, Phase.RUNNING, *sorted(COMPLETED))}


class Choice(Struct, frozen=True, kw_only=True):
    all_namespaces: bool = False
    selector: str = ""
    field_selector: str = ""
    prefix: str = ""
    status: tuple[str, ...] = ()
    completed: bool = False
    running: bool = False
    resubmitted: bool = False
    older: float | None = None
    since: float | None = None

    def workflows(self, backend: Backend, page_size: int = 0) -> AsyncIterator[Workflow]:
        """Summaries of those that are chosen, fetched a page at a time."""
        if self.completed and self.running:
            raise BadUsage("--completed and --running cannot be given together.")
        phases, now = self._phases(), time.time()
        labels = {
            self.selector: True,
            f"{keys.COMPLETED}=true": self.completed,
            f"{keys.COMPLETED}!=true": self.running,
            keys.RESUBMITTED_FROM: self.resubmitted,
            # One that no controller has seen yet is Pending without the label.
            f"{keys.PHASE} in ({','.join(phases)})": phases and Phase.PENDING not in phases,
        }
        fields = [self.field_selector]
        fields += [f"status.phase!={p}" for p in _PHASES.values() if phases and p not in phases]
        # A selector's bounds are exclusive, and times have whole seconds.
        if self.older is not None:
            fields.append(f"spec.finishedAt<{to_timestamp(max(now - self.older + 1, 0))}")
        if self.since is not None:
            after = to_timestamp(max(now - self.since - 1, 0))
            fields.append(f"metadata.creationTimestamp>{after}")
        query = Query(
            namespace=None if self.all_namespaces else backend.namespace,
            selector=",".join(term for term, applies in labels.items() if term and applies),
            field_selector=",".join(filter(None, fields)),
            name_prefix=self.prefix,
            limit=page_size or Query().limit,
        )
        return list_all(backend, Workflow, query)

    def _phases(self) -> list[str]:
        words = [word.strip() for given in self.status for word in given.split(",")]
        if unknown := [word for word in words if word.lower() not in _PHASES]:
            raise BadUsage(f"--status: {unknown[0]!r} is none of {', '.join(_PHASES.values())}.")
        return [_PHASES[word.lower()] for word in words]
