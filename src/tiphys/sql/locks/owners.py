"""Who stands behind the rows of the lock table, and whether they still do.

The waiters of an owner that is away are passed over, but keep their place. What it holds stays
held, since its workflows are still inside the lock and go on when it comes back.
"""

import fcntl
import os
import time
import uuid
from collections.abc import Callable, Collection
from datetime import datetime
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from tiphys.sql.locks.tables import LockTables, to_column_time
from tiphys.sql.settings import LockSettings


class Owners(Protocol):
    """The methods block, and are called one at a time."""

    me: str
    beat_seconds: float
    # A holder's name means the same workflow to every owner, so that one may take over another's.
    share_workflows: bool

    def beat(self, connection: sa.Connection) -> None:
        """Show that this owner is alive."""

    def is_here(self, connection: sa.Connection, owner: str) -> bool: ...

    def is_abandoned(self, holder: str, *, held: bool) -> bool:
        """Nobody will come back for this row of an owner that is away."""

    def advice(self, holder: str, owner: str) -> str:
        """What to do about a holder whose owner is away."""

    def interrupted(self) -> None:
        """The database was out of reach, perhaps for the others too."""

    def leave(self) -> None: ...


class Processes:
    """The `tiphys` processes of one home. Each keeps a file locked for as long as it lives."""

    share_workflows = True
    beat_seconds = 60.0

    def __init__(
        self, folder: Path, holders_in: Callable[[str, str], Collection[str] | None]
    ) -> None:
        """`holders_in` gives those that a stored workflow records, or None if it is over."""
        self.me = uuid.uuid4().hex
        self._folder, self._holders_in = folder, holders_in
        self._file: int | None = None

    def beat(self, connection: sa.Connection) -> None:
        # Within a transaction, so that nobody sees the file before it is locked.
        if self._file is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = os.open(self._folder / self.me, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            for path in self._folder.iterdir():
                if not self.is_here(connection, path.name):
                    path.unlink(missing_ok=True)

    def is_here(self, connection: sa.Connection, owner: str) -> bool:
        try:
            with open(self._folder / owner, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def is_abandoned(self, holder: str, *, held: bool) -> bool:
        # Nothing starts on a grant that was not stored, so such a grant can be taken back.
        holders = self._holders_in(*holder.split("/")[:2])
        return holders is None or (held and holder not in holders)

    def advice(self, holder: str, owner: str) -> str:
        namespace, name = holder.split("/")[:2]
        return (
            f"{namespace}/{name} holds a lock that others wait for, and no process is running it. "
            f"Carry on with `tiphys resume {name} -n {namespace}`, or `terminate` it."
        )

    def interrupted(self) -> None:
        pass

    def leave(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None


class Controllers:
    """The controllers that share a server. Replicas have one name, and only the leader uses it."""

    share_workflows = False

    def __init__(
        self, tables: LockTables, settings: LockSettings, clock: Callable[[], float] = time.time
    ) -> None:
        self.me = settings.controller_name
        self.beat_seconds = settings.heartbeat_seconds
        self._table, self._clock, self._state = tables.heartbeats, clock, tables.state.name
        self._inactive_seconds = settings.inactive_controller_seconds
        self._first_seen: dict[str, tuple[datetime | None, float]] = {}

    def beat(self, connection: sa.Connection) -> None:
        table, now = self._table, to_column_time(self._clock())
        update = table.update().where(table.c.controller == self.me).values(time=now)
        if not connection.execute(update).rowcount:
            connection.execute(table.insert().values(controller=self.me, time=now))

    def is_here(self, connection: sa.Connection, owner: str) -> bool:
        table = self._table
        beat = connection.scalar(sa.select(table.c.time).where(table.c.controller == owner))
        seen = self._first_seen.get(owner)
        if seen is None or seen[0] != beat:
            seen = self._first_seen[owner] = (beat, time.monotonic())
        # The last heartbeat of an owner whose clock is ahead would look recent for too long.
        if time.monotonic() - seen[1] >= self._inactive_seconds:
            return False
        return beat is not None and beat > to_column_time(self._clock() - self._inactive_seconds)

    def is_abandoned(self, holder: str, *, held: bool) -> bool:
        return False  # Its pods may be running, in a cluster that we cannot see.

    def advice(self, holder: str, owner: str) -> str:
        return (
            f"{holder} holds a lock that others wait for, and its controller {owner} is silent. "
            f"If that controller is gone for good, delete its rows from {self._state}."
        )

    def interrupted(self) -> None:
        self._first_seen.clear()

    def leave(self) -> None:
        pass
