"""A watch on the SQLite store."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from sqlite3 import Connection

from tiphys.base.errors import Unavailable
from tiphys.local.store.database import Database
from tiphys.local.store.rows import decode
from tiphys.ports.store import Change
from tiphys.spec.types.base import ObjectMeta

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class _Position:
    """What one watcher has been told. Deletions are found by comparing, so none is ever missed."""

    def __init__(self, kind: str, matches: Callable[[bytes], bool]) -> None:
        self._kind = kind
        self._matches = matches
        self._version = 0
        self._deletions = 0
        self._known: dict[int, bytes] = {}

    def advance(self, db: Connection) -> list[Change]:
        """Each object that has changed since."""
        version, deletions = db.execute("SELECT version, deletions FROM counters").fetchone()
        gone: set[int] = set()
        if deletions != self._deletions and self._known:
            present = db.execute("SELECT id FROM objects WHERE kind = ?", (self._kind,))
            gone = self._known.keys() - {object_id for (object_id,) in present}
        written = db.execute(
            "SELECT id, labels, metadata FROM objects WHERE kind = ? AND version > ?"
            " ORDER BY version",
            (self._kind, self._version),
        ).fetchall()
        # Deletions come first, because a name may have been used again.
        changes = [(self._known.pop(object_id), True) for object_id in sorted(gone)]
        for object_id, labels, metadata in written:
            if self._matches(labels):
                self._known[object_id] = metadata
                changes.append((metadata, False))
            elif self._known.pop(object_id, None):
                changes.append((metadata, True))
        self._version, self._deletions = version, deletions
        return [Change(decode(metadata, ObjectMeta), deleted) for metadata, deleted in changes]


async def watch(
    database: Database, kind: str, matches: Callable[[bytes], bool]
) -> AsyncGenerator[Change | None, None]:
    position = _Position(kind, matches)
    alarm = database.subscribe(kind)
    has_listed = False
    try:
        while True:
            alarm.clear()
            try:
                changes = await database.read(position.advance)
            except Unavailable as error:
                _log.warning("cannot watch %s objects: %s", kind, error)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            for change in changes:
                yield change
            if not has_listed:
                has_listed = True
                yield None
            await alarm.wait()
    finally:
        database.unsubscribe(alarm)
