"""An HTTP/2 connection, which runs a task for each of its streams."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from tiphys.server import limits

log = logging.getLogger(__name__)

Headers: TypeAlias = list[tuple[bytes, bytes]]

# What a client may send ahead of what has been read. One stream cannot hold up the others.
_STREAM_WINDOW = 256 * 1024
_CONNECTION_WINDOW = 4 * _STREAM_WINDOW


class Stream:
    """One request and its answer. Its task is cancelled if the client leaves."""

    def __init__(self, connection: "Connection", opening: events.RequestReceived) -> None:
        self.connection = connection
        self.id = opening.stream_id
        received = [(bytes(name), bytes(value)) for name, value in opening.headers]
        self.headers = [header for header in received if not header[0].startswith(b":")]
        self._by_name = dict(received)
        self.has_body = opening.stream_ended is None
        self.arrived = asyncio.Queue[events.DataReceived | None]()
        self.window_opened = asyncio.Event()

    def header(self, name: bytes) -> bytes:
        return self._by_name.get(name, b"")

    async def body(self) -> AsyncGenerator[bytes, None]:
        while part := await self.arrived.get():
            self.connection.h2.acknowledge_received_data(part.flow_controlled_length, self.id)
            self.connection.flush()
            yield part.data

    def send_headers(self, headers: Iterable[tuple[bytes, bytes]], *, end: bool = False) -> None:
        self.connection.h2.send_headers(self.id, list(headers), end_stream=end)
        self.connection.flush()

    async def send(self, data: bytes) -> None:
        """Raises TimeoutError if the client has stopped reading."""
        h2, sent = self.connection.h2, 0
        while sent < len(data):
            room = min(h2.local_flow_control_window(self.id), h2.max_outbound_frame_size)
            if room > 0 and not self.connection.is_backed_up:
                h2.send_data(self.id, data[sent : sent + room])
                sent += room
                self.connection.flush()
            else:
                self.window_opened.clear()
                async with asyncio.timeout(limits.CLIENT_TIMEOUT_SECONDS):
                    await self.window_opened.wait()

    def end(self) -> None:
        self.connection.h2.end_stream(self.id)


class Connection(asyncio.Protocol):
    """`answer` must end its stream, or raise. `open_ones` holds every connection while it lasts."""

    def __init__(
        self, answer: Callable[[Stream], Awaitable[None]], open_ones: set["Connection"]
    ) -> None:
        self.h2 = H2Connection(H2Configuration(client_side=False))
        self.addresses: dict[str, Any] = {}  # What a transport tells of itself.
        self.is_backed_up = False
        self.is_stopping = False
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self._streams: dict[int, Stream] = {}
        self._answer = answer
        self._open_ones = open_ones
        self._idle: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        for name in ("peername", "sockname", "sslcontext"):
            self.addresses[name] = transport.get_extra_info(name)
        self._open_ones.add(self)
        ours = {
            SettingCodes.MAX_CONCURRENT_STREAMS: limits.HTTP2_STREAMS,
            SettingCodes.MAX_HEADER_LIST_SIZE: self.h2.DEFAULT_MAX_HEADER_LIST_SIZE,
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
        }
        self.h2.local_settings = Settings(client=False, initial_values=ours)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(_CONNECTION_WINDOW)
        self.flush()
        self._time_idleness()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_ones.discard(self)
        self._cancel_all()

    def pause_writing(self) -> None:
        """Answers to a client that sends pings and reads nothing would pile up."""
        self.is_backed_up = True
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self.is_backed_up = False
        self._transport.resume_reading()
        self._wake_senders()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self.h2.receive_data(data):
                self._take(event)
        except ProtocolError:  # h2 has written the reason.
            self._hang_up()
        self.flush()

    def flush(self) -> None:
        if (data := self.h2.data_to_send()) and not self._transport.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self.h2.close_connection()
        self._hang_up()

    def _hang_up(self) -> None:
        self.flush()
        self._cancel_all()
        if self.is_backed_up:
            self._transport.abort()
        else:
            self._transport.close()

    def _cancel_all(self) -> None:
        self.is_stopping = True
        if self._idle:
            self._idle.cancel()
        for task in self.tasks.values():
            task.cancel()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                self._open(event)
            case events.DataReceived() if stream := self._streams.get(event.stream_id):
                if event.flow_controlled_length:
                    stream.arrived.put_nowait(event)
            case events.DataReceived():
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded() if stream := self._streams.get(event.stream_id):
                stream.arrived.put_nowait(None)
            case events.StreamReset() if task := self.tasks.get(event.stream_id):
                task.cancel()
            case events.WindowUpdated() | events.RemoteSettingsChanged():
                self._wake_senders()
            case events.ConnectionTerminated():
                self._hang_up()

    def _wake_senders(self) -> None:
        for stream in self._streams.values():
            stream.window_opened.set()

    def _open(self, opening: events.RequestReceived) -> None:
        if self.is_stopping:  # A client may safely send this request again.
            self._reset(opening.stream_id, ErrorCodes.REFUSED_STREAM)
            return
        stream = self._streams[opening.stream_id] = Stream(self, opening)
        task = self.tasks[stream.id] = asyncio.ensure_future(self._answer(stream))
        task.add_done_callback(lambda _: self._forget(stream))
        self._time_idleness()

    def _forget(self, stream: Stream) -> None:
        del self._streams[stream.id]
        task = self.tasks.pop(stream.id)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, ConnectionError | TimeoutError | ProtocolError):
            log.error("A request failed through a fault in Tiphys", exc_info=error)
        # After a whole answer, this tells the client to send no more of its request.
        self._reset(stream.id, ErrorCodes.INTERNAL_ERROR if error else ErrorCodes.NO_ERROR)
        while not stream.arrived.empty():
            if unread := stream.arrived.get_nowait():
                self.h2.acknowledge_received_data(unread.flow_controlled_length, stream.id)
        self.flush()
        self._time_idleness()

    def _reset(self, stream_id: int, code: ErrorCodes) -> None:
        with suppress(ProtocolError):  # Both sides have ended it.
            self.h2.reset_stream(stream_id, code)

    def _time_idleness(self) -> None:
        if self._idle:
            self._idle.cancel()
        if not self.tasks and not self.is_stopping:
            self._idle = asyncio.get_running_loop().call_later(limits.IDLE_SECONDS, self.close)
