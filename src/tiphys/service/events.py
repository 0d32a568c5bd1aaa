"""Following workflows as they change."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

from tiphys.ports.errors import NotFound, Unavailable
from tiphys.ports.store import Change, Store
from tiphys.service.backend import Query, WorkflowEvent
from tiphys.service.queries import FieldFilter
from tiphys.spec.base import ObjectMeta
from tiphys.spec.kinds import Workflow

_RETRY_SECONDS = 1
# After reading a large workflow we rest this many times as long, and so skip some of its states.
_REST_RATIO = 4
_LARGE_NODES = 1000
_LONGEST_REST_SECONDS = 5


async def watch_workflows(store: Store, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
    fields = FieldFilter(query)
    clock = asyncio.get_running_loop().time
    told: dict[str, str] = {}  # By UID, the version that the reader has.
    stream = store.watch(Workflow, selector=query.selector)
    async with aclosing(cast(AsyncGenerator[Change | None, None], stream)) as changes:
        async for change in changes:
            if change is None or not fields.may_match(change.metadata):
                continue
            uid = change.metadata.uid
            if change.deleted:
                if told.pop(uid, None) is not None:
                    yield WorkflowEvent("DELETED", Workflow(metadata=change.metadata))
                continue
            if told.get(uid) == change.metadata.resource_version:
                continue
            began = clock()
            workflow = await _read(store, change.metadata)
            rest = min((clock() - began) * _REST_RATIO, _LONGEST_REST_SECONDS)
            if workflow is None or told.get(uid) == workflow.metadata.resource_version:
                continue
            if not fields.matches(workflow):
                if told.pop(uid, None) is not None:
                    yield WorkflowEvent("DELETED", workflow)
                continue
            happened = "MODIFIED" if uid in told else "ADDED"
            told[uid] = workflow.metadata.resource_version
            yield WorkflowEvent(happened, workflow)
            if len(workflow.status.nodes) > _LARGE_NODES and happened == "MODIFIED":
                await asyncio.sleep(rest)


async def _read(store: Store, metadata: ObjectMeta) -> Workflow | None:
    while True:
        try:
            workflow = await store.get(Workflow, metadata.namespace, metadata.name)
        except NotFound:
            return None
        except Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return workflow if workflow.metadata.uid == metadata.uid else None
