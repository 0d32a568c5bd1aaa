"""Which process drives each workflow of a home.

An owner holds a POSIX lock on one byte of one file. The kernel frees it when the process ends,
however it ends, and a child never inherits it, even one that is forked and outlives its parent.
"""

import errno
import os
import zlib
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.local.home import cannot_keep_state, private_file

_FILE = "owners.v1.lock"
_SERVER_BYTE = 0


class _LockFile:
    """The kernel counts a whole process as one holder, so this settles claims within it."""

    def __init__(self, path: Path) -> None:
        # Never closed: closing any descriptor of the file frees all the process's locks on it.
        self._descriptor = os.open(path, os.O_RDWR)
        self._holders: dict[int, object] = {}

    def take(self, byte: int, holder: object) -> bool:
        if byte not in self._holders and self._apply(os.F_TLOCK, byte):
            self._holders[byte] = holder
        return self._holders.get(byte) is holder

    def free(self, byte: int, holder: object) -> None:
        if self._holders.get(byte) is holder:
            del self._holders[byte]
            self._apply(os.F_ULOCK, byte)

    def free_all(self, holder: object) -> None:
        for byte in list(self._holders):
            self.free(byte, holder)

    def is_taken(self, byte: int) -> bool:
        return byte in self._holders or not self._apply(os.F_TEST, byte)

    def _apply(self, command: int, byte: int) -> bool:
        os.lseek(self._descriptor, byte, os.SEEK_SET)
        try:
            os.lockf(self._descriptor, command, 1)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise PortError(f"cannot lock a file in the home: {error.strerror}") from error
        return True


_open_files: dict[tuple[int, int], _LockFile] = {}


class FileOwnership:
    """The `Ownership` of a home."""

    def __init__(self, home: Path) -> None:
        path = private_file(home, _FILE)
        found = path.stat()
        identity = (found.st_dev, found.st_ino)
        if identity not in _open_files:
            try:
                _open_files[identity] = _LockFile(path)
            except OSError as error:
                raise cannot_keep_state(home, error) from error
        self._file = _open_files[identity]

    def try_claim(self, namespace: str, name: str) -> bool:
        return self._file.take(_byte_of(namespace, name), self)

    def release(self, namespace: str, name: str) -> None:
        self._file.free(_byte_of(namespace, name), self)

    def is_owned(self, namespace: str, name: str) -> bool:
        return self._file.is_taken(_byte_of(namespace, name))

    def try_serve(self) -> bool:
        """Become the one process that takes on every workflow that has no owner."""
        return self._file.take(_SERVER_BYTE, self)

    def is_served(self) -> bool:
        return self._file.is_taken(_SERVER_BYTE)

    def close(self) -> None:
        self._file.free_all(self)


def _byte_of(namespace: str, name: str) -> int:
    # 40 bits: few enough to seek to on any file system, and too many for live workflows to share.
    key = f"{namespace}/{name}".encode(errors="replace")
    return 1 + (zlib.crc32(key) << 8 | zlib.crc32(key[::-1]) & 0xFF)
