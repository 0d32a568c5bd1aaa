"""The cache's files, which all processes of a home share without a lock.

cache/v1/results/KEY/   a step's outputs, artifacts and log. It appears and goes by one rename.
cache/v1/notes/NAME     what was last seen of a step or a folder, to spare work and to say why

The time of each is its last use. Anything may vanish at any moment, which is then a miss.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from tiphys.local.supervisor.removal import remove_tree
from tiphys.spec.types.values import Outputs

T = TypeVar("T")

_RESULT_FILE = "result.json"


class Result(Struct):
    workflow: str
    uid: str
    outputs: Outputs
    size: int = 0  # Of the files beside it. They are not synced, so a power cut may empty them.


class CacheStore:
    def __init__(self, home: Path) -> None:
        self._top = home / "cache" / "v1"
        self._results, self._notes = self._top / "results", self._top / "notes"
        self._scratch = self._top / "scratch"

    def find(self, key: str) -> tuple[Result, Path] | None:
        folder = self._results / key
        try:
            result = msgspec.json.decode(data := (folder / _RESULT_FILE).read_bytes(), type=Result)
            os.utime(folder)
        except (OSError, msgspec.DecodeError):
            return None
        return (result, folder) if _size_of(folder) - len(data) == result.size else None

    @contextlib.contextmanager
    def adding(self, key: str, result: Result, limit: int) -> Iterator[Path]:
        """A folder for the result's files. Raises OSError."""
        folder = Path(tempfile.mkdtemp(dir=self._made(self._scratch)))
        try:
            yield folder
            result.size = _size_of(folder)
            if result.size > limit:  # It would push out all the others, and then go itself.
                raise OSError("it is larger than cacheSize")
            (folder / _RESULT_FILE).write_bytes(msgspec.json.encode(result))
            self._remove(self._results / key)
            folder.rename(self._made(self._results) / key)
        finally:
            remove_tree(str(folder))

    def note(self, name: str, kind: type[T]) -> T | None:
        try:
            found = msgspec.json.decode((self._notes / name).read_bytes(), type=kind)
            os.utime(self._notes / name)
        except (OSError, msgspec.DecodeError):
            return None
        return found

    def write_note(self, name: str, value: object) -> None:
        with contextlib.suppress(OSError, UnicodeEncodeError):
            partial = self._made(self._scratch) / os.urandom(8).hex()
            partial.write_bytes(msgspec.json.encode(value))
            partial.replace(self._made(self._notes) / name)

    def usage(self) -> tuple[int, int]:
        """How many results there are, and how many bytes the cache takes."""
        return len(_entries(self._results)), _size_of(self._top)

    def trim(self, limit: int) -> None:
        """Remove what has gone unused for longest, until the rest is within the limit."""
        kept = []
        for folder in (self._results, self._notes, self._scratch):
            for path in _entries(folder):
                with contextlib.suppress(OSError):
                    kept.append((path.stat().st_mtime_ns, _size_of(path), path))
        total = sum(size for _, size, _ in kept)
        for _, size, path in sorted(kept):
            if total <= limit:
                break
            self._remove(path)
            total -= size

    def clear(self) -> None:
        self.trim(-1)

    def _remove(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            if not path.is_dir():
                return path.unlink()
            remove_tree(str(path.rename(self._made(self._scratch) / os.urandom(8).hex())))
        return None

    def _made(self, folder: Path) -> Path:
        self._top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _size_of(path: Path) -> int:
    try:
        return sum(map(_size_of, path.iterdir())) if path.is_dir() else path.stat().st_size
    except OSError:
        return 0
