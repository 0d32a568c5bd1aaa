"""What OSS and HDFS share, since OpenDAL speaks to both."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from opendal import AsyncOperator, exceptions
from opendal.layers import RetryLayer

from tiphys.artifacts.content_type import content_type
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound, UnsupportedKey
from tiphys.artifacts.files import read_chunks
from tiphys.artifacts.keyed import KeyedDriver

T = TypeVar("T")

_PART_BYTES = 8 << 20
_MAX_PARTS = 9_000  # OSS allows 10,000.


class OperatorDriver(KeyedDriver):
    """OpenDAL's blocking calls keep the GIL while they wait, so this uses its other ones."""

    def __init__(self, name: str, scheme: str, **settings: str) -> None:
        self.name = name
        with self._errors():
            self._operator = AsyncOperator(scheme, **settings).layer(RetryLayer())

    def read(self, key: str) -> Iterator[bytes]:
        size = self._size(key)
        if size is None:
            raise self._missing(key)
        return (self._part(key, offset, size) for offset in range(0, size, _PART_BYTES))

    def write(self, source: Path, key: str) -> None:
        async def copy() -> None:
            part_bytes = max(_PART_BYTES, source.stat().st_size // _MAX_PARTS)
            kind = content_type(source.name, key)
            # Not `async with`: closing commits, which a failed copy must not do.
            remote = await self._operator.open(
                self._plain(key), "wb", chunk=part_bytes, content_type=kind
            )
            for chunk in read_chunks(source.open("rb")):
                await remote.write(chunk)
            await remote.close()

        self._wait(copy)

    def exists(self, key: str) -> bool:
        return self._size(key) is not None

    def remove(self, key: str) -> None:
        self._wait(lambda: self._operator.delete(self._plain(key)))

    def keys_below(self, key: str) -> Iterator[str]:
        async def collect() -> list[str]:
            entries = await self._operator.list(f"{key and self._plain(key)}/", recursive=True)
            return [entry.path async for entry in entries if not entry.path.endswith("/")]

        return iter(self._wait(collect))

    def _plain(self, key: str) -> str:
        if key != key.strip():  # OpenDAL would trim it.
            raise UnsupportedKey(f"{self.name}: the key {key!r} may not begin or end with a space")
        return super()._plain(key)

    def _size(self, key: str) -> int | None:
        with suppress(ArtifactNotFound):
            found = self._wait(lambda: self._operator.stat(self._plain(key)), key)
            return found.content_length if found.is_file else None
        return None

    def _part(self, key: str, offset: int, size: int) -> bytes:
        length = min(_PART_BYTES, size - offset)
        return bytes(self._wait(lambda: self._operator.read(key, offset=offset, size=length)))

    def _wait(self, call: Callable[[], Awaitable[T]], key: str = "") -> T:
        async def run() -> T:
            return await call()

        # With its own loop, which leaves the thread's current one alone.
        with self._errors(key), asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            return runner.run(run())

    @contextmanager
    def _errors(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except ArtifactError:
            raise
        except Exception as error:  # OpenDAL's errors have no common base.
            if "NoSuchBucket" in str(error):
                raise ArtifactError(
                    f"{self.name} does not exist, and Tiphys does not create one"
                ) from error
            if key and isinstance(error, exceptions.NotFound | FileNotFoundError):
                raise self._missing(key) from error
            # The context in between lists the response's headers.
            reason = " ".join(str(error).rpartition(" => ")[2].split())
            kind = AccessDenied if isinstance(error, exceptions.PermissionDenied) else ArtifactError
            raise kind(f"{self.name}: {reason}") from error
