"""What S3 and Azure share, since obstore speaks to both."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import BaseError, InvalidPathError, NotFoundError

from tiphys.artifacts.content_type import content_type
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound, UnsupportedKey
from tiphys.artifacts.files import CHUNK_BYTES
from tiphys.artifacts.keyed import KeyedDriver

if TYPE_CHECKING:
    from obstore.store import ClientConfig, ObjectStore, RetryConfig

# obstore's own limit is 30 s for a whole transfer, which a large file cannot meet.
CLIENT_OPTIONS: ClientConfig = {"timeout": "24h", "read_timeout": "5m", "connect_timeout": "30s"}
RETRIES: RetryConfig = {
    "max_retries": 5,
    "retry_timeout": timedelta(minutes=10),
    "backoff": {"init_backoff": timedelta(seconds=0.5), "max_backoff": timedelta(seconds=8)},
}
_PART_BYTES = 8 << 20
_MAX_PARTS = 9_000  # S3 allows 10,000.
_PARTS_AT_ONCE = 4


class ObjectDriver(KeyedDriver):
    def __init__(self, name: str, store: ObjectStore) -> None:
        self.name, self._store = name, store

    def upload_parts(self) -> tuple[int, int]:
        """The bytes in each part of an upload, and how many parts are sent at once."""
        return _PART_BYTES, _PARTS_AT_ONCE

    def store_for(self, key: str) -> ObjectStore:
        """The client that reads and writes this object's content."""
        return self._store

    def read(self, key: str) -> Iterator[bytes]:
        with self._errors(key):
            return self._chunks(obstore.get(self.store_for(key), self._plain(key)), key)

    def write(self, source: Path, key: str) -> None:
        part_bytes, at_once = self.upload_parts()
        part_bytes = max(part_bytes, source.stat().st_size // _MAX_PARTS)
        with self._errors():
            obstore.put(
                self.store_for(key),
                self._plain(key),
                source,
                attributes={"Content-Type": content_type(source.name, key)},
                chunk_size=part_bytes,
                max_concurrency=at_once,
            )

    def exists(self, key: str) -> bool:
        with suppress(ArtifactNotFound), self._errors(key):
            obstore.head(self.store_for(key), self._plain(key))
            return True
        return False

    def remove(self, key: str) -> None:
        with suppress(ArtifactNotFound), self._errors(key):
            obstore.delete(self._store, self._plain(key))

    def keys_below(self, key: str) -> Iterator[str]:
        with self._errors():
            for page in obstore.list(self._store, self._plain(key) if key else None):
                for entry in page:
                    # A folder's marker, "a/b/", is listed without its slash.
                    if entry["path"] != key and (entry["size"] or self.exists(entry["path"])):
                        yield entry["path"]

    def _chunks(self, result: obstore.GetResult, key: str) -> Iterator[bytes]:
        with self._errors(key):
            for chunk in result.stream(CHUNK_BYTES):
                yield bytes(chunk)

    @contextmanager
    def _errors(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            no_bucket = re.search("NoSuchBucket|ContainerNotFound", str(error))
            if no_bucket:
                raise ArtifactError(f"{self.name} does not exist") from error
            if key and isinstance(error, FileNotFoundError | NotFoundError):
                raise self._missing(key) from error
            kind = ArtifactError
            if isinstance(error, InvalidPathError):
                kind = UnsupportedKey
            elif "403 Forbidden" in str(error):  # A listing's error has no type that says so.
                kind = AccessDenied
            raise kind(f"{self.name}: {summary(error)}") from error


@contextmanager
def settings_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, ValueError) as error:
        raise ArtifactError(f"{name}: {summary(error)}") from error


def summary(error: Exception) -> str:
    """The cause in one line. obstore gives URLs with their tokens, XML and a Rust backtrace."""
    text, _, debug = str(error).partition("\n\nDebug source:")
    code, message = (re.search(f"<{tag}>([^<\n]*)", text) for tag in ("Code", "Message"))
    if code:
        return f"{code[1]}: {message[1]}" if message else code[1]
    text = " ".join(re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", text).split())
    if distrust := re.search(r"InvalidCertificate\(\s*(\w+)", debug):
        return f"{text}: the server's certificate is not trusted ({distrust[1]})"
    causes = re.findall(r'(?:message|error): "([^"]*)"', debug)
    return f"{text}: {causes[-1]}" if causes else text
