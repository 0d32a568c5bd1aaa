"""Lending paths of the host to steps that have no file system of their own.

A step finds its inputs and volumes at the paths that its template names, and leaves its outputs
there. Steps that name the same path take turns. Nothing that was there before is replaced, removed
or taken for an output.

A path that was free when it was lent has a receipt beside its lock until it is given back, so that
whoever takes the lock after a crash can give it back.
"""

import contextlib
import fcntl
import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator

from tiphys.local.supervisor import leftovers
from tiphys.local.supervisor.copying import Copier, Version, version_of
from tiphys.local.supervisor.jobs import Copies, Loan, is_within
from tiphys.local.supervisor.leftovers import is_folder
from tiphys.local.supervisor.removal import remove_tree

_RECEIPT_FORMAT = 1
# A file's times come from a clock that moves in steps, which on some disks are whole seconds.
_CLOCK_STEP_NS = 20_000_000
_COARSE_CLOCK_STEP_NS = 2_000_000_000


class Refused(Exception):
    """The host cannot lend a path. The message is for the user."""


class Borrower:
    def __init__(self, loans: list[Loan], lock_folder: str) -> None:
        self._loans = sorted(loans, key=lambda loan: (loan["path"], loan["kind"]))
        self._lock_folder = lock_folder
        self._locks: list[int] = []
        self._has_paths = False
        self._old: dict[str, Version] = {}
        # The paths that no other step may use meanwhile.
        self._own = sorted({loan["path"] for loan in loans if loan["kind"] != "volume"})

    def try_lock(self) -> str:
        """Lock every path, or none and say which is in use."""
        if path := self._try_locks():
            return path
        for loan in self._loans:
            if not self._is_own(loan["path"]) and not self._try_share(loan):
                self._unlock()
                return loan["path"]
        return ""

    def furnish(self, working_folders: list[str]) -> None:
        for path in reversed(self._own):
            self._settle(path, just_ended=False)
        self._has_paths = True
        free: list[str] = []
        for path in self._own:
            if not any(is_within(path, folder) for folder in free):
                leftovers.set_aside(path)
                if not os.path.lexists(path):
                    free.append(path)
                    self._write_receipt(path)
        self._note_old_files()
        for loan in self._loans:
            path = loan["path"]
            if loan["kind"] == "input":
                if not any(is_within(path, folder) for folder in free):
                    raise Refused(_in_the_way(path, "an input artifact"))
                _stage(loan["private"], path)
            elif loan["kind"] == "volume" and self._is_own(path) and not self._try_share(loan):
                raise Refused(_in_the_way(path, "a volume"))
        for folder in working_folders:
            os.makedirs(folder, exist_ok=True)

    def give_back(self, copies: Copies | None = None) -> None:
        try:
            if copies:
                copier = Copier(copies, copies["folder"], old=self._old)
                copier.copy_all()
                if copier.unreadable:
                    raise PermissionError(f"{copier.unreadable[0]} cannot be read")
        finally:
            self._unlock()

    def give_back_for_the_dead(self) -> None:
        """For a step that has just lost its supervisor, unless another step has got there first."""
        if not self._try_locks():
            self._has_paths = True
            self._unlock()

    def _is_own(self, path: str) -> bool:
        return any(is_within(path, own) for own in self._own)

    def _lock_of(self, path: str) -> str:
        return f"{self._lock_folder}/{zlib.crc32(os.fsencode(path)):08x}"

    def _try_locks(self) -> str:
        os.makedirs(self._lock_folder, mode=0o700, exist_ok=True)
        for path, mode in self._lock_modes().items():
            self._locks.append(os.open(self._lock_of(path), os.O_RDWR | os.O_CREAT, 0o600))
            try:
                fcntl.flock(self._locks[-1], mode | fcntl.LOCK_NB)
            except BlockingIOError:
                self._unlock()
                return path
        return ""

    def _lock_modes(self) -> dict[str, int]:
        """A folder above a path is locked too, so that a step that names the folder waits."""
        modes: dict[str, int] = {}
        for loan in self._loans:
            path = loan["path"]
            modes[path] = fcntl.LOCK_EX if path in self._own else fcntl.LOCK_SH
            while (path := os.path.dirname(path)) != "/":
                modes.setdefault(path, fcntl.LOCK_SH)
        return modes

    def _write_receipt(self, path: str) -> None:
        staged = {
            loan["path"] + found[len(loan["private"]) :]: _content_version(status)
            for loan in self._loans
            if loan["kind"] == "input" and is_within(loan["path"], path)
            for found, status in _survey(loan["private"])
        }
        with open(f"{self._lock_of(path)}.receipt", "w") as file:
            json.dump({"format": _RECEIPT_FORMAT, "path": path, "staged": staged}, file)

    def _note_old_files(self) -> None:
        for loan in self._loans:
            if loan["kind"] == "output":
                found = _survey(os.path.realpath(loan["path"]))
                self._old |= {path: version_of(status) for path, status in found}
        if newest := max((version[-1] for version in self._old.values()), default=0):
            # A write that came within one step of the clock could leave a version as it was.
            step = _CLOCK_STEP_NS if newest % 10**9 else _COARSE_CLOCK_STEP_NS
            time.sleep(min(max(newest + step - time.time_ns(), 0), step) / 10**9)

    def _settle(self, path: str, *, just_ended: bool) -> None:
        """Take away what a step was given at a path that was free, and put back what was there."""
        if self._is_our_link(path):
            os.unlink(path)
        receipt = f"{self._lock_of(path)}.receipt"
        try:
            with open(receipt, "rb") as file:
                lent = json.load(file)
        except (FileNotFoundError, ValueError):  # One that is cut short was never acted on.
            lent = {}
        if lent.get("format") == _RECEIPT_FORMAT and lent["path"] == path:
            _remove_unchanged(lent["staged"])
            is_there = os.path.lexists(path)
            if is_folder(path) or (is_there and just_ended and path in lent["staged"]):
                leftovers.keep(path)
            elif is_there and just_ended:  # It is the output. After a crash it may be anyone's.
                os.unlink(path)
            os.unlink(receipt)
        leftovers.put_back(path)

    def _try_share(self, loan: Loan) -> bool:
        """Link a volume's path to it, unless a running step has another volume there."""
        path = loan["path"]
        if not self._is_our_link(path):
            leftovers.set_aside(path)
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
        locks = dict(zip(self._lock_modes(), self._locks, strict=False))
        for loan in reversed(self._loans):
            # What cannot be given back stays where it is, and the step's result stands.
            with contextlib.suppress(OSError):
                if (path := loan["path"]) not in locks:
                    continue
                if loan["kind"] == "volume":
                    fcntl.flock(locks[path], fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._settle(path, just_ended=False)
                elif self._has_paths:
                    self._settle(path, just_ended=True)
        for lock in self._locks:
            os.close(lock)
        self._locks.clear()
        self._has_paths = False


def _in_the_way(path: str, what: str) -> str:
    return (
        f"{path} exists on this machine, and the host runner will not replace it with {what};"
        " remove it, choose another path, or use another runner"
    )


def _stage(private: str, path: str) -> None:
    """Whatever is in the way came with another input, in a folder above this one."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if is_folder(path):
        remove_tree(path)
    elif os.path.lexists(path):
        os.unlink(path)
    shutil.move(private, path)


def _survey(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """The path and all that can be seen below it, parents first. Links are not followed."""
    paths = [top]
    for path in paths:
        with contextlib.suppress(OSError):
            yield path, os.lstat(path)
            if is_folder(path):
                paths += [os.path.join(path, name) for name in os.listdir(path)]


def _content_version(status: os.stat_result) -> list[int]:
    """What a move keeps, even to another disk."""
    return [status.st_size, status.st_mtime_ns]


def _remove_unchanged(staged: dict[str, list[int]]) -> None:
    folders: dict[str, None] = {}
    for path, version in staged.items():
        above = os.path.dirname(path)
        if above in staged and above not in folders:  # A link may have taken that folder's place.
            continue
        if is_folder(path):
            leftovers.open_folder(path)
            folders[path] = None
            continue
        with contextlib.suppress(OSError):  # It has gone.
            if _content_version(os.lstat(path)) == version:
                os.unlink(path)
    for folder in reversed(folders):
        with contextlib.suppress(OSError):  # Something else is in it.
            os.rmdir(folder)
