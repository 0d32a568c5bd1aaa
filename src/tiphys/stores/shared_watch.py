"""One watch of a store for any number of readers that each follow one workflow.

With a watch each, every reader is told of every workflow, and N of them cost N².
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

from tiphys.ports.store import Change, Store
from tiphys.spec.types.kinds import Workflow


class _Reader:
    def __init__(self) -> None:
        self.unread: dict[str, Change] = {}  # By UID, since a name may be used again.
        self.woken = asyncio.Event()


class SharedWatch:
    """It watches only while it has readers, and remembers nothing of any workflow."""

    def __init__(self, store: Store, selector: str = "") -> None:
        self._store, self._selector = store, selector
        self._readers: dict[tuple[str, str], list[_Reader]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._has_listed = False

    async def changes_of(self, namespace: str, name: str) -> AsyncGenerator[Change | None, None]:
        """As `Store.watch`, but a reader that comes late may get None before any change.

        It must then read the workflow itself, to learn what it has missed.
        """
        key, reader, has_listed = (namespace, name), _Reader(), False
        self._readers.setdefault(key, []).append(reader)
        watcher = self._watcher = self._watcher or asyncio.create_task(self._watch())
        try:
            while True:
                reader.woken.clear()
                if reader.unread:
                    yield reader.unread.pop(next(iter(reader.unread)))
                elif self._has_listed and not has_listed:
                    has_listed = True
                    yield None
                elif watcher.done():
                    watcher.result()  # A command may have no right to watch.
                    return
                else:
                    await reader.woken.wait()
        finally:
            self._readers[key].remove(reader)
            if not self._readers[key]:
                del self._readers[key]
            if not self._readers:
                self._watcher, self._has_listed = None, False
                watcher.cancel()
                await asyncio.wait([watcher])

    async def _watch(self) -> None:
        stream = self._store.watch(Workflow, selector=self._selector)
        try:
            async with aclosing(cast(AsyncGenerator[Change | None, None], stream)) as changes:
                async for change in changes:
                    if change is None:
                        self._has_listed = True
                        self._wake_all()
                        continue
                    metadata = change.metadata
                    for reader in self._readers.get((metadata.namespace, metadata.name), ()):
                        reader.unread[metadata.uid] = change
                        reader.woken.set()
        finally:
            self._wake_all()

    def _wake_all(self) -> None:
        for readers in self._readers.values():
            for reader in readers:
                reader.woken.set()
