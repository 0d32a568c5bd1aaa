"""What an artifact holds, apart from how and when it was packed."""

import hashlib
import os
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.artifacts.files import read_chunks, walk
from tiphys.artifacts.packing import forget_members
from tiphys.artifacts.unpacking import DAMAGED, packing_of
from tiphys.spec.types.artifact import ArchiveStrategy

Count = Callable[[int], None]  # It is told of the bytes that are read, and may raise to end that.
_ENTRY_BYTES = 512  # What an entry counts for, so that millions of empty ones meet a limit too.


def digests_of(
    source: Path, archive: ArchiveStrategy | None = None, count: Count = lambda _: None
) -> dict[str, str]:
    """Of each file and link that `unpack` would leave, by its path. A single file has the path "".

    An archive is read, and not unpacked, so it may be hostile.
    """
    with file_errors():
        if not (kind := packing_of(source, archive)):
            return _of_tree(source, count)
        try:
            found = dict((_of_zip if kind == "zip" else _of_tar)(source, count))
        except DAMAGED as error:
            raise ArtifactError(f"not a valid {kind} archive: {error}") from error
    has_one_top = len({name.partition("/")[0] for name in found}) == 1
    return {name.partition("/")[2] if has_one_top else name: each for name, each in found.items()}


def _of_tree(source: Path, count: Count) -> dict[str, str]:
    def digest(path: Path) -> str:
        is_link = path.is_symlink()
        return _link(os.readlink(path)) if is_link else _file(read_chunks(path.open("rb")), count)

    if source.is_symlink() or not source.is_dir():
        return {"": digest(source)}
    paths = (path for path in walk(source) if path.is_symlink() or path.is_file())
    return {str(path.relative_to(source)): digest(path) for path in paths}


def _of_tar(source: Path, count: Count) -> Iterator[tuple[str, str]]:
    files: dict[str, str] = {}
    with tarfile.open(source) as tar:
        while entry := tar.next():
            count(_ENTRY_BYTES)
            name = _plain(entry.name)
            if entry.issym():
                yield name, _link(entry.linkname)
            elif entry.islnk():
                yield name, files.get(_plain(entry.linkname), "")
            elif entry.isfile() and (content := tar.extractfile(entry)):
                files[name] = _file(read_chunks(content), count)
                yield name, files[name]
            forget_members(tar)


def _of_zip(source: Path, count: Count) -> Iterator[tuple[str, str]]:
    with zipfile.ZipFile(source) as zipped:
        for entry in zipped.infolist():
            count(_ENTRY_BYTES)
            if not entry.is_dir():
                yield _plain(entry.filename), _file(read_chunks(zipped.open(entry)), count)


def _plain(name: str) -> str:
    """A name that is not UTF-8 could not be shown."""
    return posixpath.normpath(name.lstrip("/")).encode(errors="backslashreplace").decode()


def _file(chunks: Iterable[bytes], count: Count) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        count(len(chunk))
        digest.update(chunk)
    return digest.hexdigest()


def _link(target: str) -> str:
    return f"-> {target}"
