"""Following workflows as they change."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import cast

from tiphys.base.errors import NotFound, Unavailable
from tiphys.ports.store import Change, Store
from tiphys.service.backend import Query, WorkflowEvent
from tiphys.service.selection import Selection
from tiphys.spec.selectors import parse_selector
from tiphys.spec.types.kinds import Workflow
from tiphys.stores.shared_watch import SharedWatch

_RETRY_SECONDS = 1
_PAUSE_RATIO = 4
_LARGE_NODES = 1000
LONGEST_PAUSE_SECONDS = 5


class WorkflowEvents:
    """`selector` narrows every query."""

    def __init__(self, store: Store, selector: str) -> None:
        self._store, self._selector = store, selector
        self._shared = SharedWatch(store, selector)

    def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        if (name := Selection.of(query).only_name) and query.namespace and not query.selector:
            return _events(self._store, query, self._changes_of(query.namespace, name))
        selector = ",".join(filter(None, (query.selector, self._selector)))
        return _events(self._store, query, self._store.watch(Workflow, selector=selector))

    async def _changes_of(self, namespace: str, name: str) -> AsyncIterator[Change]:
        is_told = False
        async with aclosing(self._shared.changes_of(namespace, name)) as changes:
            async for change in changes:
                if change is not None:
                    yield change
                elif not is_told:
                    found = await read_workflow(self._store, namespace, name)
                    if found and parse_selector(self._selector).matches(found.metadata.labels):
                        yield Change(found.metadata)
                is_told = True


async def _events(
    store: Store, query: Query, stream: AsyncIterator[Change | None]
) -> AsyncGenerator[WorkflowEvent, None]:
    selection = Selection.of(query)
    clock = asyncio.get_running_loop().time
    told: dict[str, str] = {}  # By UID, the version that the reader has.
    async with aclosing(cast(AsyncGenerator[Change | None, None], stream)) as changes:
        async for change in changes:
            if change is None or not selection.may_match(change.metadata):
                continue
            uid = change.metadata.uid
            if change.deleted:
                if told.pop(uid, None) is not None:
                    yield WorkflowEvent("DELETED", Workflow(metadata=change.metadata))
                continue
            if told.get(uid) == change.metadata.resource_version:
                continue
            began = clock()
            workflow = await read_workflow(
                store, change.metadata.namespace, change.metadata.name, uid
            )
            if workflow is None or told.get(uid) == workflow.metadata.resource_version:
                continue
            pause = pause_after(workflow, clock() - began)
            if not selection.matches_fields(workflow):
                if told.pop(uid, None) is not None:
                    yield WorkflowEvent("DELETED", workflow)
                continue
            happened = "MODIFIED" if uid in told else "ADDED"
            told[uid] = workflow.metadata.resource_version
            yield WorkflowEvent(happened, workflow)
            if pause and happened == "MODIFIED":
                await asyncio.sleep(pause)


def pause_after(workflow: Workflow, seconds_taken: float) -> float:
    """A watch pauses after a large workflow, and so skips some of its states."""
    is_large = len(workflow.status.nodes) > _LARGE_NODES
    return min(seconds_taken * _PAUSE_RATIO, LONGEST_PAUSE_SECONDS) if is_large else 0


async def read_workflow(store: Store, namespace: str, name: str, uid: str = "") -> Workflow | None:
    """None if it has gone, or no longer has the UID given. It waits out passing faults."""
    while True:
        try:
            workflow = await store.get(Workflow, namespace, name)
        except NotFound:
            return None
        except Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return workflow if uid in ("", workflow.metadata.uid) else None
