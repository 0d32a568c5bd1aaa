"""One client's watch of workflows, told from the index."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from tiphys.ports.store import is_older
from tiphys.server.index.summaries import Entry, Key
from tiphys.server.sites.site import Site
from tiphys.service.events import LONGEST_PAUSE_SECONDS, pause_after, read_workflow
from tiphys.service.selection import Selection


class WorkflowWatch:
    """`check` raises once the client has lost the right to watch."""

    def __init__(
        self,
        site: Site,
        selection: Selection,
        check: Callable[[], Awaitable[None]],
        *,
        with_nodes: bool,
    ) -> None:
        self._site = site
        self._selection = selection
        self._check = check
        self._with_nodes = with_nodes
        self._told: dict[Key, Entry] = {}
        self._pause = 0.0

    async def events(self, since: str) -> AsyncGenerator[tuple[str, Any], None]:
        """Types and workflows. The client has what there was at the version `since`, if any."""
        index, chosen = self._site.index, self._selection
        is_one = chosen.namespace and chosen.only_name
        only = (chosen.namespace, chosen.name) if is_one else None
        async with aclosing(index.changes(only)) as changes:
            async for keys in changes:
                if since.isdecimal() and len(since) < 20 and int(since):
                    for entry in self._resume(since):
                        yield "DELETED", entry.summary()
                since = ""
                for key in keys:
                    async for event in self._news_of(key):
                        yield event
                await asyncio.sleep(min(self._pause, LONGEST_PAUSE_SECONDS))
                self._pause = 0

    def _resume(self, since: str) -> list[Entry]:
        index = self._site.index
        for entry in filter(self._selection.matches, index.newest_first()):
            if not is_older(since, entry.version):
                self._told[entry.key] = entry
        return list(filter(self._selection.matches, index.deleted_since(since)))

    async def _news_of(self, key: Key) -> AsyncGenerator[tuple[str, Any], None]:
        entry, told = self._site.index.find(*key), self._told.get(key)
        if entry is not None and not self._selection.matches(entry):
            entry = None
        if entry is told:
            return
        await self._check()
        if told and (entry is None or entry.uid != told.uid):
            del self._told[key]
            yield "DELETED", told.summary()
        if entry is None:
            return
        began = asyncio.get_running_loop().time()
        happened = "MODIFIED" if key in self._told else "ADDED"
        self._told[key] = entry
        store = self._site.store
        whole = await read_workflow(store, *key, entry.uid) if self._with_nodes else None
        # One that has gone meanwhile still tells how it ended.
        yield happened, whole or entry.summary()
        if whole:
            self._pause += pause_after(whole, asyncio.get_running_loop().time() - began)
