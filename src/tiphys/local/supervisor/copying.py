"""Copying what a container left at its outputs' paths, from where those paths mean what it meant.

That is inside its sandbox, or on the host before its paths are given back. The copy has the same
paths below `FOLDER/root`, with the links that lead to them. `FOLDER/faults` is written last.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable

from tiphys.executor.links import follow_links
from tiphys.local.supervisor.jobs import COPIES_FAULTS, COPIES_ROOT, Copies, is_within
from tiphys.local.supervisor.removal import remove_tree

_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")

Version = tuple[int, ...]


def version_of(status: os.stat_result) -> Version:
    """What any write to a file changes, even one of the same content."""
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Copier:
    """`old` has the version of each file that is left out unless it has changed since.

    `upper` is a folder beside the copy that has, by their paths, the files that the container
    wrote. Those are linked, so that a large output costs no time.
    """

    def __init__(
        self, copies: Copies, folder: str, *, old: dict[str, Version], upper: str = ""
    ) -> None:
        self._paths, self._mounts = copies["paths"], copies["mounts"]
        self._folder, self._root = folder, f"{folder}/{COPIES_ROOT}"
        self._left_out = {*_KERNEL_FOLDERS, os.path.dirname(copies["folder"])}
        self._old, self._upper = old, upper
        self.unreadable: list[str] = []  # What was left out of a folder for that reason.

    def copy_all(self) -> None:
        remove_tree(self._folder)  # An earlier attempt's.
        os.makedirs(self._root)
        ways, faults = [self._follow(path) for path in self._paths], []
        copied: list[str] = []
        for path in sorted({end for end, _ in ways if end}):
            if self._is_on_mount(path) or any(is_within(path, folder) for folder in copied):
                continue
            copied.append(path)
            try:
                self._copy_output(path)
            except OSError as error:
                faults.append(f"cannot copy the output {path}: {error}")
                remove_tree(self._root + path)
                with contextlib.suppress(OSError):
                    os.unlink(self._root + path)
        for end, links in ways:
            if not end or self._is_on_mount(end) or os.path.lexists(self._root + end):
                for link in links:
                    self._copy_link(link)
        with open(partial := f"{self._folder}/partial", "wb") as file:
            file.write(os.fsencode("; ".join(faults)))
        os.rename(partial, f"{self._folder}/{COPIES_FAULTS}")

    def _follow(self, path: str) -> tuple[str, list[str]]:
        """Where a path leads, if anywhere, and the links on the way."""
        links = []

        def locate(reached: str) -> str:
            if reached in self._mounts:  # On the host it is a link, which the step is not to see.
                return f"{reached}/."
            if os.path.islink(reached):
                links.append(reached)
            return reached

        try:
            return follow_links(path, locate), links
        except (OSError, ValueError):  # Collecting meets the same fault, and names it.
            return "", links

    def _copy_link(self, path: str) -> None:
        if not os.path.lexists(self._root + path):
            self._make_parents(path)
            os.symlink(os.readlink(path), self._root + path)

    def _copy_output(self, path: str) -> None:
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return
        if stat.S_ISDIR(status.st_mode):
            self._copy_folder(path)
        elif not self._is_old(path, status):
            self._make_parents(path)
            if stat.S_ISREG(status.st_mode):
                self._copy_file(path, status)
            else:
                os.mkfifo(self._root + path)  # So that it is refused as no regular file.

    def _copy_folder(self, top: str) -> None:
        folders = [top]
        for folder in folders:
            if not self._is_old(folder, os.stat(folder)):
                os.makedirs(self._root + folder, exist_ok=True)
            with os.scandir(folder) as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):  # The host has just removed it.
                        self._copy_entry(entry.path, folders.append)
        for folder in reversed(folders):  # Last, since a mode may forbid writing.
            if os.path.isdir(self._root + folder):
                _give_attributes(self._root + folder, os.stat(folder))

    def _copy_entry(self, path: str, descend: Callable[[str], None]) -> None:
        if path in self._left_out:
            return
        status = os.stat(path, follow_symlinks=self._is_link_to_mount(path))
        is_folder = stat.S_ISDIR(status.st_mode)
        is_readable = stat.S_ISLNK(status.st_mode) or os.access(path, os.R_OK | is_folder * os.X_OK)
        if is_folder and is_readable:
            descend(path)
        elif self._is_old(path, status):
            return
        elif not is_readable:
            self.unreadable.append(path)
        elif stat.S_ISLNK(status.st_mode):
            self._copy_link(path)
        elif stat.S_ISREG(status.st_mode):
            self._make_parents(path)
            self._copy_file(path, status)

    def _copy_file(self, path: str, status: os.stat_result) -> None:
        with contextlib.suppress(OSError):  # It is not there, or the disk has no hard links.
            is_own = self._upper and version_of(os.lstat(self._upper + path)) == version_of(status)
            if is_own and status.st_mode & stat.S_IRUSR:
                os.link(self._upper + path, self._root + path)
                return
        shutil.copyfile(path, self._root + path)
        _give_attributes(self._root + path, status)

    def _is_on_mount(self, path: str) -> bool:
        """Then it outlasts the container, and is collected from where it is."""
        return any(is_within(path, at) for at in self._mounts)

    def _is_link_to_mount(self, path: str) -> bool:
        return os.path.islink(path) and any(
            os.path.islink(at) and os.path.samestat(os.lstat(at), os.lstat(path))
            for at in self._mounts
        )

    def _is_old(self, path: str, status: os.stat_result) -> bool:
        return self._old.get(path) == version_of(status)

    def _make_parents(self, path: str) -> None:
        if not os.path.isdir(above := os.path.dirname(self._root + path)):
            os.makedirs(above)


def _give_attributes(path: str, status: os.stat_result) -> None:
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    # The sandbox's root could read it whatever its mode. The user who collects it cannot.
    readable = stat.S_IRUSR | (stat.S_IXUSR if stat.S_ISDIR(status.st_mode) else 0)
    os.chmod(path, status.st_mode & 0o1777 | readable)
