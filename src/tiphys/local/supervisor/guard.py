"""A process that outlives the supervisor, to end what a killed one leaves behind.

A sandbox dies with its supervisor. A host process or an engine's container would run on, beside the
attempt that replaces it. The guard hears of each on a pipe, and acts when that pipe closes.
"""

import contextlib
import os
import signal
import time
from functools import cache
from typing import Any

from tiphys.local.supervisor.jobs import SUPERVISOR, Job, frame, take_messages
from tiphys.local.supervisor.spawning import CannotRun, signal_group, spawn

# Waking for each message would cost a short step as much as starting it.
_BATCH_SECONDS = 0.02
_FULL_READ_BYTES = 1 << 14  # The smallest pipe is full at this, and the supervisor may be waiting.


def guard_process(pid: int, kill_command: list[str], env: dict[str, str]) -> None:
    _tell(pid, (kill_command, env if kill_command else {}))


def guard_loans(job: Job) -> None:
    _tell(job["folder"], (job["loans"], job["loan_locks"]))


def forget(what: int | str) -> None:
    """A process by its ID, or a job's loans by its folder."""
    _tell(what, None)


def _tell(what: int | str, details: object) -> None:
    message = frame((what, details))
    with contextlib.suppress(OSError, CannotRun):  # Steps can run without a guard.
        while message:
            message = message[os.write(_pipe_to_guard(), message) :]


@cache
def _pipe_to_guard() -> int:
    reading_end, writing_end = os.pipe()
    spawn([*SUPERVISOR, "guard", str(os.getpid())], dict(os.environ), "/", (reading_end, 1, 2))
    os.close(reading_end)
    return writing_end


def stand_guard(supervisor: int) -> None:
    processes: dict[int, Any] = {}
    borrowers: dict[str, Any] = {}
    received = bytearray()
    while data := os.read(0, 1 << 16):
        received += data
        for what, details in take_messages(received):
            known: dict[Any, Any] = processes if isinstance(what, int) else borrowers
            if details is None:
                known.pop(what, None)
            else:
                known[what] = details
        if len(data) < _FULL_READ_BYTES:
            time.sleep(_BATCH_SECONDS)
    for pid in processes:
        signal_group(pid, signal.SIGKILL)
    for command, env in processes.values():
        if command:
            with contextlib.suppress(CannotRun):
                os.waitpid(spawn(command, env, "/", (0, 1, 2)), 0)
    while borrowers and os.getppid() == supervisor:  # Its locks may outlast the pipe by a moment.
        time.sleep(0.001)
    for loans, lock_folder in borrowers.values():
        from tiphys.local.supervisor.loans import Borrower

        Borrower(loans, lock_folder).give_back_for_the_dead()
