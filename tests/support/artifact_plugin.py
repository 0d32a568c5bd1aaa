"""An artifact plugin that keeps files in the folder that its `configuration` names.

    python artifact_plugin.py SOCKET

It shares no code with Tiphys: gRPC's own library serves it, and it reads fields by their numbers.
"""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

YES = b"\x08\x01"


def fields(message):
    return {each.field_number: each.data for each in UnknownFieldSet(Empty.FromString(message))}


def text(number, data):
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for each in source.iterdir():
            copy(each, target / each.name)
    else:
        shutil.copyfile(source, target)


class Plugin:
    def __init__(self):
        self.asked = []  # The fields of each artifact.

    def place(self, artifact, context, must_exist=True):
        self.asked.append(fields(artifact))
        location = fields(self.asked[-1][5])
        root, key = Path(location[2].decode().strip()), location[4].decode()
        if must_exist and not (root / key).exists():
            context.abort(grpc.StatusCode.NOT_FOUND, f"nothing at {key}")
        return root, root / key

    def Load(self, request, context):
        copy(self.place(request[1], context)[1], Path(request[2].decode()))
        yield YES

    def Save(self, request, context):
        root, target = self.place(request[2], context, must_exist=False)
        if root.is_dir():
            copy(Path(request[1].decode()), target)
        yield YES if root.is_dir() else text(2, b"there is no such store")

    def Delete(self, request, context):
        _, path = self.place(request[1], context)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        yield YES

    def IsDirectory(self, request, context):
        yield YES if self.place(request[1], context)[1].is_dir() else b""

    def ListObjects(self, request, context):
        root, folder = self.place(request[1], context)
        keys = [path.relative_to(root) for path in folder.rglob("*") if path.is_file()]
        yield b"".join(text(1, bytes(key)) for key in keys)

    def OpenStream(self, request, context):
        with self.place(request[1], context)[1].open("rb") as file:
            while chunk := file.read(1 << 20):
                yield text(1, chunk)
        yield b"\x10\x01"


@contextmanager
def serving(socket, plugin):
    handlers = {
        name: grpc.unary_stream_rpc_method_handler(getattr(plugin, name), fields)
        for name in dir(plugin)
        if name[0].isupper()
    }
    service = grpc.method_handlers_generic_handler("artifact.ArtifactService", handlers)
    server = grpc.server(ThreadPoolExecutor(4), [service])
    Path(socket).parent.mkdir(exist_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield server
    finally:
        server.stop(0).wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with serving(sys.argv[1], Plugin()):
        os.umask(0)  # Pods of different users share the store. The socket keeps the usual mode.
        signal.pause()
