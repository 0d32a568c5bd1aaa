"""The SQLite file behind the store: its tables, its transactions, and news of others' writes."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tiphys.base.errors import DiskFull, Unusable
from tiphys.base.sqlite_faults import damaged, explained, is_busy
from tiphys.local import reserve
from tiphys.local.home import private_file
from tiphys.local.store.rows import Unreadable

T = TypeVar("T")

POLL_SECONDS = 0.02  # How late the news of another process's write may be.
BUSY_SECONDS = 60  # How long another process may keep us from writing.

# SQLite rewrites a whole row to change any of it. So what changes with every save (`objects`) is
# apart from what is large and seldom changes (`parts`), and each node has a row of its own.
_FIRST_TABLES = """
CREATE TABLE counters (version INTEGER NOT NULL, deletions INTEGER NOT NULL);
INSERT INTO counters VALUES (0, 0);
CREATE TABLE objects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    labels BLOB NOT NULL,
    metadata BLOB NOT NULL,
    status BLOB,
    UNIQUE (kind, namespace, name)
);
CREATE INDEX objects_by_age ON objects (kind);
CREATE INDEX objects_by_version ON objects (kind, version);
CREATE TABLE parts (
    object INTEGER NOT NULL, part TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (object, part)
);
CREATE TABLE nodes (
    object INTEGER NOT NULL, id TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (object, id)
);
CREATE INDEX nodes_by_age ON nodes (object)
"""
_GIVEN_TABLES = """
CREATE TABLE given (
    bundle TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (bundle, kind, namespace, name)
);
CREATE TABLE given_to (
    uid TEXT NOT NULL, place TEXT NOT NULL, bundle TEXT NOT NULL, UNIQUE (uid, place)
);
CREATE INDEX given_to_by_bundle ON given_to (bundle)
"""
# Each makes the next format of the one before. An empty file has format 0.
_MIGRATIONS = (_FIRST_TABLES, _GIVEN_TABLES)
FORMAT_VERSION = len(_MIGRATIONS)


class Database:
    """One connection, used from one event loop. No transaction spans an `await`."""

    def __init__(self, home: Path) -> None:
        self._home, self._path = home, home / "store.db"
        self._connection: sqlite3.Connection | None = None
        self._data_version = 0
        self._alarms: dict[asyncio.Event, str] = {}
        self._poll: asyncio.TimerHandle | None = None

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._transact("BEGIN", work, is_vital=True)

    async def write(
        self, kind: str, work: Callable[[sqlite3.Connection], T], *, frees_space: bool = False
    ) -> T:
        result = await self._transact("BEGIN IMMEDIATE", work, is_vital=frees_space)
        for alarm, watched in self._alarms.items():
            if watched == kind:
                alarm.set()
        return result

    def subscribe(self, kind: str) -> asyncio.Event:
        """An event that is set whenever an object of the kind may have been written."""
        alarm = asyncio.Event()
        self._alarms[alarm] = kind
        if self._poll is None:
            self._look_for_writes()
        return alarm

    def unsubscribe(self, alarm: asyncio.Event) -> None:
        self._alarms.pop(alarm, None)
        if not self._alarms:
            self._stop_polling()

    def close(self) -> None:
        self._stop_polling()
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    async def _transact(
        self, begin: str, work: Callable[[sqlite3.Connection], T], *, is_vital: bool
    ) -> T:
        # SQLite's own wait for a lock would stop the event loop, so we do the waiting.
        waited = 0.0
        while True:
            try:
                connection = self._connection or self._connect()
                with connection:
                    connection.execute(begin)
                    return work(connection)
            except Unreadable as error:
                raise damaged(self._path, error) from error
            except sqlite3.Error as error:
                if not is_busy(error) or waited > BUSY_SECONDS:
                    fault = explained(self._path, error)
                    is_full = isinstance(fault, DiskFull)
                    if is_full and reserve.give_back(self._home, to_the_last=is_vital):
                        continue
                    raise fault from error
            pause = min(0.001 + waited / 10, 0.02)
            await asyncio.sleep(pause)
            waited += pause

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        # SQLite would take it for a new store. Steps come only after the first write.
        if (self._home / "steps").exists() and path.exists() and not path.stat().st_size:
            raise damaged(path, "it is empty")
        private_file(self._home, path.name)
        connection = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            # Steps start on what is stored, so a commit must outlive a power cut.
            connection.execute("PRAGMA synchronous = FULL")
            if (found := _format_of(connection)) in range(FORMAT_VERSION):
                found = _migrate(connection)
            if found != FORMAT_VERSION:
                raise Unusable(
                    f"{path} has format {found}, and this Tiphys reads format {FORMAT_VERSION}. "
                    "Upgrade Tiphys, or set TIPHYS_HOME to another folder."
                )
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        reserve.set_aside(self._home)
        return connection

    def _look_for_writes(self) -> None:
        self._poll = asyncio.get_running_loop().call_later(POLL_SECONDS, self._look_for_writes)
        if self._connection is None:
            return
        try:
            (version,) = self._connection.execute("PRAGMA data_version").fetchone()
        except sqlite3.Error:
            version = self._data_version - 1  # Those who then read are told of the fault.
        if version != self._data_version:
            self._data_version = version
            for alarm in self._alarms:
                alarm.set()

    def _stop_polling(self) -> None:
        if self._poll is not None:
            self._poll.cancel()
            self._poll = None


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: sqlite3.Connection) -> int:
    connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Read again, since another process may have got here first.
        for number in range(_format_of(connection), FORMAT_VERSION):
            for statement in _MIGRATIONS[number].split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number + 1}")
    return _format_of(connection)
