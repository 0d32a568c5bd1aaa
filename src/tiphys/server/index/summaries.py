"""Every live workflow's summary in memory, so that a page or a watch costs the store nothing.

A site feeds the index from one watch. It may `put` a summary, or only `doubt` a workflow, which is
then read when somebody next asks. A write through this server is doubted too, so that the next list
shows it however late the watch is.
"""

import asyncio
import zlib
from bisect import bisect_left
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from itertools import count
from typing import TypeAlias

import msgspec
from msgspec import structs

from tiphys.base.errors import NotFound, Unavailable
from tiphys.ports.store import is_older
from tiphys.service.selection import Fields, fields_of
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import without_large_parts

Key: TypeAlias = tuple[str, str]  # Namespace and name.
Position: TypeAlias = tuple[str, str, str]  # Creation time, namespace and name.

_LOADING_SECONDS = 50
_REMEMBERED_DELETIONS = 1000  # For a watch that starts from the version of a recent list.


class Entry(Fields, frozen=True, gc=False):
    position: Position
    version: str
    arrival: int  # Creation times have whole seconds. This orders those within one.
    packed: bytes

    @property
    def key(self) -> Key:
        return self.position[1:]

    def summary(self) -> msgspec.Raw:
        """The workflow's JSON, without nodes and stored templates."""
        return msgspec.Raw(zlib.decompress(self.packed))


class WorkflowIndex:
    def __init__(self, read_summary: Callable[[str, str], Awaitable[Workflow]]) -> None:
        self.version = "0"  # The newest that the feed has told of.
        self.loaded = asyncio.Event()
        self._read_summary = read_summary
        self._entries: dict[Key, Entry] = {}
        self._order: list[Key] | None = None
        self._doubted: dict[Key, str] = {}  # With the version that settles it, if that is known.
        self._settling = asyncio.Lock()
        self._deletions: deque[tuple[str, Entry]] = deque(maxlen=_REMEMBERED_DELETIONS)
        # By the one key that they follow, or None: each follower's alarm, and its unread keys.
        self._followers: dict[Key | None, dict[asyncio.Event, dict[Key, None]]] = {}
        self._arrivals = count()

    def put(self, summary: Workflow) -> None:
        metadata = summary.metadata
        key, version = (metadata.namespace, metadata.name), metadata.resource_version
        self._advance(version)
        if self._doubted.get(key) and not is_older(version, self._doubted[key]):
            del self._doubted[key]
        self._keep(key, summary)

    def remove(self, metadata: ObjectMeta) -> None:
        key = (metadata.namespace, metadata.name)
        self._advance(metadata.resource_version)
        if (entry := self._entries.get(key)) is None or entry.uid == metadata.uid:
            self._doubted.pop(key, None)
            self._drop(key)

    def doubt(self, namespace: str, name: str, version: str = "") -> None:
        key = (namespace, name)
        if (entry := self._entries.get(key)) and version and not is_older(entry.version, version):
            return
        self._doubted[key] = version
        self._tell(key)

    def advance(self, metadata: ObjectMeta) -> None:
        """The feed tells of a change, but not what it is."""
        self._advance(metadata.resource_version)
        self.doubt(metadata.namespace, metadata.name, metadata.resource_version)

    async def settle(self) -> None:
        """Wait until the index is whole, and read what is in doubt."""
        if not self.loaded.is_set():
            try:
                await asyncio.wait_for(self.loaded.wait(), _LOADING_SECONDS)
            except TimeoutError:
                raise Unavailable(
                    "the server has not yet listed the workflows. Its log says if it cannot."
                ) from None
        async with self._settling:
            for number, key in enumerate(list(self._doubted)):
                await self._read_again(key)
                if number % 100 == 99:
                    await asyncio.sleep(0)

    def newest_first(self, after: Position | None = None) -> Iterator[Entry]:
        """Use it up before the next `await`."""
        entries = self._entries
        if self._order is None:
            self._order = sorted(entries, key=lambda key: entries[key].position, reverse=True)
        order = self._order
        start = bisect_left(order, True, key=lambda k: entries[k].position < after) if after else 0
        return (entries[order[number]] for number in range(start, len(order)))

    def find(self, namespace: str, name: str) -> Entry | None:
        return self._entries.get((namespace, name))

    def latest(self, namespace: str, is_wanted: Callable[[Entry], bool]) -> str:
        """The name of the newest workflow. Raises NotFound."""
        here = (e for e in self._entries.values() if e.key[0] == namespace and is_wanted(e))
        newest = max(here, key=lambda entry: (entry.position[0], entry.arrival), default=None)
        if newest is None:
            raise NotFound(f"there is no workflow in the namespace {namespace}")
        return newest.key[1]

    def deleted_since(self, version: str) -> list[Entry]:
        return [entry for when, entry in self._deletions if not is_older(when, version)]

    async def changes(self, only: Key | None = None) -> AsyncGenerator[Iterable[Key], None]:
        """Every key, then those that changed meanwhile. A slow reader holds only a set of keys."""
        await self.settle()
        alarm = asyncio.Event()
        followers = self._followers.setdefault(only, {})
        followers[alarm] = {}
        try:
            yield [only] if only else [entry.key for entry in self.newest_first()]
            while await alarm.wait():
                await self.settle()
                alarm.clear()
                changed, followers[alarm] = followers[alarm], {}
                yield changed
        finally:
            del followers[alarm]
            if not followers:
                del self._followers[only]

    async def _read_again(self, key: Key) -> None:
        if (doubt := self._doubted.get(key)) is None:
            return
        try:
            summary = await self._read_summary(*key)
        except NotFound:
            summary = None
        # Otherwise the feed, or another write, has had a later word.
        if self._doubted.get(key) == doubt:
            del self._doubted[key]
            if summary is None:
                self._drop(key)
            else:
                self._keep(key, summary)

    def _keep(self, key: Key, summary: Workflow) -> None:
        metadata, old = summary.metadata, self._entries.get(key)
        if old and not is_older(old.version, metadata.resource_version) and old.version.isdecimal():
            return
        is_new = old is None or old.uid != metadata.uid
        if is_new:
            self._order = None
        fields = fields_of(summary)
        self._entries[key] = Entry(
            **structs.asdict(fields),
            position=(fields.created_at, *key),
            version=metadata.resource_version,
            arrival=old.arrival if old and not is_new else next(self._arrivals),
            packed=zlib.compress(msgspec.json.encode(without_bulk(summary)), 1),
        )
        self._tell(key)

    def _drop(self, key: Key) -> None:
        if (entry := self._entries.pop(key, None)) is not None:
            self._order = None
            self._deletions.append((self.version, entry))
            self._tell(key)

    def _advance(self, version: str) -> None:
        if is_older(self.version, version):
            self.version = version

    def _tell(self, key: Key) -> None:
        for followed in (key, None):
            for alarm, changed in self._followers.get(followed, {}).items():
                changed[key] = None
                alarm.set()


def without_bulk(workflow: Workflow) -> Workflow:
    return structs.replace(workflow, status=without_large_parts(workflow.status))
