"""Just enough HTTP/2 to tell a gRPC client, in its own protocol, to use HTTP/1."""

import asyncio

from tiphys.server import limits

MESSAGE = b"this server speaks Argo's REST API and not gRPC: set ARGO_HTTP1=true (or --argo-http1)"

_PREFACE_BYTES = 24
_FRAME_HEAD_BYTES = 9
_HEADERS, _SETTINGS, _PING = 1, 4, 6
_ACK = _END_STREAM = 1
_END_HEADERS = 4
_UNIMPLEMENTED = b"12"
_MOST_BYTES = limits.MIB


def _frame(kind: int, flags: int, stream: bytes = bytes(4), payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes((kind, flags)) + stream + payload


# HPACK literals without indexing. A length below 127 is one byte.
_TRAILERS = b"".join(
    b"\0%c%b%c%b" % (len(name), name, len(value), value)
    for name, value in (
        (b":status", b"200"),
        (b"content-type", b"application/grpc"),
        (b"grpc-status", _UNIMPLEMENTED),
        (b"grpc-message", MESSAGE),
    )
)


class GrpcNotice(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._received = bytearray()
        self._next_frame = _PREFACE_BYTES
        self._timer = asyncio.get_running_loop().call_later(
            limits.PATIENCE_SECONDS, transport.abort
        )
        transport.write(_frame(_SETTINGS, 0))

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if len(self._received) > _MOST_BYTES:
            self._transport.abort()
            return
        while len(self._received) >= (start := self._next_frame + _FRAME_HEAD_BYTES):
            head = bytes(self._received[self._next_frame : start])
            if len(self._received) < (end := start + int.from_bytes(head[:3])):
                return
            self._next_frame = end
            kind, flags, stream = head[3], head[4], head[5:]
            if kind == _HEADERS:
                answer = _frame(_HEADERS, _END_STREAM | _END_HEADERS, stream, _TRAILERS)
                self._transport.write(answer)
            elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                echo = bytes(self._received[start:end]) if kind == _PING else b""
                self._transport.write(_frame(kind, _ACK, payload=echo))
