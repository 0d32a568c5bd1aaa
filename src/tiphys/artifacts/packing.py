"""Making the archives that Argo makes: one top-level entry, named after the source."""

import gzip
import os
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import CHUNK_BYTES, walk

_DEFAULT_LEVEL = 6
_GO_LEVELS = {None: _DEFAULT_LEVEL, -1: _DEFAULT_LEVEL, -2: 1}  # -2 is "Huffman only".


def pack_tgz(source: Path, name: str, archive: Path, level: int | None = None) -> None:
    level = _GO_LEVELS.get(level, level)
    if level is None or not 0 <= level <= 9:
        raise ArtifactError(f"gzip: invalid compression level: {level}")
    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", level, file, mtime=0) as compressed,
        tarfile.TarFile(fileobj=compressed, mode="w", copybufsize=CHUNK_BYTES) as tar,
    ):
        for path, entry_name, status in _entries(source, name):
            # Built by hand, since `gettarinfo` makes hard links, which Argo drops on unpacking.
            entry = tarfile.TarInfo(entry_name)
            entry.mode = stat.S_IMODE(status.st_mode)
            entry.mtime = int(status.st_mtime)
            if stat.S_ISREG(status.st_mode):
                entry.size = status.st_size
                with path.open("rb") as content:
                    tar.addfile(entry, content)
            elif stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
                tar.addfile(entry)
            else:
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
                tar.addfile(entry)
            forget_members(tar)


def pack_zip(source: Path, name: str, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for path, entry_name, status in _entries(source, name):
            if not stat.S_ISLNK(status.st_mode):
                zipped.write(path, entry_name)
                continue
            link = zipfile.ZipInfo(entry_name)
            link.external_attr = status.st_mode << 16
            zipped.writestr(link, os.readlink(path))


def forget_members(tar: tarfile.TarFile) -> None:
    """`tarfile` keeps every header that passes through it, so memory would grow with the files.

    The documented way to stop that, `stream=True`, needs Python 3.13. test_packing.py holds this.
    """
    tar.members.clear()  # type: ignore[attr-defined]


def _entries(source: Path, name: str) -> Iterator[tuple[Path, str, os.stat_result]]:
    """Files, folders and links. Sockets, pipes and devices hold nothing to keep."""
    yield source, name, source.stat()
    if source.is_dir():
        for path in walk(source):
            status = path.lstat()
            if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                yield path, f"{name}/{path.relative_to(source)}", status
