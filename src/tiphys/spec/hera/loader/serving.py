"""Importing Hera once, which takes a second or two, and forking for each file to load."""

from __future__ import annotations

import importlib
import json
import os
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

from .importing import load
from .offline import has_hera


def serve(descriptor: int) -> None:
    """Each message is a line of JSON. It ends when Tiphys closes the socket."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    connection = socket.socket(fileno=descriptor)
    connection.sendall(f"{json.dumps(has_hera())}\n".encode())
    with suppress(Exception):  # The load meets the same fault, and reports it.
        importlib.import_module("hera.workflows")
    for line in connection.makefile():
        child = os.fork()
        if not child:
            try:
                os.close(descriptor)
                _answer(json.loads(line))
            finally:
                os._exit(0)  # The file's threads and exit handlers must not hold the command up.
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        connection.sendall(f"{status}\n".encode())


def _answer(request: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    output = os.open(request["output"], os.O_WRONLY)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    reply = load(request["file"], request["name"], request["module"], request["paths"])
    with open(request["reply"], "w") as file:
        json.dump(reply, file)
    sys.stdout.flush()
    sys.stderr.flush()
