"""One blocking gRPC call with one request, over a connection of its own."""

import socket
import struct
from collections.abc import Generator
from urllib.parse import unquote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.files import CHUNK_BYTES

_PREFIX = struct.Struct(">?I")  # Whether the message is compressed, and its length.
_MESSAGE_BYTES = 64 << 20
_STREAM = 1
_OK, _NOT_FOUND = "0", "5"


def call(peer: socket.socket, path: str, request: bytes) -> Generator[bytes, None, None]:
    """The messages of the answer, each read only when it is asked for. This closes `peer`."""
    received = bytearray()
    headers: dict[str, str] = {}
    with peer:
        for event in _exchange(peer, path, _PREFIX.pack(False, len(request)) + request):
            if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                headers |= {k.decode(): v.decode(errors="replace") for k, v in event.headers}
            elif isinstance(event, events.DataReceived):
                received += event.data
                while (message := _take_message(received)) is not None:
                    yield message
    status = headers.get("grpc-status")
    if status is None or (status == _OK and received):
        raise ArtifactError("its answer is cut short, or is not gRPC")
    if status != _OK:
        words = unquote(headers.get("grpc-message", "")) or f"gRPC status {status}"
        raise (ArtifactNotFound if status == _NOT_FOUND else ArtifactError)(words)


def _take_message(received: bytearray) -> bytes | None:
    if len(received) < _PREFIX.size:
        return None
    is_compressed, size = _PREFIX.unpack_from(received)
    if is_compressed or size > _MESSAGE_BYTES:
        raise ArtifactError(f"it sent a message that is compressed, or over {_MESSAGE_BYTES} bytes")
    if len(received) < (end := _PREFIX.size + size):
        return None
    message = bytes(received[_PREFIX.size : end])
    del received[:end]
    return message


def _exchange(peer: socket.socket, path: str, body: bytes) -> Generator[events.Event, None, None]:
    """The events of one HTTP/2 request, until its answer or the connection ends."""
    connection = H2Connection(H2Configuration(client_side=True))
    connection.initiate_connection()
    target = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
    headers = target | {"content-type": "application/grpc", "te": "trailers"}
    connection.send_headers(_STREAM, list(headers.items()))
    for stream in (None, _STREAM):
        connection.increment_flow_control_window(CHUNK_BYTES, stream)
    try:
        while True:
            while body and (room := connection.local_flow_control_window(_STREAM)) > 0:
                size = min(room, connection.max_outbound_frame_size)
                connection.send_data(_STREAM, body[:size], end_stream=len(body) <= size)
                body = body[size:]
            if outgoing := connection.data_to_send():
                peer.sendall(outgoing)
            if not (data := peer.recv(CHUNK_BYTES)):
                return
            for event in connection.receive_data(data):
                if isinstance(event, events.StreamEnded | events.StreamReset):
                    return
                yield event
                if isinstance(event, events.DataReceived):
                    connection.acknowledge_received_data(event.flow_controlled_length, _STREAM)
    except H2Error as error:
        raise ArtifactError(f"the connection broke: {error}") from error
