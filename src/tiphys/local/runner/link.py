"""This process's end of the socket to its supervisor."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.local.supervisor.jobs import SUPERVISOR, Job, State, frame, take_messages

# How much goes with a journal. macOS refuses more than its buffer has room for, and elsewhere a
# second write would wake the supervisor twice.
_WITH_JOURNAL = slice(1 if sys.platform == "darwin" else None)
# Supervisors may outlive their links, and are reaped when the next one starts.
_started: list[subprocess.Popen[bytes]] = []


class Link:
    def __init__(self, home: Path) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket, theirs = socket.socketpair()
        try:
            with theirs, open(home / "steps" / "supervisor.log", "ab") as faults:
                _started[:] = [each for each in _started if each.poll() is None]
                process = subprocess.Popen(
                    [*SUPERVISOR, "serve", str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=faults,
                    pass_fds=[theirs.fileno()],
                    cwd="/",
                    start_new_session=True,
                )
        except OSError as error:
            self._socket.close()
            raise PortError(f"cannot start the supervisor of steps: {error}") from error
        _started.append(process)
        self.is_open = True
        self._socket.setblocking(False)
        self._received = bytearray()
        self._unsent: list[tuple[memoryview, int | None, asyncio.Future[None]]] = []
        # By a number, since a step that replaces another has the same folder.
        self._listeners: dict[int, Callable[[State | None], None]] = {}
        self._jobs = 0
        self._loop.add_reader(self._socket, self._receive)

    def start(
        self, job: Job, journal: int, listener: Callable[[State | None], None]
    ) -> asyncio.Future[None]:
        """Send a job. Once the future is done, the journal may be closed.

        The listener hears each state, and None if the link is lost before the last.
        """
        self._jobs += 1
        self._listeners[self._jobs] = listener
        return self._send(("start", self._jobs, job), journal)

    def stop(self, folder: str, *, force: bool) -> None:
        if self.is_open:
            self._send(("stop", folder, force), None)

    def remove(self, folders: list[str]) -> None:
        self._send(("remove", folders), None)

    def close(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self._loop.remove_reader(self._socket)
        self._loop.remove_writer(self._socket)
        self._socket.close()
        for _, _, sent in self._unsent:
            sent.set_result(None)
        self._unsent.clear()
        while self._listeners:
            self._listeners.popitem()[1](None)

    def _send(self, message: object, journal: int | None) -> asyncio.Future[None]:
        sent = self._loop.create_future()
        self._unsent.append((memoryview(frame(message)), journal, sent))
        if len(self._unsent) == 1 and not self._write():
            self._loop.add_writer(self._socket, self._on_writable)
        return sent

    def _on_writable(self) -> None:
        if self._write():
            self._loop.remove_writer(self._socket)

    def _write(self) -> bool:
        """Send what the socket takes. True if there is no need to wait for it."""
        while self._unsent:
            data, journal, sent = self._unsent[0]
            try:
                if journal is None:
                    count = self._socket.send(data)
                else:
                    count = socket.send_fds(self._socket, [data[_WITH_JOURNAL]], [journal])
            except BlockingIOError:
                return False
            except OSError:
                self._loop.call_soon(self.close)
                return True
            if count < len(data):
                self._unsent[0] = data[count:], None, sent
            else:
                del self._unsent[0]
                sent.set_result(None)
        return True

    def _receive(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.close()
            return
        self._received += data
        for number, state in take_messages(self._received):
            take = self._listeners.pop if state["phase"] == "Ended" else self._listeners.get
            if listener := take(number, None):
                listener(state)
