"""What a driver does, and the folder logic that all stores of keyed objects share."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound, describe
from tiphys.artifacts.files import inside, regular_files, write_chunks
from tiphys.spec.base import KeySelector

Secrets: TypeAlias = Callable[[KeySelector], bytes]


def secret_text(secrets: Secrets, selector: KeySelector | None) -> str:
    """A Secret's value without the line end that `echo` leaves. Empty if none is named."""
    if selector is None or not selector.name:
        return ""
    try:
        return secrets(selector).decode().rstrip("\r\n")
    except Exception as error:  # The function is the caller's, and so are its errors.
        if selector.optional:
            return ""
        raise ArtifactError(
            f"cannot read key '{selector.key}' of secret '{selector.name}': {describe(error)}"
        ) from error


class Driver:
    """One bucket, server or folder. What a kind of repository cannot do is refused here."""

    name: str

    def stream(self, key: str) -> Iterator[bytes]:
        """One object's content. ArtifactNotFound comes from the call, not from the iterator."""
        raise self._cannot("read as one file")

    def load(self, key: str, destination: Path) -> None:
        write_chunks(self.stream(key), destination)

    def save(self, source: Path, key: str) -> None:
        raise self._cannot("outputs")

    def delete(self, key: str) -> None:
        raise self._cannot("deleted")

    def list(self, key: str) -> list[str]:
        raise self._cannot("listed")

    def is_directory(self, key: str) -> bool:
        return False

    def _cannot(self, what: str) -> ArtifactError:
        return ArtifactError(f"{self.name} artifacts cannot be {what}")


class KeyedDriver(Driver, ABC):
    """A store in which a folder is the objects whose keys begin with its key and a slash."""

    @abstractmethod
    def read(self, key: str) -> Iterator[bytes]:
        """As `stream`, for a clean key."""

    @abstractmethod
    def write(self, source: Path, key: str) -> None: ...

    @abstractmethod
    def exists(self, key: str) -> bool:
        """There is an object, not a folder, with this key."""

    @abstractmethod
    def remove(self, key: str) -> None: ...

    @abstractmethod
    def keys_below(self, key: str) -> Iterator[str]: ...

    def prepare_to_save(self, key: str) -> None:
        """Make the bucket, if the location asks for that."""

    def stream(self, key: str) -> Iterator[bytes]:
        if not (clean := _clean(key)):
            raise self._missing(key)
        return self.read(clean)

    def load(self, key: str, destination: Path) -> None:
        with suppress(ArtifactNotFound):
            write_chunks(self.stream(key), destination)
            # Some stores and tools mark a folder with an empty object.
            if destination.stat().st_size or not self.is_directory(key):
                return
        destination.unlink(missing_ok=True)
        folder = _clean(key)
        for found in self.keys_below(folder):
            path = inside(destination, found.removeprefix(folder))
            if path.parent.is_file() and not path.parent.stat().st_size:
                path.parent.unlink()
            write_chunks(self.read(found), path)
        if not destination.exists():
            raise self._missing(key)

    def save(self, source: Path, key: str) -> None:
        key = _clean(key)
        self.prepare_to_save(key)
        if source.is_dir():
            for path in regular_files(source):
                self.write(path, posixpath.join(key, path.relative_to(source)))
        elif key:
            self.write(source, key)
        else:
            raise ArtifactError(f"a file needs a key to be saved in {self.name}")

    def delete(self, key: str) -> None:
        if not (clean := _clean(key)):
            raise ArtifactError(f"refusing to delete the whole of {self.name}")
        is_object = not key.endswith("/") and self.exists(clean)
        for found in [clean] if is_object else list(self.keys_below(clean)):
            self.remove(found)

    def list(self, key: str) -> list[str]:
        clean = _clean(key)
        keys = sorted(self.keys_below(clean))
        if clean and not keys and not self.exists(clean):
            raise self._missing(key)
        return keys

    def is_directory(self, key: str) -> bool:
        return any(self.keys_below(_clean(key)))

    def _missing(self, key: str) -> ArtifactNotFound:
        return ArtifactNotFound(f"no key found of name {key} in {self.name}")


def _clean(key: str) -> str:
    parts = [part for part in key.split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in key:
        raise ArtifactError(f"illegal key {key!r}: it may not contain '..' or a null character")
    return "/".join(parts)
