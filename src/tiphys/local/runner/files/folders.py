"""Where a workflow's steps are kept.

steps/UID/live/STEP/   a step's journal and files, from its start until it is released
steps/UID/logs/STEP    its log, which stays; those of other containers than main are in STEP+/
steps/UID/tries/N/     the logs of an earlier try, and copies of artifacts that it may lose
steps/UID/released     the final reports of released steps
steps/UID/claims/NAME  the workflow's volume claims
steps/UID/runner       the name of the workflow's runner
steps/UID/waste/       folders on their way out
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.local.supervisor.jobs import FRESH_FOLDERS
from tiphys.spec.types.base import ObjectMeta


class WorkflowFolders:
    def __init__(self, home: Path, workflow: ObjectMeta) -> None:
        self.home = home
        self.top = f"{home}/steps/{file_name(workflow.uid)}"
        self.live = f"{self.top}/live"
        self.logs = f"{self.top}/logs"
        self.claims = f"{self.top}/claims"
        self.waste = f"{self.top}/waste"
        self.released = f"{self.top}/released"

    def make(self) -> None:
        # Closed to other users at the top, since volumes below are open to any, as in a pod.
        os.makedirs(f"{self.home}/steps", mode=0o700, exist_ok=True)
        for folder in (self.live, self.logs, self.waste):
            os.makedirs(folder, exist_ok=True)

    def note_runner(self, runner: str) -> None:
        """For whoever finds the folder after the workflow has gone."""
        with contextlib.suppress(OSError), open(f"{self.top}/runner", "x") as file:
            file.write(runner)

    def noted_runner(self) -> str:
        try:
            return Path(self.top, "runner").read_text()
        except OSError:
            return ""

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the folder, though its workflow may be only in the archive."""
        self.make()
        descriptor = os.open(self.top, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield
        finally:
            os.close(descriptor)

    def is_in_use(self) -> bool:
        try:
            descriptor = os.open(self.top, os.O_RDONLY)
        except OSError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def of_step(self, name: str) -> str:
        return f"{self.live}/{file_name(name)}"

    def of_claim(self, name: str) -> str:
        return f"{self.claims}/{file_name(name)}"

    def of_try(self, number: int) -> str:
        return f"{self.top}/tries/{number}"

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
