"""What steps ask of this machine, and the file in which a home's processes add that up.

A line of JSON holds each process's share. Steps outlive their process, so a share that is no longer
renewed still counts for each step whose journal is locked. Nothing is synced: a live process writes
its whole share each time, and after a power cut no step runs.
"""

import contextlib
import fcntl
import math
import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.local.home import private_file
from tiphys.local.runner.files.journal import Journal
from tiphys.spec.project.types import Profile

ALONE = 1 << 40  # So many jobs that no limit leaves room beside them.
_WAITS = "Waiting for room on this machine: "
_FILE = "capacity.v1"
_RENEWAL_SECONDS = 2
_FEWEST_JOBS = 8  # Many steps mostly wait, and a small machine should still run those side by side.


class Amount(Struct, frozen=True, array_like=True):
    jobs: int = 0
    cpus: int = 0  # In thousandths.
    memory: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.jobs + other.jobs, self.cpus + other.cpus, self.memory + other.memory)


class Share(Struct):
    renewed: float = 0
    running: dict[str, Amount] = {}  # By the step's folder.
    waiting: tuple[float, Amount] | None = None  # Its next step, and since when it has been next.


class Ledger:
    def __init__(self, home: Path) -> None:
        self._home, self._name = home, os.urandom(8).hex()

    @contextlib.contextmanager
    def turn(self, own: Share) -> Iterator[list[Share]]:
        """The others' shares. `own` is written afterwards. Raises BlockingIOError if it is busy."""
        with open(private_file(self._home, _FILE), "r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            own.renewed = time.time()
            shares = {name: _present(each, own.renewed) for name, each in _read(file.readall())}
            shares.pop(self._name, None)
            yield list(shares.values())
            shares[self._name] = own
            kept = {name: each for name, each in shares.items() if each.running or each.waiting}
            with contextlib.suppress(OSError):  # On a full disk each process counts for itself.
                os.pwrite(file.fileno(), msgspec.json.encode(kept) + b"\n", 0)


def _read(data: bytes) -> list[tuple[str, Share]]:
    try:
        return [*msgspec.json.decode(data.partition(b"\n")[0], type=dict[str, Share]).items()]
    except msgspec.DecodeError:
        return []


def _present(share: Share, now: float) -> Share:
    if abs(now - share.renewed) < _RENEWAL_SECONDS:
        return share
    running = {step: each for step, each in share.running.items() if Journal(step).look()[0]}
    return Share(share.renewed, running)


def lack_of_room(request: Amount, taken: Amount, limits: Amount) -> str:
    """Why the step must wait. One step may always run, whatever daemons have taken."""
    if not request.jobs or not taken.jobs:
        return ""
    if max(request.jobs, taken.jobs) >= ALONE:
        return f"{_WAITS}a step asks for more than --cpus or --memory, and so runs alone"
    if request.cpus and taken.cpus + request.cpus > limits.cpus:
        return f"{_WAITS}steps may request {limits.cpus / 1000:g} CPUs in all (--cpus)"
    if request.memory and taken.memory + request.memory > limits.memory:
        return f"{_WAITS}steps may request {limits.memory >> 20}Mi of memory in all (--memory)"
    if taken.jobs >= limits.jobs:
        return f"{_WAITS}the limit of steps at once is {limits.jobs} (-j)"
    return ""


def limits_of(profile: Profile) -> Amount:
    """What the profile leaves open comes from the environment, and then from the machine."""
    cpus = profile.cpus or os.environ.get("TIPHYS_CPUS")
    memory = profile.memory or os.environ.get("TIPHYS_MEMORY")
    jobs = str(profile.jobs or os.environ.get("TIPHYS_JOBS") or "")
    context = _whole_machine()
    if not (cpus or memory or jobs):
        return context
    from tiphys.spec.project.reading import parse_bytes, parse_cpus

    try:
        if jobs and not (jobs.isdecimal() and int(jobs)):
            raise ValueError(f"{jobs!r} is not a number of steps")
        return Amount(
            int(jobs) if jobs else context.jobs,
            parse_cpus(cpus) if cpus else context.cpus,
            parse_bytes(memory) if memory else context.memory,
        )
    except ValueError as error:
        raise PortError(f"TIPHYS_JOBS, TIPHYS_CPUS or TIPHYS_MEMORY is wrong: {error}") from None


@cache
def _whole_machine() -> Amount:
    """In a container, the machine is what its cgroup allows."""
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cpus = (len(usable) or os.cpu_count() or 1) * 1000
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):  # It says "max" where there is no limit.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cpus = min(cpus, quota * 1000 // period)
    with contextlib.suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return Amount(max(2 * math.ceil(cpus / 1000), _FEWEST_JOBS), cpus, memory)
