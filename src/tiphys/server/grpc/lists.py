"""The reply to a list, which gRPC must have whole before it sends any of it."""

import asyncio
import hashlib
import zlib
from collections.abc import AsyncIterator, Iterator

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from tiphys.base.errors import TooLarge
from tiphys.server import limits
from tiphys.server.grpc.encoding import encode
from tiphys.server.grpc.versions import Version

_CACHE_BYTES = 16 * limits.MIB
_ENTRY_BYTES = 300  # What the cache itself takes for an item.


class _Part(Struct):
    items: list[msgspec.Raw] = []
    metadata: dict[str, object] | None = None


class _Packed(Struct, frozen=True, gc=False):
    size: int
    compressed: bytes


class ListReply:
    """Its items are held compressed, and shared with other replies."""

    def __init__(self, parts: list[_Packed]) -> None:
        self._parts = parts
        self.size = sum(part.size for part in parts)

    def __iter__(self) -> Iterator[bytes]:
        return (zlib.decompress(part.compressed) for part in self._parts)


class ListEncoder:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        # By a hash of the item's JSON, so a caller gets only what its own REST reply held.
        self._cache = LRUCache[tuple[str, Version, bytes], _Packed](
            _CACHE_BYTES, getsizeof=lambda packed: len(packed.compressed) + _ENTRY_BYTES
        )

    async def encode(self, name: str, pages: AsyncIterator[bytes], version: Version) -> ListReply:
        """Protobuf messages in a row read as one, which has the items of all."""
        parts, size = [], 0
        async for text in pages:
            page = msgspec.json.decode(text, type=_Part)
            for item in page.items:
                parts.append(await self._item(name, item, version))
                if (size := size + parts[-1].size) > self._most_bytes:
                    raise TooLarge(
                        f"the list is larger than {self._most_bytes:,} bytes (GRPC_MESSAGE_SIZE). "
                        "Ask for pages with listOptions.limit, or for less with fields."
                    )
            if page.metadata is not None:
                parts.append(_pack(encode(name, {"metadata": page.metadata})))
        return ListReply(parts)

    async def _item(self, name: str, item: msgspec.Raw, version: Version) -> _Packed:
        key = (name, version, hashlib.sha256(item).digest())
        if (packed := self._cache.get(key)) is None:
            packed = _pack(encode(name, {"items": [msgspec.json.decode(item)]}, version))
            if len(packed.compressed) < _CACHE_BYTES // 4:
                self._cache[key] = packed
            await asyncio.sleep(0)
        return packed


def _pack(data: bytes) -> _Packed:
    return _Packed(len(data), zlib.compress(data, 1))
