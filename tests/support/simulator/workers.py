"""A worker's pod, which keeps to the launcher's side of the protocol, and attaching to it."""

import asyncio
import base64
import zlib
from collections import deque
from types import SimpleNamespace

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.support.envelope import seal
from tests.support.simulator import processes
from tests.support.simulator.checks import nodes_of
from tests.support.simulator.life import Life
from tests.support.simulator.objects import timestamp
from tiphys.base.errors import Unavailable
from tiphys.pods.envelope import Envelope
from tiphys.pods.workers import protocol
from tiphys.ports.task import Outcome
from tiphys.spec import keys
from tiphys.spec.types.values import Outputs

CHANNEL_FAULTS = ("channel breaks", "channel repeats", "channel lags", "channel goes mute")
_RELEASE_SECONDS = 15


class JobLife:
    """One step in a worker. To the checks it is what a pod of its own would be."""

    pod = None
    is_over = is_frozen = has_run_out = is_running = False

    def __init__(self, worker, job, kubelet):
        self.is_disturbed = worker.is_disturbed  # An evicted pod hears of it only later.
        owner = worker.metadata["ownerReferences"][0]["name"]
        workflow = kubelet.objects.stored["workflows"].get((worker.key[0], owner), {})
        name = nodes_of(workflow).get(job.id, {}).get("name", job.id)
        notes = {keys.NODE_ID: job.id, keys.NODE_NAME: name}
        self.metadata = worker.metadata | {"annotations": notes, "uid": f"{worker.key[1]}/{job.id}"}
        self.job, self.worker, self.run = job, worker, worker.run
        self.key = (worker.key[0], job.name)
        words = job.task.template.http.url.split() if job.task else job.command
        main = {"name": "main", "command": words}
        self.behaviour = kubelet.behave({"metadata": self.metadata, "spec": {"containers": [main]}})


class WorkerLife(Life):
    def __init__(self, kubelet, pod):
        super().__init__(kubelet, pod)
        self.states, self.jobs, self.released = {}, {}, set()
        self.listeners = {}
        self._cipher, self._unread = None, b""
        self._is_spent = self._has_failed = False
        self._ending = None  # Why the pod is being killed.

    def write(self, data):
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            _, checksum, body = (*line.split(b" ", 2), b"", b"")[:3]
            if self.is_running and checksum == b"%08x" % zlib.crc32(body):
                self._take(msgspec.json.decode(body))

    def run_out_of_memory(self):
        if self.is_running:
            self._disturb("runs out of memory")
            self._exit(137, "", "OOMKilled")

    def see(self, pod):
        super().see(pod)
        if pod is None:
            self._lose_jobs()

    def freeze(self):
        super().freeze()
        self._lose_jobs()

    def _disturb(self, how):
        super()._disturb(how)
        for life in self._kubelet.lives.values():
            if getattr(life, "worker", None) is self and life.job.id not in self.released:
                life.is_disturbed = True

    def _behaviour(self, kubelet):
        return SimpleNamespace(seconds=1)

    def _run_out(self):
        pass

    def _take(self, order):
        if "key" in order:
            self._cipher = AESGCM(base64.b64decode(order["key"]))
            self._reply(self.states, is_whole=True)
        elif "run" in order:
            self._accept(msgspec.convert(order["run"], protocol.Job))
        elif name := order.get("stop"):
            if name in self.jobs:
                self._after(self.shutdown_seconds + 0.01, self._finish, self.jobs[name], "stop")
            elif not self._repeat(name):
                self._set(name, protocol.State(protocol.ENDED, ended_by="stop"))
        elif name := order.get("release"):
            self.states.pop(name, None)
            self.released.add(name)
            if name in self.jobs:
                self._finish(self.jobs[name], "stop")
            self._end_if_drained()
        elif self._is_empty():
            self._retire()

    def _accept(self, job):
        if self._repeat(job.id):
            return
        if self._is_spent:
            self._set(job.id, protocol.State(protocol.REFUSED))
            return
        if self.jobs and not self.record.agent:
            self._kubelet.fail("a worker runs one step at a time", job.name)
        life = self.jobs[job.id] = JobLife(self, job, self._kubelet)
        self.states[job.id], life.is_running = protocol.State(protocol.WAITING), True
        self._kubelet.note(f"worker {self.key[1]} runs {job.name}")
        self._kubelet.begin(life)
        self._after(0.2, self._say_running, life)
        self._after(life.behaviour.seconds + 0.005, self._finish, life, "")
        if job.seconds:
            self._after(job.seconds, self._finish, life, "deadline")

    def _say_running(self, life):
        if life.is_running:
            self._set(life.job.id, protocol.State(protocol.RUNNING))

    def _finish(self, life, ended_by):
        if not life.is_running:
            return
        life.is_running, life.has_run_out, job = False, not ended_by, life.job
        del self.jobs[job.id]
        _, code, output = life.behaviour
        values = {each.name: output for each in job.record.parameters}
        envelope = Envelope(parameters=values, result=output if job.record.result else None)
        if job.task:
            outcome = Outcome("Failed" if code else "Succeeded", outputs=Outputs(result=output))
            envelope = Envelope(outcome=outcome)
        if ended_by:
            code, envelope = 143, Envelope(interrupted=True)
        self._has_failed |= bool(code)
        reason, now = "Error" if code else "Completed", timestamp()
        ends = {"main": protocol.Terminated(code, reason, seal(envelope), now, now)}
        state = protocol.State(
            protocol.ENDED, "", job.record, ends, ended_by, life.behaviour.seconds
        )
        self._set(job.id, state)

    def _set(self, name, state):
        if name not in self.released:
            self.states[name] = state
            self._repeat(name)

    def _repeat(self, name):
        state = protocol.State("released") if name in self.released else self.states.get(name)
        if state:
            self._reply({name: state})
        return state is not None

    def _reply(self, states, *, is_whole=False):
        if self._cipher and self.is_running:
            nonce = bytes(12)
            text = msgspec.json.encode(protocol.Reply(is_whole, self._is_spent, states))
            sealed = base64.b64encode(nonce + self._cipher.encrypt(nonce, text, None))
            for listen in list(self.listeners):
                listen(protocol.REPLY_MARK.encode() + sealed + b"\n")

    def _is_empty(self):
        return not self.jobs and all(
            each.phase == protocol.REFUSED for each in self.states.values()
        )

    def _kill(self, why):
        if not self.is_running:
            super()._kill(why)
        elif self._ending is None:
            self._ending, self._is_spent = why, True
            for life in list(self.jobs.values()):
                self._finish(life, protocol.BY_SIGNAL)
            self._reply({})
            self._after(_RELEASE_SECONDS, self._retire)
            self._end_if_drained()

    def _shut_down(self):
        self._kill({})
        if self.is_running:
            self._after(0.5, self._shut_down)
        elif self.pod:
            self._kubelet.objects.delete("pods", self.key, grace=0)

    def _end_if_drained(self):
        held = (
            s.phase == protocol.ENDED and s.ended_by != protocol.BY_SIGNAL
            for s in self.states.values()
        )
        if self._ending is not None and not any(held):
            self._retire()

    def _retire(self):
        if self.is_running:
            message = protocol.RETIRED if self._is_empty() else ""
            self._exit(int(self._has_failed or not message), message)

    def _exit(self, code, message, reason=""):
        self.is_running, self.is_over = False, True
        self._lose_jobs()
        self._end("main", code, reason or ("Error" if code else "Completed"), message)
        phase = "Failed" if code or self._ending else "Succeeded"
        self._after(0.3, self._report, phase, {}, self._ending)

    def _lose_jobs(self):
        for life in self.jobs.values():
            life.is_running = False
        for listen in list(self.listeners) if not self.is_frozen else ():
            listen(None)


class Connection:
    """Both directions keep their order. A break may cut an order short."""

    def __init__(self, network, worker):
        self._network, self._worker = network, worker
        self._loop = asyncio.get_running_loop()
        self._chunks, self._arrived = deque(), asyncio.Event()
        self._last = {"there": 0, "back": 0}
        self._is_broken = self._is_mute = False
        worker.listeners[self._hear] = None

    def close(self):
        self._worker.listeners.pop(self._hear, None)

    async def send(self, data):
        network, process = self._network, processes.current.get()
        network.before_order(process)
        if process.is_paused:
            await asyncio.sleep(0)
        if process.is_dead:
            raise asyncio.CancelledError
        if self._is_broken:
            raise Unavailable("connection reset")
        fault = self._draw()
        if fault == "channel breaks":
            data = data[: network.random.randrange(len(data) + 1)]
        for _ in range(0 if self._is_mute else 1 + (fault == "channel repeats")):
            self._later("there", fault, self._worker.write, data)
        if fault == "channel breaks":
            self._hear(None)

    def __aiter__(self):
        return self

    async def __anext__(self):
        while not self._chunks:
            self._arrived.clear()
            await self._arrived.wait()
        if (chunk := self._chunks.popleft()) is None:
            raise StopAsyncIteration
        return chunk

    def _hear(self, chunk):
        fault = self._draw() if chunk else ""
        if not (self._is_broken or self._is_mute):
            self._is_broken = chunk is None or fault == "channel breaks"
            self._later("back", fault, self._arrive, None if self._is_broken else chunk)

    def _arrive(self, chunk):
        self._chunks.append(chunk)
        self._arrived.set()

    def _draw(self):
        if fault := self._network.draw(CHANNEL_FAULTS):
            self._network.met[fault] += 1
            self._network.note(f"{fault}: {self._worker.key[1]}")
        self._is_mute |= fault == "channel goes mute"
        return fault

    def _later(self, direction, fault, act, data):
        random = self._network.random
        delay = (
            30 * random.random() ** 2 if fault == "channel lags" else random.uniform(0.001, 0.003)
        )
        self._last[direction] = max(self._last[direction] + 1e-5, self._loop.time() + delay)
        self._loop.call_at(self._last[direction], act, data, context=processes.outside())
