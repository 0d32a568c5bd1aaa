"""Where a workflow's steps are kept.

steps/UID/live/STEP/   a step's journal and files, from its start until it is released
steps/UID/logs/STEP    its log, which stays
steps/UID/released     the final reports of released steps
steps/UID/claims/NAME  the workflow's volume claims
"""

import os
import stat
from pathlib import Path

from tiphys.local.supervisor.jobs import FRESH_FOLDERS
from tiphys.ports.errors import PortError
from tiphys.spec.base import ObjectMeta


class WorkflowFolders:
    def __init__(self, home: Path, workflow: ObjectMeta) -> None:
        self.home = home
        self.top = f"{home}/steps/{file_name(workflow.uid)}"
        self.live = f"{self.top}/live"
        self.logs = f"{self.top}/logs"
        self.claims = f"{self.top}/claims"
        self.released = f"{self.top}/released"

    def make(self) -> None:
        # Closed to other users at the top, since volumes below are open to any, as in a pod.
        os.makedirs(f"{self.home}/steps", mode=0o700, exist_ok=True)
        os.makedirs(self.live, exist_ok=True)
        os.makedirs(self.logs, exist_ok=True)

    def of_step(self, name: str) -> str:
        return f"{self.live}/{file_name(name)}"

    def log_of(self, name: str) -> str:
        return f"{self.logs}/{file_name(name)}"

    def live_steps(self) -> list[str]:
        try:
            return os.listdir(self.live)
        except FileNotFoundError:
            return []


def file_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise PortError(f"{name!r} is not a valid name")
    return name


def share_folder(path: str) -> str:
    """A folder that a container can write whichever user it runs as."""
    if not os.path.lexists(path):
        os.makedirs(path, exist_ok=True)
        os.chmod(path, 0o777)
    return path


def make_root(root: str) -> None:
    """The empty root of a sandbox."""
    os.mkdir(root)
    for fresh in FRESH_FOLDERS:
        os.mkdir(root + fresh)
    os.chmod(f"{root}/tmp", 0o1777)


def write_file(path: str, content: bytes, mode: int = 0o644) -> None:
    with open(path, "wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(content)


def remove_tree(top: str, allowance: int = -1) -> bool:
    """Remove what can be removed. False if that would take more than `allowance` entries."""
    # shutil cannot stop early, and gives up on the unreadable folders that an overlay leaves.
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
                    if (allowance := allowance - 1) == -1:
                        return False
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        _remove_entry(entry.path, is_folder=False)
        except OSError:
            continue
    for folder in reversed(folders):
        _remove_entry(folder, is_folder=True, may_unlock=folder != top)
    return True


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
