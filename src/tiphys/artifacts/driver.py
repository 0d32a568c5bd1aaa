"""What a driver does."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from tiphys.artifacts.errors import ArtifactError, describe
from tiphys.artifacts.files import write_chunks
from tiphys.spec.types.base import KeySelector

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

    def delete(self, key: str, *, is_file: bool = False) -> None:
        raise self._cannot("deleted")

    def list(self, key: str) -> list[str]:
        raise self._cannot("listed")

    def is_directory(self, key: str) -> bool:
        return False

    def _cannot(self, what: str) -> ArtifactError:
        return ArtifactError(f"{self.name} artifacts cannot be {what}")
