"""An HTTP/2 client that sends and reads only when it is told to."""

import socket
import ssl
from collections import defaultdict
from dataclasses import dataclass, field

from h2 import events
from h2.connection import H2Connection


@dataclass
class Answer:
    headers: dict = field(default_factory=dict)  # With the trailers.
    body: bytes = b""
    ending: str = ""  # "end", or the name of the error that reset it.


class Http2Client:
    def __init__(self, server, *, tls=False):
        host, port = server.address.split(":")
        self.server, self.h2, self.answers = server, H2Connection(), defaultdict(Answer)
        self.socket = socket.create_connection((host, int(port)), timeout=120)
        self.goodbye = None
        if tls:
            context = ssl.create_default_context(cafile=server.home / "server.crt")
            context.set_alpn_protocols(["h2", "http/1.1"])
            self.socket = context.wrap_socket(self.socket, server_hostname="localhost")
            assert self.socket.selected_alpn_protocol() == "h2"
        self.h2.initiate_connection()
        self.flush()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def begin(self, method, path, headers=None, *, end=False):
        stream = self.h2.get_next_available_stream_id()
        head = {":method": method, ":path": path, ":scheme": "http"}
        head |= {":authority": self.server.address, "authorization": self.server.token}
        self.h2.send_headers(stream, list((head | (headers or {})).items()), end_stream=end)
        self.flush()
        return stream

    def send(self, stream, data, *, end=True):
        while data and not self.answers[stream].ending:
            if room := min(self.h2.local_flow_control_window(stream), 2**14):
                self.h2.send_data(stream, data[:room])
                data = data[room:]
                self.flush()
            else:
                self.read()
        if end and not self.answers[stream].ending:
            self.h2.end_stream(stream)
            self.flush()

    def read(self):
        data = self.socket.recv(2**16)
        assert data, "the server has closed the connection"
        for event in self.h2.receive_data(data):
            answer = self.answers[getattr(event, "stream_id", 0)]
            match event:
                case events.ResponseReceived() | events.TrailersReceived():
                    answer.headers |= {k.decode(): v.decode() for k, v in event.headers}
                case events.DataReceived():
                    answer.body += event.data
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)
                case events.StreamEnded():
                    answer.ending = "end"
                case events.StreamReset():
                    answer.ending = answer.ending or event.error_code.name
                case events.ConnectionTerminated():
                    self.goodbye = event.error_code.name
                    return
        self.flush()

    def answer(self, stream):
        while not self.answers[stream].ending:
            self.read()
        return self.answers[stream]

    def request(self, method, path, body=None, headers=None):
        stream = self.begin(method, path, headers, end=body is None)
        if body is not None:
            self.send(stream, body)
        return self.answer(stream)
