"""Who stands behind the rows of the lock table, and whether they still do.

The waiters of an owner that is away are passed over, but keep their place. What it holds stays
held for a while, since its steps outlive it and it may come back.
"""

import contextlib
import fcntl
import os
import time
import uuid
from collections.abc import Callable
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from tiphys.sql.lock_tables import LockTables, to_column_time
from tiphys.sql.settings import LockSettings


class Presence(Enum):
    HERE = auto()
    AWAY = auto()
    GONE = auto()


class Owners(Protocol):
    """The methods block, and are called one at a time."""

    me: str
    beat_seconds: float
    # A holder's name means the same workflow to every owner, so that one may take over another's.
    share_workflows: bool

    def beat(self, connection: sa.Connection) -> None:
        """Show that this owner is alive."""

    def presence(self, connection: sa.Connection, owner: str) -> Presence: ...

    def interrupted(self) -> None:
        """The database was out of reach, perhaps for the others too."""

    def leave(self) -> None: ...


class Processes:
    """The `tiphys` processes of one home. Each keeps a file locked for as long as it lives."""

    share_workflows = True

    def __init__(
        self,
        tables: LockTables,
        folder: Path,
        grace_seconds: float,
        has_steps: Callable[[str], bool],
    ) -> None:
        """`has_steps` says whether a step of a workflow ("namespace/name") is still running."""
        self._row, self._has_steps = tables.state.c, has_steps
        self.me = uuid.uuid4().hex
        self.beat_seconds = grace_seconds / 6
        self._folder, self._grace = folder, grace_seconds
        self._file: int | None = None

    def beat(self, connection: sa.Connection) -> None:
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self._folder / self.me, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            for path in self._folder.iterdir():
                if self.presence(connection, path.name) is Presence.GONE:
                    path.unlink(missing_ok=True)
        os.utime(self._file)

    def presence(self, connection: sa.Connection, owner: str) -> Presence:
        try:
            with open(self._folder / owner, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                silence = abs(time.time() - os.fstat(file.fileno()).st_mtime)
        except BlockingIOError:
            return Presence.HERE
        except FileNotFoundError:
            return Presence.GONE
        if silence < self._grace:
            return Presence.AWAY
        row = self._row
        held = sa.select(row.workflowkey).where(row.controller == owner, row.held == sa.true())
        workflows = {"/".join(holder.split("/")[:2]) for holder in connection.scalars(held)}
        return Presence.AWAY if any(map(self._has_steps, workflows)) else Presence.GONE

    def interrupted(self) -> None:
        pass

    def leave(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                os.utime(self._file)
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
        self._table, self._clock = tables.heartbeats, clock
        self._patience = settings.inactive_controller_seconds
        self._first_seen: dict[str, tuple[datetime | None, float]] = {}

    def beat(self, connection: sa.Connection) -> None:
        table, now = self._table, to_column_time(self._clock())
        update = table.update().where(table.c.controller == self.me).values(time=now)
        if not connection.execute(update).rowcount:
            connection.execute(table.insert().values(controller=self.me, time=now))

    def presence(self, connection: sa.Connection, owner: str) -> Presence:
        table = self._table
        beat = connection.scalar(sa.select(table.c.time).where(table.c.controller == owner))
        seen = self._first_seen.get(owner)
        if seen is None or seen[0] != beat:
            seen = self._first_seen[owner] = (beat, time.monotonic())
        # Clocks disagree, so a lock is only taken from an owner that we have watched stay silent.
        if time.monotonic() - seen[1] >= self._patience:
            return Presence.GONE
        recent = beat is not None and beat > to_column_time(self._clock() - self._patience)
        return Presence.HERE if recent else Presence.AWAY

    def interrupted(self) -> None:
        self._first_seen.clear()

    def leave(self) -> None:
        pass
