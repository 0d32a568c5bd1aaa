"""What a SQLite error says about a file of the home, as one of our errors."""

import shutil
import sqlite3
from pathlib import Path

from tiphys.base.errors import DiskFull, PortError, TooLarge, Unavailable, Unusable

_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_OUT_OF_REACH = (
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PERM,
)
_LEAST_ROOM_BYTES = 64 * 1024  # Opening a database takes half of this.
_REMEDIES = {
    "store.db": "Restore it from a backup, or set TIPHYS_HOME to another folder.",
    "archive.db": "Restore it from a backup, or move it away to begin an empty archive.",
    "locks.db": "End the other tiphys processes and remove it. Each workflow records its locks.",
}


def is_busy(error: sqlite3.Error) -> bool:
    return _code_of(error) in _BUSY


def damaged(path: Path, cause: object) -> Unusable:
    return Unusable(f"the database {path} is damaged: {cause}. {_REMEDIES.get(path.name, '')}")


def disk_full(folder: Path) -> DiskFull:
    return DiskFull(
        f"the disk that holds {folder} is full. Free some space: `tiphys delete` removes a "
        "workflow's logs, and its artifacts stay in the folder `artifacts`."
    )


def explained(path: Path, error: sqlite3.Error) -> PortError:
    code, message = _code_of(error), f"cannot use {path}: {error}"
    if code == sqlite3.SQLITE_TOOBIG:
        return TooLarge(message)
    if code in _BUSY:
        return Unavailable(message)
    # SQLite says FULL only of a write. Other calls that need room fail as I/O errors.
    if code == sqlite3.SQLITE_FULL or (code in _OUT_OF_REACH and _is_full(path.parent)):
        return disk_full(path.parent)
    return Unusable(message) if code in _OUT_OF_REACH else damaged(path, error)


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _LEAST_ROOM_BYTES


def _code_of(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
