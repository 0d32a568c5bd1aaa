"""Running a job's containers one by one on this process's own streams, with no record."""

import os
import signal
import sys

from tiphys.local.supervisor.jobs import CANNOT_RUN, Container, Job
from tiphys.local.supervisor.loop import exit_code
from tiphys.local.supervisor.process import sandboxes
from tiphys.local.supervisor.spawning import CannotRun, spawn


def run_in_foreground(job: Job) -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the program.
    if not job["loans"]:
        return _run_all(job)
    from tiphys.local.supervisor.loans import Borrower, Refused

    borrower = Borrower(job["loans"], job["loan_locks"])
    try:
        if path := borrower.try_lock():
            return _fail(f"{path} is in use by a running step")
        borrower.furnish([each["cwd"] for each in job["containers"]])
        return _run_all(job)
    except (Refused, OSError) as error:
        return _fail(str(error))
    finally:
        borrower.give_back()


def _run_all(job: Job) -> int:
    try:
        return next(filter(None, map(_run, job["containers"])), 0)
    except CannotRun as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"cannot make the sandbox: {error}")


def _run(container: Container) -> int:
    if not container["sandbox"]:
        argv, env, cwd = container["argv"], container["env"], container["cwd"]
        return exit_code(os.waitpid(spawn(argv, env, cwd, (0, 1, 2), own_group=False), 0)[1])
    pid, status, _ = sandboxes().start(container, (0, 1, 2), 1, interactive=True)
    fault = os.read(status, 4096)[1:]
    os.close(status)
    code = exit_code(os.waitpid(pid, 0)[1])
    if os.isatty(0):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
        os.tcsetpgrp(0, os.getpgrp())
    return _fail(os.fsdecode(fault)) if fault else code


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return CANNOT_RUN
