"""Disk space set aside in the home, so that the store still works on a full disk."""

import contextlib
import os
import shutil
from pathlib import Path

_FILE = "reserve"
_WHOLE_BYTES = 1 << 20
_PIECE_BYTES = _WHOLE_BYTES // 8  # In pieces, since a running step may take what we give back.


def set_aside(home: Path) -> None:
    """Make the reserve whole, if the disk has plenty of room."""
    with contextlib.suppress(OSError):
        descriptor = os.open(home / _FILE, os.O_WRONLY | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as file:
            is_short = os.fstat(descriptor).st_size < _WHOLE_BYTES
            if is_short and shutil.disk_usage(home).free > 4 * _WHOLE_BYTES:
                file.write(
                    os.urandom(_WHOLE_BYTES)
                )  # Zeros take no room on a disk that compresses.


def give_back(home: Path, *, to_the_last: bool) -> bool:
    """Free a piece, and say whether there was one. Half is kept for reading and deleting."""
    try:
        size = (home / _FILE).stat().st_size
        if size <= (0 if to_the_last else _WHOLE_BYTES // 2):
            return False
        os.truncate(home / _FILE, max(size - _PIECE_BYTES, 0))
    except OSError:
        return False
    return True
