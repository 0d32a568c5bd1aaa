"""A step's journal: what was started, and then each state that its supervisor recorded.

The journal is locked from its creation until the step has ended. `tiphys` takes the lock and sends
the open file to the supervisor, so there is no moment at which a step is on its way unlocked. That
leaves no doubt after a crash:

    locked                       someone is starting or running it: wait
    unlocked, with no state      nothing has run: start it
    unlocked, last state Ended   it has ended so
    unlocked, any other state    its supervisor died
"""

import fcntl
import os

import msgspec
from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.local.runner.files.view import View
from tiphys.local.supervisor.jobs import JOURNAL, Role, State
from tiphys.ports.runner import StepReport
from tiphys.spec.types.template import Template

JOURNAL_FORMAT = 1
OUTCOME_FILE = "outcome"  # Beside the journal, for a step that runs our executor.
_TAIL_BYTES = 8192


class Record(Struct, kw_only=True):
    """The first line: all that is needed to report on the step without the Step."""

    format: int = JOURNAL_FORMAT
    run: int
    node_id: str
    runner: str
    roles: dict[str, Role]  # By container name.
    is_set: bool = False
    is_task: bool = False
    captures_result: bool = False
    is_daemon: bool = False
    mounts_claim: bool = False
    places: dict[str, str] = {}  # The paths that stand in for buckets and URLs.
    template: Template | None = None  # Its outputs and archive location, if it has any to collect.
    writer: str = ""  # Names the step alike in all its attempts and runs, for its outputs.
    view: View | None = None  # Of the container that has the outputs.
    engine_names: dict[str, str] = {}  # What a container engine calls each container.


class Journal:
    """The reading end."""

    def __init__(self, folder: str) -> None:
        self._path = f"{folder}/{JOURNAL}"

    def record(self) -> Record | None:
        try:
            with open(self._path, "rb") as file:
                line = file.readline()
        except FileNotFoundError:
            return None
        if not line.endswith(b"\n"):
            return None
        try:
            record = msgspec.json.decode(line, type=Record)
        except msgspec.DecodeError as error:
            raise PortError(f"{self._path} cannot be read: {error}") from None
        if record.format != JOURNAL_FORMAT:
            raise PortError(f"{self._path} was written by another version of Tiphys")
        return record

    def look(self) -> tuple[bool, State | None]:
        """Whether it is locked, and its last state, which is final if it is not."""
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return False, None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True, _last_state(descriptor)
            return False, _last_state(descriptor)
        finally:
            os.close(descriptor)


def create_journal(folder: str) -> int:
    """Make the step's folder and a locked journal in it."""
    os.mkdir(folder)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
    descriptor = os.open(f"{folder}/{JOURNAL}", flags, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def append_line(descriptor: int, value: object) -> None:
    line = msgspec.json.encode(value) + b"\n"
    while line:
        line = line[os.write(descriptor, line) :]


def _last_state(descriptor: int) -> State | None:
    size, window = os.fstat(descriptor).st_size, _TAIL_BYTES
    while True:
        start = max(size - window, 0)
        # The first piece is the record or part of a line, and the last is unfinished.
        for line in os.pread(descriptor, size - start, start).split(b"\n")[-2:0:-1]:
            try:
                return msgspec.json.decode(line, type=State)
            except msgspec.DecodeError:
                continue  # The disk was full, or the power failed.
        if not start:
            return None
        window *= 8


class _Release(Struct, array_like=True):
    format: int
    run: int
    name: str
    report: StepReport | None  # None for a step that may run anew.


class Released:
    """The steps of one run that were released, so that none of them can be started again."""

    def __init__(self, path: str, run: int) -> None:
        self._path, self._run = path, run
        self._offsets: dict[str, int] = {}
        try:
            with open(path, "rb") as file:
                offset = 0
                for line in file:
                    self._index(_decode_release(line), offset)
                    offset += len(line)
        except FileNotFoundError:
            pass

    def __contains__(self, name: str) -> bool:
        return name in self._offsets

    def report_of(self, name: str) -> StepReport | None:
        with open(self._path, "rb") as file:
            file.seek(self._offsets[name])
            release = _decode_release(file.readline())
        return release.report if release else None

    def add(self, name: str, report: StepReport | None) -> None:
        release = _Release(JOURNAL_FORMAT, self._run, name, report)
        with open(self._path, "ab") as file:
            # The line end comes first, so that a line cut short by a crash spoils no other.
            offset = file.tell() + 1
            file.write(b"\n" + msgspec.json.encode(release))
        self._index(release, offset)

    def _index(self, release: _Release | None, offset: int) -> None:
        if release and release.run == self._run:
            if release.report:
                self._offsets[release.name] = offset
            else:
                self._offsets.pop(release.name, None)


def _decode_release(line: bytes) -> _Release | None:
    try:
        return msgspec.json.decode(line, type=_Release)
    except msgspec.DecodeError:
        return None
