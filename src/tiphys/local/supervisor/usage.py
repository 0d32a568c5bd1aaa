"""Measuring the CPU time and the memory of a step's processes.

The kernel tells whoever reaps a process what it and its reaped descendants used. That gives the CPU
time, but for memory only the largest single process. On Linux that figure also starts from the size
of the process that spawned it, so it says nothing of a smaller program. Samples cover both gaps.
"""

import os
import resource
import sys
import time
from typing import NamedTuple

from tiphys.local.supervisor.jobs import Used

_IS_LINUX = sys.platform == "linux"
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_PAGE_BYTES = resource.getpagesize()
_COUNTER_ERROR_BYTES = 1 << 20  # The kernel counts pages for each CPU, and sums them lazily.
_LOADING_SECONDS = 0.1  # An earlier sample would show a program that has yet to load.
_SAMPLING_RATIO = 200  # A step is sampled again after this many times as long as that last took.


class Reaped(NamedTuple):
    cpu_seconds: float
    peak_bytes: int
    is_bound: bool  # The peak may be the spawning process's, so the program's was at most that.


def reaped(usage: resource.struct_rusage) -> Reaped:
    """What a program that this process spawned has used."""
    # `getrusage` would give the size of the `tiphys` that spawned this process.
    return _reaped(usage, _kibibytes("/proc/self/status", b"VmHWM"))


def used_by_children() -> Reaped:
    """For a fork, whose own figures the kernel has begun anew."""
    own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT
    return _reaped(resource.getrusage(resource.RUSAGE_CHILDREN), own_peak)


def _reaped(usage: resource.struct_rusage, own_peak: int) -> Reaped:
    peak = usage.ru_maxrss * _MAXRSS_UNIT
    is_bound = _IS_LINUX and peak <= own_peak + _COUNTER_ERROR_BYTES
    return Reaped(usage.ru_utime + usage.ru_stime, peak, is_bound)


class Meter:
    """Of one step, over all its containers and their attempts."""

    def __init__(self) -> None:
        self._began, self._start = time.monotonic(), time.time()
        self._cpu_seconds = 0.0
        self._next_sample = self._began + _LOADING_SECONDS
        self._family: set[int] = set()
        self._peak = self._bound = 0
        self._ended: float | None = None

    def add(self, ended: Reaped) -> None:
        self._ended = time.monotonic()
        self._cpu_seconds += ended.cpu_seconds
        if ended.is_bound:
            self._bound = max(self._bound, ended.peak_bytes)
        else:
            self._peak = max(self._peak, ended.peak_bytes)

    def sample(self, programs: list[int], inits: list[int]) -> None:
        """Look at these and their descendants together. A sandbox's PID 1 is not counted."""
        if not _IS_LINUX or time.monotonic() < self._next_sample:
            return
        began = time.process_time()
        family = [*programs, *(child for init in inits for child in _children(init))]
        for pid in family:
            family += _children(pid)
        sizes = [_resident(pid) for pid in family]
        # One that is new may still be in `vfork`, and show its parent's memory as its own.
        settled, self._family = self._family.intersection(family), set(family)
        if len(settled) > 1 and sum(sizes) > self._peak:
            # Forks share pages, which a sum of their sizes would count many times.
            sizes.append(sum(_kibibytes(f"/proc/{pid}/smaps_rollup", b"Pss") for pid in settled))
        self._peak = max([self._peak, *sizes])
        self._next_sample = time.monotonic() + (time.process_time() - began) * _SAMPLING_RATIO

    def total(self) -> Used | None:
        """None if no process was measured."""
        if self._ended is None:
            return None
        return Used(
            start=round(self._start, 3),
            seconds=round(self._ended - self._began, 3),
            cpu_seconds=round(self._cpu_seconds, 3),
            peak_bytes=self._peak,
            below_bytes=0 if self._peak else self._bound,
        )


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for each in lists for child in each.split()]


def _resident(pid: int) -> int:
    fields = _read(f"/proc/{pid}/statm").split()
    return int(fields[1]) * _PAGE_BYTES if fields else 0


def _kibibytes(path: str, field: bytes) -> int:
    """A field that is given in KiB, in bytes."""
    words = _read(path).partition(b"\n%b:" % field)[2].split(maxsplit=1)
    return int(words[0]) << 10 if words else 0


def _read(path: str) -> bytes:
    """Nothing for a process that has gone, or that is another user's."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
