"""Unpacking archives, which may be hostile, so that nothing lands outside their folder."""

import gzip
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.artifacts.files import CHUNK_BYTES, inside, read_chunks, write_chunks
from tiphys.artifacts.packing import forget_members
from tiphys.spec.types.artifact import ArchiveStrategy

_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
DAMAGED = (*_DAMAGED, RuntimeError, ValueError)  # What reading a bad archive raises.
_MAX_LINK_BYTES = 4096


def unpack(source: Path, destination: Path, archive: ArchiveStrategy | None = None) -> None:
    """Move what was loaded to its place, unpacked if it is a gzipped tar or `archive` says so.

    An archive's only top-level entry becomes the destination itself.
    """
    with file_errors():
        if not (kind := packing_of(source, archive)):
            shutil.move(source, destination)
            return
        with tempfile.TemporaryDirectory(prefix=".unpack-", dir=destination.parent) as scratch:
            tree = _Tree(Path(scratch).resolve() / "tree")
            try:
                (_unzip if kind == "zip" else _untar)(source, tree)
            except DAMAGED as error:
                raise ArtifactError(f"not a valid {kind} archive: {error}") from error
            tree.finish().rename(destination)
        source.unlink()


def packing_of(source: Path, archive: ArchiveStrategy | None) -> str:
    """Either tar or zip, or nothing for what is to be used as it is."""
    archive = archive or ArchiveStrategy()
    if archive.none is not None or source.is_dir():
        return ""
    if archive.tar is None and archive.zip is not None:
        return "zip"
    return "tar" if archive.tar is not None or _is_tgz(source) else ""


class _Tree:
    """A folder being filled. Links are made last, so that no write can pass through one."""

    def __init__(self, root: Path) -> None:
        root.mkdir()
        self._root = root
        self._links: dict[str, str] = {}

    def add_folder(self, name: str) -> None:
        inside(self._root, name).mkdir(parents=True, exist_ok=True)

    def add_file(self, name: str, content: IO[bytes], mode: int, time: float | None = None) -> None:
        path = inside(self._root, name)
        path.unlink(missing_ok=True)  # An earlier entry of this name may be read-only.
        write_chunks(read_chunks(content), path)
        path.chmod(mode & 0o777)
        if time is not None:
            with suppress(OverflowError, ValueError):
                os.utime(path, (time, time))

    def add_hard_link(self, name: str, target: str) -> None:
        path = inside(self._root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(inside(self._root, target), path)

    def add_link(self, name: str, target: str) -> None:
        self._links[name] = target

    def finish(self) -> Path:
        """Make the links, and return what is to become the artifact."""
        for name, target in self._links.items():
            path = inside(self._root, name)
            if Path(os.path.realpath(path.parent)) != path.parent:
                raise ArtifactError(f"illegal file path: {name} is below a link")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)
        entries = list(self._root.iterdir())
        top = entries[0] if len(entries) == 1 else self._root
        # Only now is it known where each leads, since one link may pass through another.
        for name, target in self._links.items():
            path = inside(self._root, name)
            if path == top or os.path.isabs(target) or not _stays_below(top, path.parent, target):
                raise ArtifactError(f"illegal symlink target: {name} -> {target}")
        return top


def _stays_below(top: Path, folder: Path, target: str) -> bool:
    """At no point does the way leave `top`, so the link is safe wherever `top` is moved."""
    for part in target.split("/"):
        folder = Path(os.path.realpath(folder / part))
        if not folder.is_relative_to(top):
            return False
    return True


def _is_tgz(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            tarfile.TarInfo.frombuf(file.read(tarfile.BLOCKSIZE), "utf-8", "surrogateescape")
    except _DAMAGED:
        return False
    return True


def _untar(source: Path, tree: _Tree) -> None:
    with source.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        with tarfile.TarFile(fileobj=file) as tar:
            while entry := tar.next():
                if entry.isdir():
                    tree.add_folder(entry.name)
                elif entry.issym():
                    tree.add_link(entry.name, entry.linkname)
                elif entry.islnk():
                    tree.add_hard_link(entry.name, entry.linkname)
                elif entry.isfile() and (content := tar.extractfile(entry)):
                    tree.add_file(entry.name, content, entry.mode, entry.mtime)
                forget_members(tar)
        while file.read(CHUNK_BYTES):  # gzip checks its checksum at the very end.
            pass


def _unzip(source: Path, tree: _Tree) -> None:
    with zipfile.ZipFile(source) as zipped:
        for entry in zipped.infolist():
            mode = entry.external_attr >> 16
            if entry.is_dir():
                tree.add_folder(entry.filename)
            elif stat.S_ISLNK(mode):
                with zipped.open(entry) as content:
                    tree.add_link(entry.filename, os.fsdecode(content.read(_MAX_LINK_BYTES)))
            else:
                tree.add_file(entry.filename, zipped.open(entry), mode & 0o777 or 0o644)
