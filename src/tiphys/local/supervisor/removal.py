"""Removing the folders of released steps, which on some disks takes longer than running them."""

import os
import stat

from tiphys.local.supervisor.loop import Loop

_PAUSE_SECONDS = 0.25  # Between two children, since a fork costs as much as a few short steps.


class Remover:
    """Has one child at a time remove what has gathered."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._waiting: list[str] = []
        self.is_busy = False

    def add(self, folders: list[str]) -> None:
        self._waiting += folders
        if not self.is_busy:
            self._sweep()

    def _sweep(self) -> None:
        folders, self._waiting, self.is_busy = self._waiting, [], False
        if not folders:
            return
        try:
            pid = os.fork()
        except OSError:
            self._waiting = folders
            return
        if pid == 0:
            try:
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # It must hold no journal's lock.
                os.nice(19)
                for folder in folders:
                    remove_tree(folder)
            finally:
                os._exit(0)
        self.is_busy = True
        self._loop.on_exit(pid, lambda _: self._loop.later(_PAUSE_SECONDS, self._sweep))


def remove_tree(top: str) -> None:
    """Remove what can be removed."""
    # shutil gives up on the unreadable folders that an overlay leaves.
    folders = [top]
    for folder in folders:
        try:
            try:
                entries = os.scandir(folder)
            except PermissionError:
                os.chmod(folder, stat.S_IRWXU)
                entries = os.scandir(folder)
            with entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        _remove_entry(entry.path, is_folder=False)
        except OSError:
            continue
    for folder in reversed(folders):
        _remove_entry(folder, is_folder=True, may_unlock=folder != top)


def _remove_entry(path: str, *, is_folder: bool, may_unlock: bool = True) -> None:
    remove = os.rmdir if is_folder else os.unlink
    try:
        try:
            remove(path)
        except PermissionError:
            if may_unlock:
                os.chmod(os.path.dirname(path), stat.S_IRWXU)
                remove(path)
    except OSError:
        pass  # It has gone, or a container made it as another user.
