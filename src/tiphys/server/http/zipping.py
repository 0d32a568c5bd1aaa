"""A zip file that is sent as it is made."""

import asyncio
import io
import zipfile
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any


class _Outbox(io.RawIOBase):
    """It cannot seek, so `zipfile` puts each file's size after its content."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


async def zipped(
    files: Iterable[tuple[str, AsyncGenerator[bytes, None]]],
) -> AsyncGenerator[bytes, None]:
    """`files` are names, each with its content."""
    outbox = _Outbox()
    with zipfile.ZipFile(outbox, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in files:
            with archive.open(name, "w", force_zip64=True) as member:
                async with aclosing(chunks):
                    async for chunk in chunks:
                        await asyncio.to_thread(member.write, chunk)
                        yield outbox.take()
    yield outbox.take()
