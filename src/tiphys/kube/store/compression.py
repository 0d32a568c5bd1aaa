"""The three encodings of `status.compressedNodes`, told apart by their first bytes."""

import gzip
import importlib
import io
import os
import sys
from typing import Any

from tiphys.base.errors import PortError

ALGORITHMS = ("gzip", "zstd", "brotli")
LEVEL_VARIABLE = "WORKFLOW_COMPRESSION_LEVEL"
# The library's level for each of its values. Go's zstd has four, which stand for these.
LEVELS = {
    "gzip": {"": 6} | {str(level): level for level in range(1, 10)},
    "zstd": {"": 3, "1": 1, "2": 3, "3": 7, "4": 11},
    "brotli": {"": 5} | {str(level): level for level in range(12)},
}
# Real nodes shrink about twentyfold. A megabyte that grows past this was made to exhaust memory.
LARGEST_CONTENT = 128 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"


def concatenates(algorithm: str) -> bool:
    """Whether pieces that were compressed apart read as one when they are joined."""
    return algorithm != "brotli"


def compress(content: bytes, algorithm: str) -> bytes:
    levels = LEVELS[algorithm]
    level = levels.get(os.environ.get(LEVEL_VARIABLE, ""), levels[""])
    if algorithm == "zstd":
        return bytes(_library(_ZSTD_MODULE).compress(content, level))
    if algorithm == "brotli":
        return bytes(_library("brotli").compress(content, quality=level))
    return gzip.compress(content, compresslevel=level, mtime=0)


def decompress(packed: bytes) -> bytes:
    """Raises ValueError if it is damaged."""
    if packed.startswith(_GZIP_MAGIC):
        opener = gzip.open
    elif packed.startswith(_ZSTD_MAGIC):
        opener = _library(_ZSTD_MODULE).open
    else:
        return _within_bound(_decompress_brotli(packed))
    try:
        with opener(io.BytesIO(packed)) as stream:
            content = stream.read(LARGEST_CONTENT + 1)
    except Exception as error:  # Each library has its own.
        raise ValueError(str(error)) from None
    return _within_bound(content)


def _decompress_brotli(packed: bytes) -> bytes:
    brotli = _library("brotli")
    decoder = brotli.Decompressor()
    try:
        content = bytes(decoder.process(packed, output_buffer_limit=LARGEST_CONTENT + 1))
    except brotli.error:
        raise ValueError("it is not gzip, zstd or brotli") from None
    if not decoder.is_finished() and len(content) <= LARGEST_CONTENT:
        raise ValueError("it is cut short")
    return content


def _within_bound(content: bytes) -> bytes:
    if len(content) > LARGEST_CONTENT:
        raise ValueError(f"it expands to more than {LARGEST_CONTENT // 2**20} MiB")
    return content


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise PortError(
            f"this workflow's nodes need the module {name}: pip install 'tiphys[kube]'"
        ) from None
