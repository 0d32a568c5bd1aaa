"""What a container sees at each path, and where that really is."""

import os
import posixpath
import shutil
from pathlib import Path

from msgspec import Struct

from tiphys.executor.links import follow_links
from tiphys.local.supervisor.jobs import FRESH_FOLDERS, is_within
from tiphys.local.supervisor.removal import remove_tree


class Mount(Struct, frozen=True, array_like=True):
    source: str
    read_only: bool = False


class View(Struct):
    root: str  # Holds, by its path, each file of the container's that is on no mount.
    cwd: str = "/"
    mounts: dict[str, Mount] = {}
    shows_host: bool = False  # Where the container has written nothing, it sees the host's files.
    is_copy: bool = False  # `root` is the supervisor's copy, with all that was mounted in a folder.
    copies: dict[str, str] = {}  # By path, where to find what we may not read on its mount.

    def canonical(self, path: str) -> str:
        """The absolute path, with links followed as the container would follow them."""
        return follow_links(posixpath.join(self.cwd, path), self._backing)

    def mount(self, path: str, mount: Mount) -> None:
        self.mounts[self.canonical(path)] = mount

    def mount_point_of(self, path: str) -> str | None:
        return max((at for at in self.mounts if is_within(path, at)), key=len, default=None)

    def mounts_inside(self, path: str) -> list[str]:
        return sorted(at for at in self.mounts if at != path and is_within(at, path))

    def place(self, path: str) -> Path:
        """Where to write a file that the container is to find at a canonical path."""
        at = self.mount_point_of(path)
        if at is None:
            return Path(self.root + path)
        for top, copy in self.copies.items():
            if is_within(path, top) and is_within(top, at):
                return Path(copy + path[len(top) :])
        source = self.mounts[at].source
        # A hostPath may name a link, which is the host's to follow.
        return Path(os.path.realpath(source) if path == at else source + path[len(at) :])

    def gather(self, path: str, scratch: Path) -> Path:
        """One real file or folder with what the container left at the path, mounts included."""
        path = self.canonical(path)
        inner = self.mounts_inside(path)
        if not inner or (self.is_copy and not self.mount_point_of(path)):
            return self._backing(path)
        whole = scratch / f"gathered-{len(os.listdir(scratch))}"
        for at in (path, *inner):
            source, target = self.place(at), whole / posixpath.relpath(at, path)
            if any(each.is_symlink() for each in target.parents if each.is_relative_to(whole)):
                continue
            # A mount hides what is under it.
            if target.is_dir() and not target.is_symlink():
                remove_tree(str(target))
            else:
                target.unlink(missing_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True, copy_function=_copy_file)
            elif source.is_file():
                shutil.copy2(source, target)
        return whole

    def _backing(self, path: str) -> Path:
        own = self.place(path)
        if not self.shows_host or self.mount_point_of(path) or os.path.lexists(own):
            return own
        return own if any(is_within(path, fresh) for fresh in FRESH_FOLDERS) else Path(path)


def _copy_file(source: str, target: str) -> None:
    if os.path.isfile(source):  # Sockets, pipes and devices hold nothing to keep.
        shutil.copy2(source, target)
