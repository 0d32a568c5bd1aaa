"""The columns of many runs. Each run's nodes are read once, and a request reads for a short time.

So the first answer comes soon however large the runs are. It says how many runs are still unread,
and the page asks again.
"""

import asyncio
import logging
import time
from collections.abc import Sequence

from cachetools import LRUCache

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.server import limits
from tiphys.server.history.folding import Column
from tiphys.server.history.runs import Found
from tiphys.server.sites.site import Site

log = logging.getLogger(__name__)

_READING_SECONDS = 0.3
_FIRST_READING_SECONDS = 0.05  # The page has nothing to show until the first answer.
_BATCH_SECONDS = 0.06  # A batch is as many runs as take about this long.
_LARGEST_BATCH = 100
_UNREADABLE = Column("", {})

# By UID, with the version that was read.
_kept = LRUCache[str, tuple[str, Column]](limits.HISTORY_BYTES, lambda kept: kept[1].size)


class Columns:
    """`columns` are those of the first runs, with None for each that is still to be read.

    They end early where they would take more than half of the cache, since reading the rest would
    push out the first.
    """

    def __init__(self, site: Site, found: Sequence[Found]) -> None:
        self._site = site
        self._found = found
        self._reads = asyncio.Semaphore(limits.WHOLE_AT_ONCE)
        self.columns: list[Column | None] = []

    @property
    def unread(self) -> int:
        return self.columns.count(None)

    @property
    def unreadable(self) -> int:
        return self.columns.count(_UNREADABLE)

    async def read(self) -> None:
        is_first = not any(each.run.uid in _kept for each in self._found)
        seconds = _FIRST_READING_SECONDS if is_first else _READING_SECONDS
        deadline, size, done = time.monotonic() + seconds, 1, set[str]()
        while wanted := [each for each in self._collect() if each.run.uid not in done]:
            if done and time.monotonic() > deadline:
                return
            began, batch = time.monotonic(), wanted[:size]
            await asyncio.gather(self._read_archived(batch), *map(self._read_live, batch))
            done.update(each.run.uid for each in batch)
            fitting = len(batch) * _BATCH_SECONDS / max(time.monotonic() - began, 1e-6)
            size = max(min(int(fitting), size * 8, _LARGEST_BATCH), 1)

    def _collect(self) -> list[Found]:
        """Take what the cache has, and return what is to be read, the most needed first."""
        self.columns, room = [], limits.HISTORY_BYTES // 2
        missing, behind = [], []
        for each in self._found:
            version, column = _kept.get(each.run.uid, (None, None))
            if column and version != each.version and not each.run.end:
                behind.append(each)  # It may change faster than it can be read.
            elif version != each.version:
                missing.append(each)
                column = None
            if column and (room := room - column.size) < 0:
                break
            self.columns.append(column)
        return missing + behind

    async def _read_live(self, found: Found) -> None:
        if found.entry is None:
            return
        try:
            async with self._reads:
                column = Column(found.run.name, await self._site.nodes_of(found.entry))
        except Unavailable:
            raise
        except PortError as error:
            if not isinstance(error, NotFound):
                log.warning("Cannot read the nodes of %s: %s", found.run.name, error)
            column = _UNREADABLE
        _keep(found, column)

    async def _read_archived(self, batch: list[Found]) -> None:
        names = {each.run.uid: each.run.name for each in batch if each.run.is_archived}
        if names and (archive := await self._site.archive()):
            columns = await archive.map_nodes(names, lambda uid, nodes: Column(names[uid], nodes))
            for each in batch:
                if each.run.is_archived:
                    _keep(each, columns.get(each.run.uid, _UNREADABLE))


def _keep(found: Found, column: Column) -> None:
    fits = column.size < limits.HISTORY_BYTES // 2
    _kept[found.run.uid] = found.version, column if fits else _UNREADABLE
