"""One run of one container's command."""

import os
import resource
import signal
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from tiphys.local.supervisor import guard
from tiphys.local.supervisor.jobs import CANNOT_RUN, KILL_COMMAND, Container, Exit
from tiphys.local.supervisor.loop import Loop
from tiphys.local.supervisor.output import Output
from tiphys.local.supervisor.spawning import CannotRun, Streams, signal_group, spawn
from tiphys.local.supervisor.usage import Meter, reaped

if TYPE_CHECKING:
    from tiphys.local.supervisor.sandbox import Sandboxes, UsagePage

# How long a killed sandbox's PID 1 has to copy the outputs, which may be on a disk that hangs.
_COPYING_SECONDS = 30


@cache
def sandboxes() -> "Sandboxes":
    from tiphys.local.supervisor.sandbox import Sandboxes  # It loads only on Linux.

    return Sandboxes()


@cache
def null_device() -> int:
    return os.open(os.devnull, os.O_RDWR)


class Process:
    """`changed` is called from the loop when it has `started`, and when it has an `exit`."""

    def __init__(
        self,
        loop: Loop,
        container: Container,
        log: str,
        attempt: int,
        changed: Callable[[], None],
        meter: Meter,
    ) -> None:
        self.container, self.attempt = container, attempt
        self.pid = 0
        self.started = False
        self.exit: Exit | None = None
        self.fault = ""  # Why it could not run, when that is not the command's own doing.
        self._loop, self._changed, self._meter = loop, changed, meter
        self._usage_page: UsagePage | None = None
        self._message = ""
        self._signalled = False
        self._status = -1
        self._output: Output | None = None
        try:
            self._start(log)
        except CannotRun as error:
            self._message = str(error)
        except OSError as error:
            self.fault = f"cannot start {container['name']}: {error}"
        if self._output:
            self._output.close_writing_ends()
        if self.pid:
            loop.on_exit_with_usage(self.pid, self._on_reaped)
        else:
            loop.later(0, lambda: self._on_exit(CANNOT_RUN))

    def send(self, number: signal.Signals, reason: str = "") -> None:
        if self.exit or not self.pid:
            return
        self._signalled = not reason
        self._message = self._message or reason
        if self.container["signal_command"]:
            self._send_through_engine(number, tries=10)
        elif self.container["sandbox"]:
            self._send_to_sandbox(number)
        else:
            signal_group(self.pid, number)

    def _start(self, log: str) -> None:
        container = self.container
        self._output = output = Output(self._loop, log, container["name"], container["stdout"])
        streams = null_device(), output.stdout, output.stderr
        if container["sandbox"]:
            started = sandboxes().start(container, streams, self.attempt)
            self.pid, self._status, self._usage_page = started
            self._loop.watch(self._status, self._on_status)
        else:
            self.pid = spawn(container["argv"], container["env"], container["cwd"], streams)
            self.started = True
            guard.guard_process(self.pid, self._signal_command(signal.SIGKILL), container["env"])

    def _on_status(self) -> None:
        self._read_status()
        if self.started:
            self._changed()

    def _read_status(self) -> None:
        from tiphys.local.supervisor.sandbox import COMMAND_FAULT

        said = os.read(self._status, 4096)
        self._loop.forget(self._status)
        os.close(self._status)
        self._status = -1
        if not said:
            self.started = True
        elif said.startswith(COMMAND_FAULT):
            self._message = said[1:].decode(errors="replace")
        else:
            self.fault = said[1:].decode(errors="replace")

    def _on_reaped(self, code: int, usage: resource.struct_rusage) -> None:
        if self._usage_page:
            if used := self._usage_page.take():
                self._meter.add(used)
        elif not self.container["signal_command"]:  # That would be the engine's client.
            self._meter.add(reaped(usage))
        self._on_exit(code)

    def _on_exit(self, code: int) -> None:
        if self._status >= 0:
            self._read_status()
        if self.pid and not self.container["sandbox"]:
            signal_group(self.pid, signal.SIGKILL)  # A container ends with its command.
            guard.forget(self.pid)
        if self._output:
            self._output.close()
            self.fault = self.fault or self._output.fault
        self.exit = {"code": code, "message": self._message, "signalled": self._signalled}
        self._changed()

    def _send_to_sandbox(self, number: signal.Signals) -> None:
        def kill_init() -> None:
            if not self.exit:
                os.kill(self.pid, signal.SIGKILL)

        if number == signal.SIGKILL and self.started and self.container["copies"]:
            number = KILL_COMMAND
            self._loop.later(_COPYING_SECONDS, kill_init)
        os.kill(self.pid, number)

    def _signal_command(self, number: signal.Signals) -> list[str]:
        words = self.container["signal_command"]
        return words and [*words[:-1], number.name, words[-1]]

    def _send_through_engine(self, number: signal.Signals, tries: int) -> None:
        """The engine refuses while the container is still starting, so ask until it agrees."""

        def answered(code: int) -> None:
            if code:
                self._loop.later(0.5, lambda: self._send_through_engine(number, tries - 1))

        if self.exit:
            return
        if not tries:
            signal_group(self.pid, number)
            return
        quiet: Streams = (null_device(),) * 3
        try:
            pid = spawn(self._signal_command(number), self.container["env"], "/", quiet)
        except CannotRun:
            answered(CANNOT_RUN)
        else:
            self._loop.on_exit(pid, answered)
