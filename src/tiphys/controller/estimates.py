"""How long a workflow and its nodes will take, going by the last success of its template."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from tiphys.base.errors import PortError
from tiphys.engine.effects import Estimates
from tiphys.engine.tally import parse_progress
from tiphys.engine.workflow.setup import KINSHIP_LABELS
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.problems import InvalidInput
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, Phase, WorkflowStatus

_NODES_KEPT = 20_000
_NODES_OF_ONE = 1000  # A larger workflow gets an estimate only as a whole.
# An estimate is a courtesy. It must not hold a workflow up behind a large backlog.
_TIMEOUT_SECONDS = 0.25


class Estimator:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = LRUCache[tuple[str, str, str], Estimates](
            _NODES_KEPT, getsizeof=lambda estimates: 1 + len(estimates.nodes)
        )

    def note_end(self, workflow: Workflow) -> None:
        if workflow.status.phase == Phase.SUCCEEDED:
            metadata = workflow.metadata
            for label in metadata.labels.keys() & KINSHIP_LABELS:
                self._known[metadata.namespace, label, metadata.labels[label]] = _of(workflow)

    async def estimate(self, namespace: str, label: str, value: str) -> Estimates:
        source = (namespace, label, value)
        if source not in self._known:
            self._known[source] = Estimates()
            with suppress(TimeoutError, PortError, InvalidInput):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    await self._read(source)
        return self._known.get(source, Estimates())

    async def _read(self, source: tuple[str, str, str]) -> None:
        namespace, label, value = source
        selector = f"{label}={value},{keys.PHASE}={Phase.SUCCEEDED}"
        page = await self._store.list(Workflow, namespace, selector=selector, limit=1)
        for summary in page.items:
            self._known[source] = _of(summary)
            _, steps = parse_progress(summary.status.progress) or (0, 0)
            if steps <= _NODES_OF_ONE:
                whole = await self._store.get(Workflow, namespace, summary.metadata.name)
                self._known[source] = _of(whole)


def _of(workflow: Workflow) -> Estimates:
    nodes, name = workflow.status.nodes, workflow.metadata.name
    few = nodes.values() if len(nodes) <= _NODES_OF_ONE else ()
    return Estimates(
        _duration(workflow.status), {node.name.removeprefix(name): _duration(node) for node in few}
    )


def _duration(subject: Node | WorkflowStatus) -> int:
    start, end = subject.started_at, subject.finished_at
    return int(to_seconds(end) - to_seconds(start)) if start and end else 0
