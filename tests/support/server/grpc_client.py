"""A gRPC client that takes and gives JSON. The protocol is grpcio's, and not the server's own."""

import json
from contextlib import contextmanager

import grpc
import msgspec

from tiphys.server.grpc.decoding import decode
from tiphys.server.grpc.encoding import encode
from tiphys.server.grpc.schema import schema

PATHS = {path.rpartition("/")[2]: path for path in schema().methods}


def as_json(message, data):
    return json.loads(msgspec.json.encode(decode(message, data)[0]))


class GrpcClient:
    """A method is named without its service."""

    def __init__(self, server, certificate=None):
        self.server = server
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        if certificate:
            trust = grpc.ssl_channel_credentials(certificate)
            options.append(("grpc.ssl_target_name_override", "localhost"))
            self.channel = grpc.secure_channel(server.address, trust, options)
        else:
            self.channel = grpc.insecure_channel(server.address, options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def start(self, name, request=None, *, token=None, metadata=(), **options):
        """The call, which yields each reply's bytes. `request` may be bytes too."""
        path = PATHS.get(name, name)
        if not isinstance(request, bytes):
            fields = {"namespace": self.server.namespace} | (request or {})
            request = encode(schema().methods[path].request, fields)
        token = self.server.token if token is None else token
        metadata = [*metadata, *([("authorization", token)] if token else [])]
        return self.channel.unary_stream(path)(request, metadata=metadata, timeout=120, **options)

    def call(self, name, request=None, **options):
        [data] = self.start(name, request, **options)
        return as_json(schema().methods[PATHS[name]].reply, data)

    @contextmanager
    def stream(self, name, request=None, **options):
        call = self.start(name, request, **options)
        try:
            yield (as_json(schema().methods[PATHS[name]].reply, data) for data in call)
        finally:
            call.cancel()

    def outcome(self, name, request=None, **options):
        """The name of the status and its message. A stream that has begun counts as OK."""
        call = self.start(name, request, **options)
        try:
            next(call, None)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        call.cancel()
        return "OK", ""
