"""What a folder holds, as a digest for each file."""

import contextlib
import fnmatch
import glob
import hashlib
import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tiphys.base.virtual_env import holds_installed_packages
from tiphys.spec.project.types import LOCAL_FOLDER, OUTPUTS_FOLDER

MOST_FILES = 100_000
# A larger file of the user's is known by its size and times, so any write to it counts as a change.
_LARGEST_READ = 64 << 20
# Some file systems keep times in whole seconds, so a write within them may leave the same stamp.
_SETTLING_NS = 2_000_000_000
# Written by tools and editors all the time, and no step's input.
_NOISE = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".ipynb_checkpoints"),
    *(".git", ".hg", ".idea", ".DS_Store", ".*.sw?", "*~", ".#*"),
    *(LOCAL_FOLDER, OUTPUTS_FOLDER),
)

Stamp = tuple[int, ...]
LeftOut = Callable[[str, os.stat_result], bool]


class Unreadable(Exception):
    """The folder's content cannot be known. The message says why."""


class Tree(NamedTuple):
    stamps: dict[str, Stamp]  # By relative path. Any write changes one, even of the same content.
    digests: dict[str, str]
    time_ns: int = 0  # When reading began.


NO_TREE = Tree({}, {})


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamp_at(path: str) -> Stamp:
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return ()


def package_folders(prefix: str) -> list[str]:
    """Those of the Python at that prefix. A package's installation or removal changes one."""
    return sorted(glob.glob(f"{glob.escape(prefix)}/lib/python*/*-packages"))


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """As in .gitignore, a pattern without a slash matches at any depth, and a folder whole."""

    def translated(pattern: str) -> str:
        depth = "" if "/" in pattern.rstrip("/") else "(?s:.*/)?"
        first, *rest = pattern.removeprefix("./").strip("/").split("**/")
        names = [first]
        for part in rest:  # It stands for any number of folders, or none.
            names = [name + folders + part for name in names for folders in ("", "*/")]
        whole = (fnmatch.translate(name + below) for name in names for below in ("", "/*"))
        return f"{depth}(?:{'|'.join(whole)})"

    return re.compile("|".join(map(translated, patterns)) or "(?!)").match


def left_out_of(patterns: Iterable[str], folders: Iterable[str]) -> LeftOut:
    """Those, and what tools and editors write."""
    matches = matcher([*_NOISE, *patterns])
    own = set()
    targets: list[str | int] = [*folders, 1, 2]  # Our output may be going to a file there.
    for target in targets:
        with contextlib.suppress(OSError):
            own.add((os.stat(target).st_dev, os.stat(target).st_ino))

    def is_left_out(path: str, status: os.stat_result) -> bool:
        is_vims_probe = not status.st_size and os.path.basename(path) == "4913"
        return is_vims_probe or bool(matches(path)) or (status.st_dev, status.st_ino) in own

    return is_left_out


def read_tree(top: str, known: Tree = NO_TREE, left_out: LeftOut | None = None) -> Tree:
    """A file is read only if `known` lacks it. `top` may itself be a file.

    With `left_out` it is a folder of the user's: links are followed, as a step would follow them,
    and installed packages are not listed one by one.
    """
    began, digests = time.time_ns(), {}
    stamps = scan(top, left_out)
    for path, stamp in stamps.items():
        whole = f"{top}/{path}" if path else top
        if len(stamp) == 1:
            digests[path] = "folder"
        elif known.stamps.get(path) == stamp and stamp[3] < known.time_ns - _SETTLING_NS:
            digests[path] = known.digests[path]
        elif stat.S_ISLNK(stamp[0]):
            digests[path] = f"link {os.readlink(whole)}"
        elif not stat.S_ISREG(stamp[0]) or (left_out and stamp[1] > _LARGEST_READ):
            digests[path] = digest_of(stamp)
        else:
            digests[path] = f"{stamp[0]:o} {_content_digest(whole) or stamp}"
    return Tree(stamps, digests, began)


def scan(top: str, left_out: LeftOut | None = None) -> dict[str, Stamp]:
    stamps: dict[str, Stamp] = {}
    folders_seen: dict[tuple[int, int], str] = {}
    work = [("", top)]
    for path, whole in work:
        try:
            status = os.lstat(whole)
            if stat.S_ISLNK(status.st_mode) and (left_out or not path) and os.path.exists(whole):
                status = os.stat(whole)
        except OSError:
            continue  # It has just gone.
        if path and left_out and left_out(path, status):
            continue
        if not stat.S_ISDIR(status.st_mode):
            stamps[path] = stamp_of(status)
        elif path and left_out and holds_installed_packages(whole):
            stamps[path] = sum(map(stamp_at, package_folders(whole)), stamp_of(status))
        elif (first := folders_seen.setdefault((status.st_dev, status.st_ino), path)) != path:
            # A second way to one folder, so what counts is which folder that is.
            stamps[path] = (status.st_mode, 0, 0, 0, zlib.crc32(os.fsencode(first)))
        else:
            stamps[path] = (status.st_mode,)
            with contextlib.suppress(OSError):  # No step can list it either.
                names, prefix = sorted(os.listdir(whole)), path and f"{path}/"
                work += [(prefix + name, f"{whole}/{name}") for name in names]
        if len(work) > MOST_FILES:
            raise Unreadable(f"{top} has more than {MOST_FILES:,} files")
    return stamps


def changed_paths(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def _content_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
