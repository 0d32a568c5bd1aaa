"""Copying what containers print into the step's log.

A line of the log is `TIME CONTAINER MARK TEXT`. The mark is F for the end of a line, and P for a
part that has no line end: a piece of a very long line or of a progress bar, or a container's last
words.
"""

import os
import time

from tiphys.local.supervisor.loop import Loop

_CHUNK_BYTES = 65536
_LARGEST_PIPE_BYTES = 1 << 20


class Output:
    """A pipe that a container writes to. A plain file would not do: `>/dev/stderr` truncates it."""

    def __init__(self, loop: Loop, log: str, container: str, copy: str = "") -> None:
        self._loop, self._log, self._container = loop, log, container.encode()
        self._copy = copy
        self.fault = ""
        self._unfinished = b""
        self._pipe, self.writing_end = os.pipe()
        os.set_blocking(self._pipe, False)
        loop.watch(self._pipe, self._on_readable)

    def close(self) -> None:
        """Take what has been written. A process that escaped its container may still hold on."""
        if self._pipe < 0:
            return
        allowance = _LARGEST_PIPE_BYTES
        while allowance > 0 and (count := self._read()):
            allowance -= count
        self._loop.forget(self._pipe)
        os.close(self._pipe)
        self._pipe = -1
        self._flush()

    def _on_readable(self) -> None:
        if self._read() == 0:
            self.close()

    def _read(self) -> int | None:
        try:
            data = os.read(self._pipe, _CHUNK_BYTES)
        except BlockingIOError:
            return None
        if data and self._copy:
            self._append(self._copy, data)
        lines, line_end, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if line_end:
            prefix = self._prefix(b"F")
            self._append(self._log, prefix + lines.replace(b"\n", b"\n" + prefix) + b"\n")
        if len(self._unfinished) >= _CHUNK_BYTES or b"\r" in self._unfinished:
            self._flush()
        return len(data)

    def _flush(self) -> None:
        if self._unfinished:
            self._append(self._log, self._prefix(b"P") + self._unfinished + b"\n")
            self._unfinished = b""

    def _prefix(self, mark: bytes) -> bytes:
        return b"%.6f %s %s " % (time.time(), self._container, mark)

    def _append(self, path: str, data: bytes) -> None:
        if self.fault:
            return  # More would hide the gap, and take the room that the store needs to say so.
        try:
            with open(path, "ab") as file:
                file.write(data)
        except OSError as error:
            self.fault = f"cannot record the step's output: {error}"
