"""The rules for keys and folders that all stores of keyed objects share.

A file's key goes to the store as it is written, since `a//b` and `a/b` are two objects there. A
folder's key is cleaned first, as Argo cleans it, so that each finds the other's folders.
"""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tiphys.artifacts.driver import Driver
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound, UnsupportedKey
from tiphys.artifacts.files import inside, write_chunks
from tiphys.artifacts.unarchived import files_to_save
from tiphys.spec.locations import clean_key

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def is_plain(key: str) -> bool:
    """A client that treats keys as paths leaves this one as it is."""
    return {"", ".", ".."}.isdisjoint(key.split("/")) and not _CONTROL_CHARACTER.search(key)


class KeyedDriver(Driver, ABC):
    """A store in which a folder is the objects whose keys begin with its key and a slash."""

    # In a listing, a key that is no folder stands for all the keys that begin with it.
    lists_by_prefix = False

    @abstractmethod
    def read(self, key: str) -> Iterator[bytes]:
        """As `stream`, for exactly this key."""

    @abstractmethod
    def write(self, source: Path, key: str) -> None: ...

    @abstractmethod
    def exists(self, key: str) -> bool:
        """There is an object, not a folder, with this key."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """An object that is already gone is no error."""

    @abstractmethod
    def keys_below(self, key: str) -> Iterator[str]: ...

    def keys_beginning(self, prefix: str) -> Iterator[str]:
        siblings = self.keys_below(posixpath.dirname(prefix))
        return (key for key in siblings if key.startswith(prefix))

    def stored_key(self, key: str) -> str:
        """The store's name for a key that a user wrote."""
        return key

    def prepare_to_save(self, key: str) -> None:
        """Make the bucket, if the location asks for that."""

    def write_folder(self, files: Mapping[str, Path], key: str) -> None:
        for name, path in files.items():
            self.write(path, posixpath.join(key, name))

    def fetch(self, key: str, destination: Path) -> None:
        write_chunks(self.read(key), destination)

    def stream(self, key: str) -> Iterator[bytes]:
        if not self._folder_key(key):
            raise self._missing(key)
        return self.read(self._file_key(key))

    def load(self, key: str, destination: Path) -> None:
        folder = self._folder_key(key)
        if folder and not key.endswith("/"):
            with suppress(ArtifactNotFound):
                self.fetch(self._file_key(key), destination)
                # Some stores and tools mark a folder with an empty object.
                if destination.stat().st_size or not self.is_directory(key):
                    return
                destination.unlink()
        self._fetch_all(self.keys_below(folder), folder, destination)
        if folder and key.endswith("/") and not destination.exists():
            # Argo saves a file under such a key, too.
            with suppress(ArtifactNotFound, UnsupportedKey):
                self.fetch(self._file_key(key), destination)
                if not destination.stat().st_size:
                    destination.unlink()
        if not destination.exists():
            raise self._missing(key)

    def save(self, source: Path, key: str) -> None:
        folder = self._folder_key(key)
        if source.is_dir():
            self.prepare_to_save(folder)
            self.write_folder(files_to_save(source), folder)
        elif not folder:
            raise ArtifactError(f"a file needs a key to be saved in {self.name}")
        elif (key := self._file_key(key)).endswith("/"):
            # Some servers answer "OK", make a folder and drop the content.
            raise ArtifactError(
                f"cannot save a file as {key!r} in {self.name}: a key that ends with a slash names "
                "a folder. Add the file's name, or save a folder with `archive: {none: {}}`"
            )
        else:
            self.prepare_to_save(key)
            self.write(source, key)

    def delete(self, key: str, *, is_file: bool = False) -> None:
        if not (folder := self._folder_key(key)):
            raise ArtifactError(f"refusing to delete the whole of {self.name}")
        file = self._file_key(key)
        if is_file:
            self.remove(file)
            return
        if not key.endswith("/"):
            try:
                if self.exists(file):
                    self.remove(file)
                    return
            except AccessDenied:  # A role for artifact GC may have no right but to delete.
                self.remove(file)
                if not self.is_directory(key):
                    return
        for found in [*self.keys_below(folder)]:
            self.remove(found)

    def list(self, key: str) -> list[str]:
        folder = self._folder_key(key)
        keys = sorted(self.keys_below(folder))
        if keys or not folder:
            return keys
        if self.lists_by_prefix and not key.endswith("/"):
            if keys := sorted(self.keys_beginning(self._file_key(key))):
                return keys
        elif self.exists(folder if key.endswith("/") else self._file_key(key)):
            return []
        raise self._missing(key)

    def is_directory(self, key: str) -> bool:
        """False also for a role that may not list, since it can only use files."""
        try:
            return any(self.keys_below(self._folder_key(key)))
        except AccessDenied:
            return False

    def _fetch_all(self, keys: Iterable[str], prefix: str, destination: Path) -> None:
        for key in keys:
            path = inside(destination, key.removeprefix(prefix))
            for parent in path.parents[: len(path.parts) - len(destination.parts)]:
                if parent.is_file() and not parent.stat().st_size:  # A folder's marker.
                    parent.unlink()
            if path.exists():
                raise ArtifactError(
                    f"{self.name}: the key {key!r} and another one would both be loaded as "
                    f"'{path.relative_to(destination)}'"
                )
            try:
                self.fetch(key, path)
            except ArtifactNotFound as error:  # `optional` does not excuse part of a folder.
                raise ArtifactError(str(error)) from error

    def _file_key(self, key: str) -> str:
        if ".." in key.split("/") or "\0" in key:
            raise ArtifactError(f"illegal key {key!r}: it may not contain '..' or a null character")
        return self.stored_key(key)

    def _folder_key(self, key: str) -> str:
        return clean_key(self._file_key(key))

    def _plain(self, key: str) -> str:
        """The key, for a client that would change one that is not plain."""
        if not is_plain(key):
            raise UnsupportedKey(
                f"{self.name}: the key {key!r} is not supported. It may not begin or end with "
                "a slash, or hold '//', a part that is '.' or '..', or a control character"
            )
        return key

    def _plain_or_folder(self, key: str) -> str:
        if name := key.removesuffix("/"):
            self._plain(name)
        return key

    def _missing(self, key: str) -> ArtifactNotFound:
        return ArtifactNotFound(f"no key found of name {key} in {self.name}")
