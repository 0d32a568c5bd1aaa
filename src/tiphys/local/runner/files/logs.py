"""Reading the logs that the supervisor writes. See `supervisor.output` for their lines.

The log of a step that has other containers than `main` begins with `#2 NAME...`: the format's
version and their names. Their lines are in files of their own, or in this one if the version is 1.
"""

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from tiphys.base.errors import NotFound
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.runner.files.journal import Journal
from tiphys.local.supervisor.jobs import container_log
from tiphys.pods.build import MAIN
from tiphys.ports.runner import LogLine

_HEADER = b"#2 "
_ONE_FILE_HEADER = b"#1 "
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_POLL_SECONDS = 0.05
_BATCH_BYTES = 1 << 18
_REDRAWN_BYTES = 4096
_LONGEST_LINE_BYTES = 16 << 20  # A longer one is given in pieces.


def begin_log(log: str, containers: Collection[str]) -> None:
    """Replace whatever an earlier run of the step has left."""
    names = " ".join(containers)
    for name in [*(each for each in containers if each != MAIN), MAIN]:
        path = container_log(log, name)
        if name != MAIN:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            descriptor = os.open(path, _NEW_FILE, 0o600)
        except FileExistsError:
            os.unlink(path)  # An earlier try may have a link to the same file.
            descriptor = os.open(path, _NEW_FILE, 0o600)
        try:
            if name == MAIN and names != MAIN:
                os.write(descriptor, _HEADER + names.encode() + b"\n")
        finally:
            os.close(descriptor)


def write_note(log: str, text: str) -> None:
    """The whole log of a step that ran no container."""
    begin_log(log, [MAIN])
    Path(log).write_text(f"{time.time():.6f} {MAIN} F {text}\n", encoding="utf-8")


def write_plain_log(log: str, container: str, target: Path) -> None:
    """A container's output as it was written."""
    with open(_file_of(log, container), "rb") as lines, target.open("wb") as plain:
        for _, text, is_whole in _pieces(lines, container):
            plain.write(text + b"\n" if is_whole else text)


async def read_log(
    folders: WorkflowFolders, step: str, container: str, *, follow: bool, tail: int | None
) -> AsyncIterator[LogLine]:
    journal, path = Journal(folders.of_step(step)), folders.log_of(step)
    while follow and journal.look() == (True, None):  # It is being prepared.
        await asyncio.sleep(_POLL_SECONDS)
    try:
        file = open(_file_of(path, container), "rb")  # noqa: SIM115
    except FileNotFoundError:
        raise NotFound(f"step {step} has no log") from None
    with file:
        reader = _Reader(file, container)
        if tail is not None:
            file.seek(await _start_of_tail(file, container, tail))
            last: deque[LogLine] = deque(maxlen=max(tail, 0))
            while (lines := reader.next_lines()) is not None:
                last += lines
                await asyncio.sleep(0)
            if not (follow and _may_print(journal, container)):
                last += reader.last_words()
            for line in last:
                yield line
            if not follow:
                return
        while True:
            more_may_come = follow and _may_print(journal, container)
            while (lines := reader.next_lines()) is not None:
                for line in lines:
                    yield line
                await asyncio.sleep(0)
            if not more_may_come:
                break
            if redrawn := reader.redrawn():
                yield redrawn
            await asyncio.sleep(_POLL_SECONDS)
        for line in reader.last_words():
            yield line


def _file_of(log: str, container: str) -> str:
    with open(log, "rb") as file:
        header = file.read(len(_HEADER))
        has_names = header in (_HEADER, _ONE_FILE_HEADER)
        names = file.readline().decode().split() if has_names else [MAIN]
    if container not in names:
        raise NotFound(
            f"container {container} is not valid for step {os.path.basename(log)};"
            f" it has {', '.join(names)}"
        )
    return container_log(log, container) if header == _HEADER else log


async def _start_of_tail(file: BinaryIO, container: str, lines: int) -> int:
    """An offset after which the container has at least that many whole lines, or else 0."""
    end, size = file.seek(0, os.SEEK_END), _BATCH_BYTES
    line_bytes = 0
    while end > size:
        file.seek(start := end - size)
        block = file.read(size)
        # What comes before the first line end is the rest of a line, and is read next time.
        partial, _, whole = block[: block.rfind(b"\n") + 1].partition(b"\n")
        if not whole:
            size *= 2
            continue
        end = start + len(partial) + 1
        if f" {container} ".encode() in whole:
            for _, text, is_whole in _pieces(whole.split(b"\n"), container):
                line_bytes += len(text)
                if is_whole or line_bytes > _LONGEST_LINE_BYTES:
                    lines, line_bytes = lines - 1, 0
        if lines < 0:  # One more than was asked for, since the first may lack its beginning.
            return end
        await asyncio.sleep(0)
    return 0


class _Reader:
    def __init__(self, file: BinaryIO, container: str) -> None:
        self._file, self._container = file, container
        self._parts, self._time = bytearray(), 0.0
        self._redrawn_at = 0.0

    def next_lines(self) -> list[LogLine] | None:
        """None at the present end of the file."""
        batch = self._file.readlines(_BATCH_BYTES)
        if batch and not batch[-1].endswith(b"\n"):  # It is being written.
            self._file.seek(-len(batch.pop()), os.SEEK_CUR)
        if not batch:
            return None
        lines = []
        for moment, text, is_whole in _pieces(batch, self._container):
            self._parts += text
            self._time = moment
            if is_whole or len(self._parts) > _LONGEST_LINE_BYTES:
                lines.append(self._take())
        return lines

    def redrawn(self) -> LogLine | None:
        """The end of an unfinished line that has `\\r` in it, once for each change."""
        if self._redrawn_at == self._time or b"\r" not in (end := self._parts[-_REDRAWN_BYTES:]):
            return None
        self._redrawn_at = self._time
        return LogLine(end.decode(errors="replace"), self._time, is_unfinished=True)

    def last_words(self) -> list[LogLine]:
        return [self._take()] if self._parts else []

    def _take(self) -> LogLine:
        line = LogLine.of(bytes(self._parts), self._time)
        self._parts.clear()
        return line


def _pieces(lines: Iterable[bytes], container: str) -> Iterator[tuple[float, bytes, bool]]:
    wanted = container.encode()
    for line in lines:
        fields = line.split(b" ", 3)
        if len(fields) == 4 and fields[1] == wanted and line[:1].isdigit():
            yield float(fields[0]), fields[3][:-1], fields[2] == b"F"


def _may_print(journal: Journal, container: str) -> bool:
    locked, state = journal.look()
    return locked and not (state and container in state["exits"])
