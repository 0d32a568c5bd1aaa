"""Reading, writing and walking local files, in constant memory."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from tiphys.artifacts.errors import ArtifactError

CHUNK_BYTES = 1 << 20


def read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The rest of an open file, which is closed at the end."""
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def write_chunks(chunks: Iterable[bytes], destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("wb") as file:
        file.writelines(chunks)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """For a file that is only ever replaced, and never changed in place."""
    try:
        os.link(source, target)
    except OSError:  # Another file system, or one without hard links.
        shutil.copy2(source, target)


def walk(folder: Path) -> Iterator[Path]:
    """Everything below a folder, parents first and in order. Links are not followed."""
    pending = sorted(folder.iterdir(), reverse=True)
    while pending:
        path = pending.pop()
        yield path
        if path.is_dir() and not path.is_symlink():
            pending.extend(sorted(path.iterdir(), reverse=True))


def regular_files(folder: Path) -> Iterator[Path]:
    return (path for path in walk(folder) if not path.is_symlink() and path.is_file())


def inside(folder: Path, name: str) -> Path:
    """Where a name that someone else chose belongs in a folder. It may not climb out."""
    relative = os.path.normpath(name.lstrip("/") or ".")
    if relative.partition("/")[0] == ".." or "\0" in relative:
        raise ArtifactError(f"illegal file path: {name}")
    return folder / relative
