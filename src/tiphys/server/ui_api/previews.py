"""A look inside an artifact: its files, and the start of one as text or as an image."""

import base64
import codecs
import gzip
import io
import tarfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from tiphys.base.errors import NotFound
from tiphys.server.limits import MIB
from tiphys.service.artifacts import ArtifactReader

_FILE_BYTES = 8 * MIB  # The largest image.
_TEXT_BYTES = MIB // 4
_TAR_BYTES = 256 * MIB  # How far a tar is read for the names of its files, once it is inflated.
_HEADER_BYTES = MIB // 8  # What one member's header may take, since `tarfile` holds it in memory.
_MOST_FILES = 10_000
_LONGEST_NAME = 4096
_IMAGES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError)


class Preview(Struct, rename="camel", kw_only=True):
    files: list[str]
    file: str
    total: int | None = 0  # How many files it has. None if it was not read to its end.
    is_folder: bool = False  # Stored file by file, so that each can be downloaded.
    size: int = 0  # Of what is shown.
    is_cut: bool = False
    text: str | msgspec.UnsetType = msgspec.UNSET
    # A `data:` address. Shown through <img>, even an SVG can run nothing.
    image: str | msgspec.UnsetType = msgspec.UNSET


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


class _Content:
    """An artifact's bytes, inflated if they are gzipped. It ends at `limit`, or at any damage."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        raw = io.BufferedReader(_Chunks(chunks))
        self._file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        self.limit, self.position, self.is_cut = _FILE_BYTES + 1, 0, False
        self.start = b""
        self.start = self.read(_FILE_BYTES + 1)
        self.position = 0

    def read(self, size: int) -> bytes:
        wanted = max(min(size, self.limit - self.position), 0)
        data = bytearray(self.start[self.position : self.position + wanted])
        try:
            while len(data) < wanted and (more := self._file.read1(wanted - len(data))):
                data += more
        except _DAMAGE:
            self.is_cut = True
        self.position += len(data)
        self.is_cut |= bool(size) and not wanted
        return bytes(data)


async def preview_of(reader: ArtifactReader, name: str, wanted: str) -> Preview:
    """`wanted` is a file within a folder or a tar. Without it, the first is shown."""
    if not (files := sorted(await reader.files())):
        return await reader.read_with(partial(preview_of_file, name, wanted=wanted))
    file = wanted or files[0]
    preview = Preview(files=files[:_MOST_FILES], file=file, total=len(files), is_folder=True)
    start = await reader.inside(file).read_with(
        lambda chunks: io.BufferedReader(_Chunks(chunks)).read(_FILE_BYTES + 1)
    )
    _show(preview, start[:_FILE_BYTES], len(start) > _FILE_BYTES)
    return preview


def preview_of_file(name: str, chunks: Iterable[bytes], wanted: str = "") -> Preview:
    content = _Content(chunks)
    is_cut = content.is_cut or len(content.start) > _FILE_BYTES
    if preview := _preview_of_tar(content, wanted):
        return preview
    preview = Preview(files=[], file=name)
    _show(preview, content.start[:_FILE_BYTES], is_cut)
    return preview


def _preview_of_tar(content: _Content, wanted: str) -> Preview | None:
    """Nothing is extracted."""
    sizes: dict[str, int] = {}
    shown, start, is_whole = "", b"", False
    source: Any = content
    content.limit = _HEADER_BYTES
    with (
        suppress(*_DAMAGE, RecursionError),
        tarfile.open(fileobj=source, mode="r|", errors="replace") as tar,
    ):
        for number, member in enumerate(tar):
            is_full = len(sizes) == _MOST_FILES or number == 2 * _MOST_FILES
            if is_full or len(member.name) > _LONGEST_NAME:
                break
            content.limit = min(tar.offset, _TAR_BYTES) + _HEADER_BYTES
            if member.isfile():
                sizes[member.name] = member.size
                is_wanted = member.name == wanted if wanted else not shown or member.name < shown
                if is_wanted and (file := tar.extractfile(member)):
                    shown, start = member.name, b""
                    start = file.read(_FILE_BYTES)
            if tar.offset > _TAR_BYTES:
                break
        else:
            is_whole = not content.is_cut
    if not sizes:
        return None
    if not shown:
        raise NotFound(f"the artifact has no file {wanted!r} in the part that a preview reads")
    preview = Preview(files=sorted(sizes), file=shown, total=len(sizes) if is_whole else None)
    _show(preview, start, len(start) < sizes[shown])
    return preview


def _show(preview: Preview, content: bytes, is_cut: bool) -> None:
    preview.size, preview.is_cut = len(content), is_cut
    if not is_cut and (kind := _image_kind(preview.file, content)):
        preview.image = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
        return
    start = content[:_TEXT_BYTES]
    if b"\0" in start:
        return
    preview.size, preview.is_cut = len(start), is_cut or len(content) > len(start)
    # Not final, since the cut may fall inside a character.
    preview.text = codecs.getincrementaldecoder("utf-8")(errors="replace").decode(start)
    if start.lstrip()[:1] in (b"{", b"["):
        with suppress(msgspec.DecodeError, RecursionError):
            indented = msgspec.json.format(preview.text)
            preview.text = indented if len(indented) <= 4 * _TEXT_BYTES else preview.text


def _image_kind(name: str, content: bytes) -> str:
    if name.lower().endswith(".svg") and b"<svg" in content[:4096]:
        return "svg+xml"
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for magic, kind in _IMAGES.items() if content.startswith(magic)), "")
