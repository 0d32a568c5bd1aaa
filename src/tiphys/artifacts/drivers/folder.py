"""A local folder that stands in for a repository. Like a bucket, it keeps no modes or links."""

import fcntl
import hashlib
import json
import os
import posixpath
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError, UnsupportedKey
from tiphys.artifacts.files import link_or_copy, read_chunks, regular_files
from tiphys.artifacts.keyed import KeyedDriver

_PARTIAL = ".tiphys-partial-"
_SAVED_BY = ".tiphys-saved-by-"  # In a folder: the names of the files that one writer saved there.
# A file system would take `a//b` and `a/./b` for `a/b`.
_NAME_OF_PART = {"": ".tiphys-empty", ".": ".tiphys-dot"}
_PART_OF_NAME = {name: part for part, name in _NAME_OF_PART.items()}
_STORED_MODE = 0o400


class FolderDriver(KeyedDriver):
    name = "the local artifact folder"

    def __init__(self, root: Path, writer: str = "", name: str = "") -> None:
        """`writer` is the same for every attempt and run of a step."""
        self._root, self.name = root, name or self.name
        self._list_name = _SAVED_BY + hashlib.sha256(writer.encode()).hexdigest()[:16]

    def read(self, key: str) -> Iterator[bytes]:
        try:
            return read_chunks(self._find(key).open("rb"))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise self._missing(key) from None

    def write(self, source: Path, key: str) -> None:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Readers see the old content or the new, never a part.
        partial = self._root / (_PARTIAL + os.urandom(8).hex())
        try:
            shutil.copyfile(source, partial)
            with partial.open("rb") as file:
                os.fsync(file)  # Or a power cut could leave it empty, and its step Succeeded.
            partial.chmod(_STORED_MODE)
            _move(partial, self._path(key), key)
        finally:
            partial.unlink(missing_ok=True)

    def write_folder(self, files: Mapping[str, Path], key: str) -> None:
        """The files replace those that this writer saved here before.

        Other writers' files stay, since the steps of a loop may fill one folder together.
        """
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        own = self._path(key) / self._list_name
        with ExitStack() as stack:
            stack.callback(os.close, lock := os.open(self._root, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX)
            if stale := _names_in([own]) - files.keys():
                stale -= _names_in(each for each in own.parent.glob(f"{_SAVED_BY}*") if each != own)
            for name in stale:
                self.remove(posixpath.join(key, name))
            if files:
                # Before the files, so that the next attempt also replaces half a save.
                partial = self._root / (_PARTIAL + os.urandom(8).hex())
                stack.callback(partial.unlink, missing_ok=True)
                partial.write_text(json.dumps([*files]))
                _move(partial, own, key)
        super().write_folder(files, key)

    def adopt(self, file: Path, key: str) -> None:
        """Take a file that nobody will change, without copying it."""
        target = self._path(self._file_key(key))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        link_or_copy(file, target)

    def link_into(self, other: "FolderDriver", key: str) -> None:
        """Give another folder this file or folder as it is now, whatever is saved here later."""
        for each in self.list(key) if self.is_directory(key) else [key]:
            if not self.exists(each := self._file_key(each)):
                raise self._missing(each)
            other.adopt(self._find(each), each)

    def exists(self, key: str) -> bool:
        return self._find(key).is_file()

    def remove(self, key: str) -> None:
        path = self._find(key)
        if path.is_file():
            path.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in path.relative_to(self._root).parents[:-1]:
                _remove_if_empty(self._root / parent)

    def keys_below(self, key: str) -> Iterator[str]:
        names = dict.fromkeys(name for name, _ in _files_in(self._path(key)))
        if (cleaned := self._cleaned_path(key)) != self._path(key):
            names |= {name: None for name, path in _files_in(cleaned) if _has_cleaned_key(path)}
        return (f"{key}/{name}" if key else name for name in names)

    def _path(self, key: str) -> Path:
        parts = key.split("/") if key else []
        if any(part in _PART_OF_NAME or part.startswith((_PARTIAL, _SAVED_BY)) for part in parts):
            raise UnsupportedKey(f"the key {key!r} holds a name that {self.name} keeps for itself")
        return self._root.joinpath(*(_NAME_OF_PART.get(part, part) for part in parts))

    def _cleaned_path(self, key: str) -> Path:
        return self._root.joinpath(*key.split("/"))

    def _find(self, key: str) -> Path:
        path, cleaned = self._path(key), self._cleaned_path(key)
        return cleaned if not path.exists() and _has_cleaned_key(cleaned) else path


def _has_cleaned_key(path: Path) -> bool:
    """Version 0.1 saved `a//b` and `/a/b` as `a/b`. Its files are the writable ones."""
    return path.is_file() and bool(path.stat().st_mode & stat.S_IWUSR)


def _files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in regular_files(folder) if folder.is_dir() else ():
        if not path.name.startswith((_PARTIAL, _SAVED_BY)):
            parts = path.relative_to(folder).parts
            yield "/".join(_PART_OF_NAME.get(name, name) for name in parts), path


def _names_in(lists: Iterable[Path]) -> set[str]:
    return {name for each in lists if each.is_file() for name in json.loads(each.read_bytes())}


def _move(file: Path, target: Path, key: str) -> None:
    """Move a file of the root to its place. Both are synced, or a power cut could empty it."""
    _sync(file)
    try:
        while file.exists():
            # A deletion nearby may prune the empty folder between these two calls.
            with suppress(FileNotFoundError):
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise ArtifactError(
            f"cannot save {key}: in {FolderDriver.name}, one key cannot be both a file and a folder"
        ) from None
    for folder in target.relative_to(file.parent).parents:
        _sync(file.parent / folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_if_empty(folder: Path) -> None:
    """Raises OSError if the folder still holds an artifact."""
    with os.scandir(folder) as entries:
        has_only_lists = all(entry.name.startswith(_SAVED_BY) for entry in entries)
    for each in folder.glob(f"{_SAVED_BY}*") if has_only_lists else ():
        each.unlink()
    folder.rmdir()
