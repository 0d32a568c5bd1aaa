"""Copying what containers print into the step's log.

A line of the log is `TIME CONTAINER MARK TEXT`. The mark is F for the end of a line, and P for a
part that has no line end: a piece of a very long line or of a progress bar, or a container's last
words.
"""

import os
import time
from functools import partial

from tiphys.local.supervisor.loop import Loop

_CHUNK_BYTES = 65536
_LARGEST_PIPE_BYTES = 1 << 20


class _Pipe:
    """A plain file would not do: `>/dev/stderr` truncates it."""

    def __init__(self, copy: str = "") -> None:
        self.copy = copy
        self.unwritten = b""
        self.reading_end, self.writing_end = os.pipe()
        os.set_blocking(self.reading_end, False)


class Output:
    """What one container prints. Its standard output is also copied to `result`, if that is given.

    One pipe for both streams keeps their order, so there are two only for a result. The order
    between those is unknown, and so no line of the log has text from both.
    """

    def __init__(self, loop: Loop, log: str, container: str, result: str) -> None:
        self._loop, self._log, self._container = loop, log, container.encode()
        self.fault = ""
        if result:
            open(result, "wb").close()
        self._pipes = [_Pipe(result), _Pipe()] if result else [_Pipe()]
        self._in_mid_line: _Pipe | None = None  # Whose part the log ends with.
        self.stdout, self.stderr = self._pipes[0].writing_end, self._pipes[-1].writing_end
        for pipe in self._pipes:
            loop.watch(pipe.reading_end, partial(self._take, pipe))

    def close_writing_ends(self) -> None:
        for pipe in self._pipes:
            os.close(pipe.writing_end)

    def close(self) -> None:
        """Take what has been written. A process that escaped its container may still hold on."""
        allowance = _LARGEST_PIPE_BYTES * len(self._pipes)
        while allowance > 0 and (count := self._take(self._pipes[0])):
            allowance -= count
        for pipe in self._starting_with(self._in_mid_line):
            self._stop_reading(pipe)
            self._write_part(pipe)

    def _take(self, ready: _Pipe) -> int:
        """Reads both before it writes, so that a line is cut only if the other stream broke in."""
        pipes = self._starting_with(ready)
        count = sum(self._read(pipe) for pipe in pipes)
        for pipe in self._starting_with(self._in_mid_line or ready):
            lines, line_end, pipe.unwritten = pipe.unwritten.rpartition(b"\n")
            if line_end:
                self._write(pipe, b"F", lines)
        for pipe in pipes:
            if len(pipe.unwritten) >= _CHUNK_BYTES or b"\r" in pipe.unwritten:
                self._write_part(pipe)
        return count

    def _starting_with(self, first: _Pipe | None) -> list[_Pipe]:
        return self._pipes[::-1] if first is self._pipes[-1] else self._pipes

    def _read(self, pipe: _Pipe) -> int:
        if pipe.reading_end < 0:
            return 0
        try:
            data = os.read(pipe.reading_end, _CHUNK_BYTES)
        except BlockingIOError:
            return 0
        if not data:
            self._stop_reading(pipe)
        elif pipe.copy:
            self._append(pipe.copy, data)
        pipe.unwritten += data
        return len(data)

    def _stop_reading(self, pipe: _Pipe) -> None:
        if pipe.reading_end >= 0:
            self._loop.forget(pipe.reading_end)
            os.close(pipe.reading_end)
            pipe.reading_end = -1

    def _write_part(self, pipe: _Pipe) -> None:
        if pipe.unwritten:
            self._write(pipe, b"P", pipe.unwritten)
            pipe.unwritten = b""

    def _write(self, pipe: _Pipe, mark: bytes, text: bytes) -> None:
        start = b"%.6f %s " % (time.time(), self._container)
        ending = b"" if self._in_mid_line in (None, pipe) else start + b"F \n"
        prefix = start + mark + b" "
        self._append(self._log, ending + prefix + text.replace(b"\n", b"\n" + prefix) + b"\n")
        self._in_mid_line = pipe if mark == b"P" else None

    def _append(self, path: str, data: bytes) -> None:
        if self.fault:
            return  # More would hide the gap, and take the room that the store needs to say so.
        try:
            with open(path, "ab") as file:
                file.write(data)
        except OSError as error:
            self.fault = f"cannot record the step's output: {error}"
