"""Lending paths of the host to steps that have no file system of their own.

A step finds its inputs and volumes at the paths that its template names, and leaves its outputs
there. Steps that name the same path take turns. Nothing that was there before is ever replaced.
"""

import fcntl
import os
import shutil
import zlib

from tiphys.local.supervisor.jobs import Job, Loan, is_within


class Refused(Exception):
    """The host cannot lend a path. The message is for the user."""


class Borrower:
    def __init__(self, job: Job) -> None:
        self.loans = sorted(job["loans"], key=lambda loan: loan["path"])
        self._lock_folder = job["loan_locks"]
        self._locks: list[int] = []
        self._made: list[str] = []

    def try_lock(self) -> str:
        """Lock every path, or none and say which is in use."""
        os.makedirs(self._lock_folder, exist_ok=True)
        for path, mode in self._lock_modes().items():
            name = f"{self._lock_folder}/{zlib.crc32(os.fsencode(path)):08x}"
            self._locks.append(os.open(name, os.O_RDWR | os.O_CREAT, 0o600))
            try:
                fcntl.flock(self._locks[-1], mode | fcntl.LOCK_NB)
            except BlockingIOError:
                self._unlock()
                return path
        for loan in self.loans:
            if loan["kind"] == "volume" and not self._try_share(loan):
                self.give_back(collect=False)
                return loan["path"]
        return ""

    def furnish(self) -> None:
        for loan in self.loans:
            path = loan["path"]
            if loan["kind"] == "volume":
                continue
            is_new = not os.path.lexists(path)
            if loan["kind"] == "input":
                if not is_new and not any(is_within(path, made) for made in self._made):
                    raise Refused(_in_the_way(path, "an input artifact"))
                os.makedirs(os.path.dirname(path), exist_ok=True)
                _remove(path)
                self._made.append(path)
                shutil.move(loan["private"], path)
            elif is_new:
                self._made.append(path)

    def give_back(self, *, collect: bool) -> None:
        try:
            for loan in self.loans:
                if collect and loan["kind"] == "output" and os.path.exists(loan["path"]):
                    _copy(loan["path"], loan["private"])
        finally:
            for path in self._made:
                _remove(path)
            self._made.clear()
            self._unlock()

    def _lock_modes(self) -> dict[str, int]:
        """A folder above a path is locked too, so that a step that names the folder waits."""
        modes: dict[str, int] = {}
        for loan in self.loans:
            path = loan["path"]
            modes[path] = (
                modes.get(path, fcntl.LOCK_SH) if loan["kind"] == "volume" else fcntl.LOCK_EX
            )
            while (path := os.path.dirname(path)) != "/":
                modes.setdefault(path, fcntl.LOCK_SH)
        return modes

    def _try_share(self, loan: Loan) -> bool:
        """Link a volume's path to it, unless a running step has another volume there."""
        path = loan["path"]
        if not os.path.lexists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                os.symlink(loan["private"], path)
            except FileExistsError:
                return False
        if not self._is_our_link(path):
            raise Refused(_in_the_way(path, "a volume"))
        return os.readlink(path) == loan["private"]

    def _is_our_link(self, path: str) -> bool:
        home = os.path.dirname(self._lock_folder)
        return os.path.islink(path) and is_within(os.readlink(path), home)

    def _unlock(self) -> None:
        """The last step to use a volume's link removes it."""
        volumes = {loan["path"] for loan in self.loans if loan["kind"] == "volume"}
        for path, lock in zip(self._lock_modes(), self._locks, strict=False):
            try:
                if path in volumes:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if self._is_our_link(path):
                        os.unlink(path)
            except OSError:
                pass
            os.close(lock)
        self._locks.clear()


def _in_the_way(path: str, what: str) -> str:
    return (
        f"{path} exists on this machine, and the host runner will not replace it with {what};"
        " remove it, choose another path, or use another runner"
    )


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    elif not os.path.lexists(target):
        shutil.copy2(source, target)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        os.unlink(path)
