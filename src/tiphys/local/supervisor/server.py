"""The supervisor's own work: taking jobs from `tiphys`, and going on when it has gone."""

import os
import resource
import signal
import socket
from collections import deque
from functools import partial

from tiphys.local.supervisor import jobs
from tiphys.local.supervisor.jobs import Job, State
from tiphys.local.supervisor.loop import Loop
from tiphys.local.supervisor.pod import Pod
from tiphys.local.supervisor.removal import Remover

_TICK_SECONDS = 0.2
_TICK_SECONDS_PER_STEP = 0.001  # With very many steps, look at their files less often.
_MOST_DESCRIPTORS = 64  # In one read. The kernel ends a read at each message that carries one.


class Server:
    def __init__(self, connection: socket.socket) -> None:
        self._loop = Loop()
        self._connection = connection
        self._writing_end = connection.dup()  # The loop watches a descriptor for one thing.
        self._connected = True
        self._received, self._unsent = bytearray(), bytearray()
        self._journals: deque[int] = deque()
        self._pods: dict[str, Pod] = {}
        self._borrowers: dict[Pod, None] = {}
        self._blocked = False
        self._remover = Remover(self._loop)
        connection.setblocking(False)
        self._loop.watch(connection.fileno(), self._receive)

    def serve(self) -> None:
        self._tick()
        while self._connected or self._pods or self._remover.is_busy:
            self._loop.turn()
            if self._unsent and not self._blocked:
                self._send()

    def _receive(self) -> None:
        try:
            data, journals, _, _ = socket.recv_fds(self._connection, 1 << 16, _MOST_DESCRIPTORS)
        except BlockingIOError:
            return
        except ConnectionError:
            data, journals = b"", []
        for journal in journals:
            os.set_inheritable(journal, False)
        self._journals += journals
        self._received += data
        for verb, *arguments in jobs.take_messages(self._received):
            if verb == "start":
                self._start(*arguments)
            elif verb == "remove":
                self._remover.add(*arguments)
            elif pod := self._pods.get(arguments[0]):
                pod.stop(force=arguments[1])
        if not data:
            self._connected = False
            self._loop.forget(self._connection.fileno())
            while self._journals:  # Its job came only in part, so the next owner may start it.
                os.close(self._journals.pop())

    def _start(self, number: int, job: Job) -> None:
        pod = Pod(self._loop, job, self._journals.popleft(), partial(self._tell, number))
        self._pods[job["folder"]] = pod
        pod.begin()
        if pod.awaited_path:
            self._borrowers[pod] = None

    def _tell(self, number: int, pod: Pod, state: State) -> None:
        if self._connected:
            self._unsent += jobs.frame((number, state))
        if pod.ended:
            if self._pods.get(pod.job["folder"]) is pod:
                del self._pods[pod.job["folder"]]
            if pod.job["loans"]:
                self._loop.later(0, self._offer_paths)

    def _send(self) -> None:
        try:
            del self._unsent[: self._connection.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if bool(self._unsent) != self._blocked:
            self._blocked = not self._blocked
            if self._blocked:
                self._loop.watch(self._writing_end.fileno(), self._send, writing=True)
            else:
                self._loop.forget(self._writing_end.fileno())

    def _offer_paths(self) -> None:
        in_use = set()
        for pod in list(self._borrowers):
            if pod.awaited_path and pod.awaited_path not in in_use:
                pod.begin()
            if pod.awaited_path:
                in_use.add(pod.awaited_path)
            else:
                del self._borrowers[pod]

    def _tick(self) -> None:
        """Files are how a `tiphys` that did not start a step reaches it."""
        for folder, pod in list(self._pods.items()):
            if pod.job["progress"]:
                pod.read_progress()
            pod.sample_memory()
            if os.access(f"{folder}/{jobs.KILL_FILE}", os.F_OK) or not os.access(folder, os.F_OK):
                pod.stop(force=True)
            elif os.access(f"{folder}/{jobs.STOP_FILE}", os.F_OK):
                pod.stop(force=False)
        self._offer_paths()
        self._loop.later(max(_TICK_SECONDS, len(self._pods) * _TICK_SECONDS_PER_STEP), self._tick)


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (jobs.descriptor_limit(), hard))
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Server(socket.socket(fileno=descriptor)).serve()
