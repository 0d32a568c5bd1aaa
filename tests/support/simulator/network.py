"""What lies between a client and the model of the API server, and all that goes wrong there."""

import asyncio
from collections import Counter, deque
from contextlib import asynccontextmanager

import msgspec

from tests.support.simulator import processes
from tests.support.simulator.api_server import expiry_event, route
from tests.support.simulator.workers import Connection
from tiphys.base.errors import Forbidden, Unavailable
from tiphys.kube.client.transport import Attachment, Response

# The API server abandons a request after this long, so no write lands later.
LATEST_LANDING = 60

CALL_FAULTS = ("429", "500", "409", "refused", "reply lost", "no reply", "lands late", "slow")
WATCH_FAULTS = ("lags", "breaks", "goes mute", "replays", "expires")


class Call(msgspec.Struct, gc=False):
    time: float
    caller: str
    verb: str
    plural: str
    name: str
    size: int
    fault: str
    version: str = ""  # That a list or a watch asks for.
    status: int = 0
    delay: float = 0  # Before it reaches the server, if a hook has chosen that.

    def __str__(self):
        return f"{self.caller} {self.verb} {self.plural}/{self.name} {self.status} {self.fault}"


class Network:
    """A Transport. Only requests from a Process meet faults: others stand for users."""

    def __init__(self, server, random, note=lambda entry: None):
        self.server = server
        self.random = random
        self.calls = []
        self.met = Counter()
        self.in_flight = 0
        self.rates = {}  # The chance of each fault, for a call or for an event.
        self.choose_fault = lambda call: None  # A test's own choice, in place of chance.
        self.latency = lambda call: 0  # Added to the usual few milliseconds.
        self.watch_lag = lambda plural: 0
        self.watch_seconds = lambda plural: None
        self.cut_at = None  # A longer answer is broken off.
        self.before_sending = lambda process, call: None
        self.after_landing = lambda process, call: None
        self.before_order = lambda process: None
        self.may_attach = True
        self.workers = list
        self.note = note

    async def close(self):
        pass

    def draw(self, faults):
        for fault in faults if self.rates else ():
            if fault in self.rates and self.random.random() < self.rates[fault]:
                return fault
        return ""

    @asynccontextmanager
    async def open(self, request):
        process, loop = processes.current.get(), asyncio.get_running_loop()
        plural, _, name = route(request.path)
        verb = request.method if name or request.body else "LIST"
        if "watch" in request.query:
            verb = "WATCH"
        elif verb == "POST":
            name = msgspec.json.decode(request.body)["metadata"].get("name")
        caller, size = process.name if process else "user", len(request.body or b"")
        call = Call(loop.time(), caller, verb, plural, name or "", size, "")
        call.version = request.query.get("resourceVersion", "")
        if process:
            self.before_sending(process, call)
            if process.is_paused:
                await asyncio.sleep(0)  # Its last check of the lease is behind it.
            if process.is_dead:
                raise asyncio.CancelledError
            call.fault = self.choose_fault(call) or self.draw(CALL_FAULTS)
            if call.fault == "409" and verb not in ("PUT", "POST"):
                call.fault = ""
            self.met[call.fault] += 1
        self.calls.append(call)
        if call.fault.isdigit() or call.fault == "refused":
            yield await self._refuse(call)
        elif verb == "WATCH":
            call.status = 200
            self.note(call)
            if call.fault == "from the start":
                request.query["resourceVersion"] = "1"
            stream = _Stream(self, request, call, has_faults=process is not None)
            try:
                yield Response(200, stream)
            finally:
                stream.close()
        else:
            yield await self._exchange(process, request, call)

    @asynccontextmanager
    async def attach(self, request):
        _, namespace, name = route(request.path)
        await asyncio.sleep(0.02)
        if not self.may_attach:
            raise Forbidden("cannot attach")
        workers = self.workers()
        worker = next((each for each in workers if each.key == (namespace, name)), None)
        if not (worker and worker.is_running) or self.draw(("refused", "500")):
            raise Unavailable("cannot attach")
        connection = Connection(self, worker)
        try:
            yield Attachment(connection.send, connection)
        finally:
            connection.close()

    async def _refuse(self, call):
        self.note(call)
        await asyncio.sleep(0.01)
        if call.fault == "refused":
            raise Unavailable("connection refused")
        status = {"code": int(call.fault), "message": f"injected {call.fault}"}
        return Response(int(call.fault), _Body(msgspec.json.encode(status)), retry_after=1)

    async def _exchange(self, process, request, call):
        loop, random = asyncio.get_running_loop(), self.random
        reply = loop.create_future()
        there, back = random.uniform(0.001, 0.02), random.uniform(0.001, 0.02)
        if call.fault in ("lands late", "slow"):
            there, back = (LATEST_LANDING * random.random() ** 4 for _ in range(2))

        def land():
            self.in_flight -= 1
            call.status, body = self.server.answer(request)
            self.note(call)
            if call.fault != "no reply":
                loop.call_later(back, lambda: reply.done() or reply.set_result(body))
            if process:
                self.after_landing(process, call)

        self.in_flight += 1
        loop.call_later(call.delay or there + self.latency(call), land, context=processes.outside())
        if call.fault == "lands late":
            await asyncio.sleep(0.01)
            raise Unavailable("connection reset")
        body = await reply
        if call.fault == "reply lost":
            raise Unavailable("connection reset")
        return Response(call.status, _Body(body[: self.cut_at]))


class _Body:
    def __init__(self, content):
        self._content = content

    def __aiter__(self):
        return self

    async def __anext__(self):
        content, self._content = self._content, None
        if content is None:
            raise StopAsyncIteration
        return content


_END, _BREAK = b"end", b"break"


class _Stream:
    """One watch. Its events stay in order however late they are, and none follows a lost one."""

    def __init__(self, network, request, call, *, has_faults):
        self._network, self._call, self._has_faults = network, call, has_faults
        self._loop = asyncio.get_running_loop()
        self._lines = deque()
        self._sent = []
        self._arrived = asyncio.Event()
        self._is_over = False
        self._last_time = 0
        self._stop = network.server.watch(request, self._take)
        seconds = network.watch_seconds(call.plural) or int(request.query["timeoutSeconds"])
        self._ending = self._loop.call_later(seconds, self._end, context=processes.outside())

    def close(self):
        self._stop()
        self._ending.cancel()

    def __aiter__(self):
        return self

    async def __anext__(self):
        while not self._lines or self._lines[0][0] > self._loop.time() + 1e-6:
            self._arrived.clear()
            await self._arrived.wait()
        line = self._lines.popleft()[1]
        if line is _END:
            raise StopAsyncIteration
        if line is _BREAK:
            raise Unavailable("connection reset")
        return line

    def _end(self):
        if self._network.random.random() < 0.5:
            self._put(self._network.server.bookmark(), 0)
        self._put(_END, 0)
        self._is_over = True

    def _take(self, line):
        network, random = self._network, self._network.random
        fault = network.draw(WATCH_FAULTS) if self._has_faults and not self._is_over else ""
        lag = network.watch_lag(self._call.plural) + random.uniform(0.001, 0.03)
        if fault:
            network.met[fault] += 1
            network.note(f"the watch of {self._call.plural} by {self._call.caller} {fault}")
        if fault == "lags":
            lag += 60 * random.random() ** 2
        elif fault == "replays":
            for old in self._sent[-random.randint(1, 8) :]:
                self._put(old, lag)
        elif fault == "breaks":
            self._put(line[: random.randrange(len(line) - 1)], lag)
            self._put(random.choice((_END, _BREAK)), lag)
        elif fault == "expires":
            self._put(expiry_event(), lag)
        self._is_over |= fault in ("breaks", "expires", "goes mute")
        self._put(line, lag)
        self._sent.append(line)

    def _put(self, line, lag):
        if not self._is_over:
            self._last_time = max(self._last_time, self._loop.time() + lag)
            self._lines.append((self._last_time, line))
            self._loop.call_at(self._last_time, self._arrived.set, context=processes.outside())
