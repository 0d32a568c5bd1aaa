"""A look inside an artifact: its files, and the start of one as text or as an image."""

import asyncio
import base64
import codecs
import io
import tarfile
import zlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

import msgspec
from msgspec import Struct

from tiphys.base.errors import NotFound
from tiphys.server.limits import MIB
from tiphys.service.artifacts import ArtifactReader

_READ_BYTES = 8 * MIB  # Of an artifact as it is stored, and again once it is inflated.
_TEXT_BYTES = MIB // 4
_MOST_FILES = 1000
_IMAGES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


class Preview(Struct, rename="camel", kw_only=True):
    files: list[str]
    file: str
    has_more_files: bool = False  # Or it may have, past what was read.
    is_folder: bool = False  # Stored file by file, so that each can be downloaded.
    size: int = 0  # Of what is shown.
    is_cut: bool = False
    text: str | msgspec.UnsetType = msgspec.UNSET
    # A `data:` address. Shown through <img>, even an SVG can run nothing.
    image: str | msgspec.UnsetType = msgspec.UNSET


async def preview_of(
    open_path: Callable[[str], Awaitable[ArtifactReader]], name: str, wanted: str
) -> Preview:
    """`wanted` is a file within a folder or a tar. Without it, the first is shown."""
    reader = await open_path("")
    if files := sorted(await reader.files()):
        preview = Preview(files=files[:_MOST_FILES], file=wanted or files[0], is_folder=True)
        preview.has_more_files = len(files) > _MOST_FILES
        _show(preview, *await _read_start(await open_path(preview.file)))
        return preview
    return await asyncio.to_thread(preview_of_file, name, *await _read_start(reader), wanted)


async def _read_start(reader: ArtifactReader) -> tuple[bytes, bool]:
    """The first bytes, and whether more follow."""
    content = bytearray()
    async with aclosing(reader.chunks()) as chunks:
        async for chunk in chunks:
            content += chunk
            if len(content) > _READ_BYTES:
                return bytes(content[:_READ_BYTES]), True
    return bytes(content), False


def preview_of_file(name: str, content: bytes, is_cut: bool, wanted: str) -> Preview:
    if content.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            inflater = zlib.decompressobj(wbits=31)
            content, is_cut = inflater.decompress(content, _READ_BYTES), not inflater.eof
    members = _files_in_tar(content)
    has_more_files = bool(members) and (is_cut or len(members) > _MOST_FILES)
    if members:
        name = wanted or min(members)
        if (member := members.get(name)) is None:
            raise NotFound(f"the artifact has no file {name!r} near its start")
        content = content[member.offset_data : member.offset_data + member.size]
        is_cut = len(content) < member.size
    preview = Preview(files=sorted(members), file=name, has_more_files=has_more_files)
    _show(preview, content, is_cut)
    return preview


def _files_in_tar(content: bytes) -> dict[str, tarfile.TarInfo]:
    """Those whose headers lie within the content. Nothing is extracted."""
    members: dict[str, tarfile.TarInfo] = {}
    with (
        suppress(tarfile.TarError, ValueError, OverflowError, RecursionError),
        tarfile.open(fileobj=io.BytesIO(content), mode="r:", errors="replace") as tar,
    ):
        for member in tar:
            if member.isfile():
                members[member.name] = member
            if len(members) > _MOST_FILES:
                break
    return members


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
            preview.text = msgspec.json.format(preview.text)[: 4 * _TEXT_BYTES]


def _image_kind(name: str, content: bytes) -> str:
    if name.lower().endswith(".svg") and b"<svg" in content[:4096]:
        return "svg+xml"
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for magic, kind in _IMAGES.items() if content.startswith(magic)), "")
