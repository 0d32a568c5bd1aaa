"""The processes that load Python files: one for each interpreter, kept until Tiphys ends."""

import atexit
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tiphys.base.virtual_env import find_virtual_env

# The loader gets a name of its own, since the project's interpreter may have another Tiphys.
_START = """\
import sys
sys.path[:] = filter(None, sys.path)
package = sys.modules["_tiphys_loader"] = type(sys)("_tiphys_loader")
package.__path__ = [sys.argv[1]]
from _tiphys_loader.serving import serve
serve(int(sys.argv[2]))
"""


class Found(Struct):
    label: str  # What names it after the colon.
    file: str
    text: str
    is_chosen: bool  # If not, it is a template to which a chosen object refers.


class Fault(Struct):
    message: str
    advice: str = ""
    frames: list[tuple[str, int]] = []  # The project's own, outermost first.
    missing: str = ""  # A module that could not be found.
    is_about_name: bool = False
    names: list[str] = []


class Reply(Struct):
    objects: list[Found] = []
    used_paths: list[str] = []  # Those of the folders searched last in which it found a module.
    stop: list[tuple[str, int]] = []  # The frames of a call at which the file was cut short.
    fault: Fault | None = None
    output: str = ""
    python: str = ""


class _Loader:
    """Raises OSError if the interpreter does not work."""

    def __init__(self, python: str) -> None:
        self.python = python
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile()
        self._process: subprocess.Popen[bytes] | None = None
        folder, descriptor = str(Path(__file__).with_name("loader")), theirs.fileno()
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [python, "-u", "-c", _START, folder, str(descriptor)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[descriptor],
                )
            self.has_hera = bool(self._read())
        except BaseException:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def load(self, request: dict[str, Any]) -> Reply:
        with tempfile.TemporaryDirectory(prefix="tiphys-hera-") as folder:
            output, answer = Path(folder, "output"), Path(folder, "reply")
            output.touch()
            request = request | {"output": str(output), "reply": str(answer)}
            request |= {"folder": os.getcwd(), "environment": dict(os.environ)}
            try:
                self._socket.sendall(f"{json.dumps(request)}\n".encode())
                status = self._read()
            except BaseException:
                self.close()  # Its answer would be taken for that of the next load.
                raise
            try:
                reply = msgspec.convert(json.loads(answer.read_bytes()), Reply)
            except (FileNotFoundError, ValueError):
                reply = Reply(fault=Fault(f"Python ended with the status {status}"))
            reply.output, reply.python = output.read_text(errors="replace"), self.python
            return reply

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def _read(self) -> Any:
        if not (line := self._replies.readline()):
            raise OSError(f"{self.python} ended at once. It must be Python 3.9 or newer")
        return json.loads(line)


_loaders: dict[tuple[str, str], _Loader] = {}
_lock = threading.Lock()


def run_loader(file: Path, name: str, module: str, paths: list[list[str]]) -> Reply:
    """Under the first interpreter that has Hera, or else the first of all."""
    request = {"file": str(file), "name": name, "module": module, "paths": paths}
    with _lock:
        try:
            pythons = _interpreters(file)
            loaders = map(_loader_of, pythons)
            loader = next((each for each in loaders if each.has_hera), None)
            return (loader or _loader_of(pythons[0])).load(request)
        except OSError as error:
            return Reply(fault=Fault(str(error)))


def _interpreters(file: Path) -> list[str]:
    """The project's, ours, and that of the shell, which Conda or pyenv may have set."""
    environment = find_virtual_env(file.parent)
    own = [str(environment / "bin" / "python")] if environment else []
    return [*own, sys.executable, *filter(None, [shutil.which("python3")])]


def _loader_of(python: str) -> _Loader:
    key = python, os.environ.get("PYTHONPATH", "")
    if (loader := _loaders.get(key)) and not loader.is_alive:
        _loaders.pop(key).close()
    if key not in _loaders:
        _loaders[key] = _Loader(python)
    return _loaders[key]


@atexit.register
def _close_all() -> None:
    while _loaders:
        _loaders.popitem()[1].close()
