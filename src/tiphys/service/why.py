"""`why` on any Backend: the engine's answer, with the locks' present holders and the logs' ends."""

import asyncio
import time
from contextlib import aclosing, suppress

from tiphys.base.errors import Forbidden, PortError
from tiphys.explain.answer import Explanation, Finding, Kind
from tiphys.explain.explain import explain
from tiphys.explain.locks import recorded_locks
from tiphys.operations.tries import name_to_read
from tiphys.service.backend import Backend, LogOptions, Query, list_all
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow

LOG_LINES = 10
_HOLDERS_READ = 5  # Only a whole workflow gives the name of the step that holds a lock.
_LONGEST_LINE = 2000
_LOG_TIMEOUT = 10  # Seconds. The host of a step that failed may itself be gone.


async def explain_stored(
    backend: Backend, workflow: Workflow, node: str = "", *, lines: int = LOG_LINES
) -> Explanation:
    """Raises NotFound for an unknown node. What else cannot be read is left out of the answer."""
    explanation = explain(workflow, node, now=time.time())
    if any(_concerns_others(finding, workflow) for finding in explanation.causes):
        with suppress(PortError):
            others = await _rivals(backend, workflow)
            explanation = explain(workflow, node, now=time.time(), others=others)
    logged = [finding for finding in explanation.causes if finding.pod and lines]
    await asyncio.gather(*(_read_log(backend, workflow, finding, lines) for finding in logged))
    return explanation


def _concerns_others(finding: Finding, workflow: Workflow) -> bool:
    is_postponed = finding.kind == Kind.PARALLELISM and finding.name == workflow.metadata.name
    return is_postponed or finding.kind == Kind.LOCK


async def _rivals(backend: Backend, workflow: Workflow) -> list[Workflow]:
    async def unfinished(namespace: str | None) -> list[Workflow]:
        query = Query(namespace=namespace, selector=f"{keys.COMPLETED}!=true")
        return [each async for each in list_all(backend, Workflow, query)]

    try:
        found = await unfinished(None)  # A lock may be shared between namespaces.
    except Forbidden:
        found = await unfinished(workflow.metadata.namespace)
    awaited = {lock for lock, _ in recorded_locks(workflow, held=False)}
    holding = [
        index
        for index, other in enumerate(found)
        if any(lock in awaited for lock, _ in recorded_locks(other, held=True))
    ]
    for index in holding[:_HOLDERS_READ]:
        metadata = found[index].metadata
        with suppress(PortError):
            found[index] = await backend.get(Workflow, metadata.namespace, metadata.name)
    return found


async def _read_log(backend: Backend, workflow: Workflow, finding: Finding, lines: int) -> None:
    options = LogOptions(pod=finding.pod, container=finding.container, tail=lines)
    stream = backend.logs(workflow.metadata.namespace, name_to_read(workflow.metadata), options)
    try:
        async with asyncio.timeout(_LOG_TIMEOUT), aclosing(stream) as entries:
            finding.log = [entry.text[:_LONGEST_LINE] async for entry in entries][-lines:]
    except (PortError, TimeoutError) as error:
        finding.details.append(f"Its log cannot be read: {str(error) or 'timed out'}")
