"""Following one workflow to its end, through any backend."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from tiphys.base.errors import NotFound, Unavailable
from tiphys.operations.steering import has_ended
from tiphys.service.backend import Backend, Query, WorkflowEvent
from tiphys.spec.types.kinds import Workflow

# A watch says nothing of a workflow that went just before it began, so silence is checked.
_SILENCE_SECONDS = 5


async def states_until_end(backend: Backend, workflow: Workflow) -> AsyncGenerator[Workflow, None]:
    """This state and the later ones. Raises NotFound if the workflow is deleted before it ends."""
    yield workflow
    if has_ended(workflow):
        return
    namespace, name, uid = (
        workflow.metadata.namespace,
        workflow.metadata.name,
        workflow.metadata.uid,
    )
    query = Query(namespace=namespace, field_selector=f"metadata.name={name}")
    async with aclosing(backend.watch(query)) as events:
        event = await _first_event(backend, events, workflow)
        while True:
            if event is None or event.type == "DELETED" or event.workflow.metadata.uid != uid:
                # It may have ended first, and be in the archive.
                with suppress(NotFound):
                    workflow = await backend.get(Workflow, namespace, name)
                if workflow.metadata.uid != uid or not has_ended(workflow):
                    raise NotFound(f"workflow {name} was deleted")
            else:
                workflow = event.workflow
            yield workflow
            if has_ended(workflow):
                return
            event = await anext(events, None)


async def _first_event(
    backend: Backend, events: AsyncGenerator[WorkflowEvent, None], workflow: Workflow
) -> WorkflowEvent | None:
    """None if the workflow is gone."""
    metadata = workflow.metadata
    coming = asyncio.ensure_future(anext(events, None))
    try:
        while not (await asyncio.wait([coming], timeout=_SILENCE_SECONDS))[0]:
            try:
                found = await backend.get(Workflow, metadata.namespace, metadata.name)
            except NotFound:
                return None
            except Unavailable:
                continue
            if has_ended(found):
                return WorkflowEvent("MODIFIED", found)
        return await coming
    finally:
        coming.cancel()
        await asyncio.wait([coming])
