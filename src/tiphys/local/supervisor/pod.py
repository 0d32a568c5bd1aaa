"""One step's containers, from the first start to the last exit."""

import json
import os
import re
import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from tiphys.local.supervisor import guard
from tiphys.local.supervisor.jobs import (
    CANNOT_RUN,
    Container,
    Copies,
    Exit,
    Job,
    State,
    container_log,
)
from tiphys.local.supervisor.loop import Loop, Timer
from tiphys.local.supervisor.process import Process
from tiphys.local.supervisor.usage import Meter

if TYPE_CHECKING:
    from tiphys.local.supervisor.loans import Borrower
    from tiphys.local.supervisor.probes import Prober

# A state is told this long after a change, so that a quick step is heard of only once.
_SETTLE_SECONDS = 0.05
# When one container of a set fails, Argo ends the others once its controller notices.
_SIBLING_SECONDS = 1.0
_PROGRESS = re.compile(rb"\d+/\d+")


class Pod:
    def __init__(
        self, loop: Loop, job: Job, journal: int, tell: Callable[["Pod", State], None]
    ) -> None:
        self.job = job
        self.ended = False
        self.awaited_path = ""
        self._loop, self._journal, self._tell = loop, journal, tell
        self._waiting = list(job["containers"])
        self._processes: dict[str, Process] = {}
        self._resting: set[str] = set()  # Between two attempts.
        self._probers: dict[Process, Prober] = {}
        self._exits: dict[str, Exit] = {}
        self._borrower: Borrower | None = None
        self._timers: list[Timer] = []
        self._meter = Meter()
        self._fault = self._progress = ""
        self._began = self._timed_out = self._unsettled = self._main_started = False
        self._ending: signal.Signals | None = None

    def begin(self) -> None:
        """Start, unless a path that it needs is in use. Then it is to be called again."""
        try:
            if (self.job["loans"] or self._host_copies()) and not self._borrow():
                return
            # Written before anything runs: a journal without a state proves that nothing has.
            self._record(self._state())
        except (OSError, ValueError) as error:
            self._fault = f"cannot start the step: {error}"
        self._began = not self._fault
        self._meter = Meter()  # A wait for a path is no part of its time.
        if (limit := self.job["time_limit"]) is not None:
            self._later(limit, self._time_out)
        self._advance()

    def stop(self, *, force: bool) -> None:
        number = signal.SIGKILL if force else signal.SIGTERM
        if self.ended or self._ending in (number, signal.SIGKILL):
            return
        self._end_all(number)
        self._advance()

    def read_progress(self) -> None:
        try:
            descriptor = os.open(self.job["progress"], os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return
        try:
            tail = os.pread(descriptor, 256, max(os.fstat(descriptor).st_size - 256, 0))
        except OSError:
            return
        finally:
            os.close(descriptor)
        last = tail.strip().rpartition(b"\n")[2].strip()
        if _PROGRESS.fullmatch(last) and last.decode() != self._progress:
            self._progress = last.decode()
            self._tell_soon()

    def sample_memory(self) -> None:
        programs: list[int] = []
        inits: list[int] = []
        for each in self._processes.values():
            if each.started and not each.exit and not each.container["signal_command"]:
                (inits if each.container["sandbox"] else programs).append(each.pid)
        self._meter.sample(programs, inits)

    def _host_copies(self) -> Copies | None:
        """A sandbox copies its own outputs."""
        wanted = (each["copies"] for each in self.job["containers"] if not each["sandbox"])
        return next(filter(None, wanted), None)

    def _borrow(self) -> bool:
        from tiphys.local.supervisor.loans import Borrower, Refused

        self._borrower = self._borrower or Borrower(self.job["loans"], self.job["loan_locks"])
        before, self.awaited_path = self.awaited_path, ""
        try:
            self.awaited_path = self._borrower.try_lock()
            if not self.awaited_path:
                guard.guard_loans(self.job)
                self._borrower.furnish([each["cwd"] for each in self.job["containers"]])
        except Refused as error:
            self._fault = str(error)
        except (OSError, ValueError) as error:
            self._fault = f"the host runner cannot use a path that the template names: {error}"
        if self.awaited_path and not before:
            self._tell_soon()
        return not self.awaited_path

    def _advance(self) -> None:
        if self.ended:
            return
        for name, process in list(self._processes.items()):
            self._observe(name, process)
        if not self._ending and (self._fault or self._is_decided()):
            self._end_all(signal.SIGTERM)
        if not self._ending:
            self._start_what_can()
        if self._ending and not self._processes:
            self._finish()
        else:
            self._tell_soon()

    def _observe(self, name: str, process: Process) -> None:
        container, ended = process.container, process.exit
        self._main_started |= process.started and container["role"] == "main"
        if ended is None:
            if process.started and container["probes"] and process not in self._probers:
                from tiphys.local.supervisor.probes import Prober

                self._probers[process] = Prober(self._loop, process, self._tell_soon)
            return
        self._fault = self._fault or process.fault
        if ended["code"] and process.attempt < container["attempts"] and not self._ending:
            if name not in self._resting:
                self._resting.add(name)
                self._later(container["retry_delay"], lambda: self._run(container, process.attempt))
            return
        del self._processes[name]
        self._exits[name] = ended
        if ended["code"] and container["role"] == "main":
            self._fail_dependants(name)
            self._later(_SIBLING_SECONDS, lambda: self.stop(force=False))

    def _fail_dependants(self, failed: str) -> None:
        code = self._exits[failed]["code"]
        message = f'dependency "{failed}" exited with non-zero code: {code}'
        ended = Exit(code=CANNOT_RUN, message=message, signalled=False)
        if code == 128 + signal.SIGKILL:  # As in a pod, which is then stopped.
            ended = Exit(code=128 + signal.SIGTERM, message="", signalled=True)
        for container in list(self._waiting):
            if failed in container["after"] and container["name"] not in self._exits:
                self._waiting.remove(container)
                self._exits[container["name"]] = ended
                self._fail_dependants(container["name"])

    def _is_decided(self) -> bool:
        mains_have_ended = True
        for container in self.job["containers"]:
            ended = self._exits.get(container["name"])
            if container["role"] == "init" and ended and ended["code"]:
                return True
            mains_have_ended &= container["role"] != "main" or ended is not None
        return mains_have_ended

    def _start_what_can(self) -> None:
        exits = self._exits
        for container in list(self._waiting):
            if all(name in exits and not exits[name]["code"] for name in container["after"]):
                self._waiting.remove(container)
                self._run(container, 0)

    def _run(self, container: Container, attempts_made: int) -> None:
        if self._ending:
            return
        self._resting.discard(container["name"])
        log = container_log(self.job["log"], container["name"])
        self._processes[container["name"]] = Process(
            self._loop, container, log, attempts_made + 1, self._advance, self._meter
        )
        if container["probes"]:
            self._later(0, self._advance)

    def _time_out(self) -> None:
        if not self._ending:
            self._timed_out = True
            self.stop(force=False)

    def _end_all(self, number: signal.Signals) -> None:
        self._ending = number
        for name, process in list(self._processes.items()):
            process.send(number)
            if name in self._resting:
                self._observe(name, process)
        if self._processes and number != signal.SIGKILL:
            self._later(self.job["grace"], lambda: self.stop(force=True))

    def _finish(self) -> None:
        if self._began and self.job["progress"]:
            self.read_progress()
        if self._borrower:
            try:
                self._borrower.give_back(self._host_copies() if self._began else None)
            except (OSError, ValueError) as error:
                self._fault = self._fault or f"cannot take the step's outputs: {error}"
            guard.forget(self.job["folder"])
        self.ended = True
        self.awaited_path = ""
        for timer in self._timers:
            timer.cancel()
        self._tell_now()

    def _later(self, seconds: float, callback: Callable[[], None]) -> None:
        self._timers.append(self._loop.later(seconds, callback))

    def _tell_soon(self) -> None:
        if not self._unsettled and not self.ended:
            self._unsettled = True
            self._loop.later(_SETTLE_SECONDS, lambda: None if self.ended else self._tell_now())

    def _tell_now(self) -> None:
        self._unsettled = False
        state = self._state()
        try:  # noqa: SIM105
            self._record(state)
        except OSError:
            pass  # The disk is full. If `tiphys` is alive, it still hears.
        if self.ended:
            os.close(self._journal)
        self._tell(self, state)

    def _record(self, state: State) -> None:
        os.write(self._journal, json.dumps(state).encode() + b"\n")

    def _state(self) -> State:
        running = [each for each in self._processes.values() if each.started]
        has_run = self._main_started or any(each.container["role"] == "main" for each in running)
        waits = (
            self.awaited_path and f"waiting for {self.awaited_path}, which another step is using"
        )
        return {
            "phase": "Ended" if self.ended else "Running" if has_run else "Pending",
            "time": time.time(),
            "message": self._fault or waits,
            "ready": has_run and not self._ending and self._is_ready(),
            "progress": self._progress,
            "timed_out": self._timed_out,
            "running": [each.container["name"] for each in running],
            "exits": self._exits,
            "used": self._meter.total() if self.ended else None,
        }

    def _is_ready(self) -> bool:
        return not self._waiting and all(
            process.started
            and not process.exit
            and (
                self._probers[process].ready
                if process in self._probers
                else not process.container["probes"]
            )
            for process in self._processes.values()
        )
