"""Artifact plugins: other people's drivers, which serve gRPC on a Unix socket."""

import builtins
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from tiphys.artifacts import grpc_call
from tiphys.artifacts.driver import Driver
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound, describe
from tiphys.artifacts.files import walk
from tiphys.artifacts.plugin_messages import ARTIFACT_FIELDS, decode_answer, encode_request
from tiphys.artifacts.unarchived import files_to_save
from tiphys.spec.locations import PLUGIN_SOCKET, PLUGINS_FOLDER, plugin_timeout_variable, with_key
from tiphys.spec.object_names import is_dns_label
from tiphys.spec.types.artifact import ArtifactLocation

_FOLDER_VARIABLE = "TIPHYS_ARTIFACT_PLUGINS"
# Both are Argo's: for the plugin's container to make its socket, and then to accept a connection.
_START_SECONDS = 120
_CONNECT_SECONDS = 5
_POLL_SECONDS = 0.05


class PluginDriver(Driver):
    """Files pass through the socket's folder, which is all that the plugin shares with us."""

    def __init__(self, location: ArtifactLocation) -> None:
        assert location.plugin
        self.name = f"plugin {location.plugin.name}"
        self._location = location
        of_driver = os.environ.get(plugin_timeout_variable(location.plugin.name), _CONNECT_SECONDS)
        self._timeout = location.plugin.connection_timeout_seconds or int(of_driver)
        self._folder = _folder_of(location.plugin.name)

    def stream(self, key: str) -> Iterator[bytes]:
        chunks = self._chunks(key)
        return chain([next(chunks, b"")], chunks)

    def load(self, key: str, destination: Path) -> None:
        with self._shared() as shared:
            self._require("Load", "load", key, path=str(shared))
            if shared.is_symlink() or not shared.exists():
                raise ArtifactError(f"{self.name} load failed: it wrote no file or folder")
            _copy(shared, destination)

    def save(self, source: Path, key: str) -> None:
        with self._shared() as shared:
            _copy(source, shared)
            for path in [shared, *(walk(shared) if shared.is_dir() else ())]:
                path.chmod(0o755 if path.is_dir() else 0o644)  # Whatever our umask is.
            self._require("Save", "save", key, path=str(shared))

    def delete(self, key: str, *, is_file: bool = False) -> None:
        with suppress(ArtifactNotFound):
            self._require("Delete", "delete", key)

    def list(self, key: str) -> builtins.list[str]:
        return sorted(self._answer("ListObjects", "list objects", key).keys)

    def is_directory(self, key: str) -> bool:
        try:
            return bool(self._answer("IsDirectory", "is directory check", key).yes)
        except ArtifactNotFound:
            return False

    @contextmanager
    def _shared(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            os.chmod(folder, 0o777)  # The plugin may be another user.
            yield Path(folder, "artifact")

    def _chunks(self, key: str) -> Iterator[bytes]:
        for answer in self._answers("OpenStream", "open stream", key):
            yield answer.data
            if answer.last:
                return

    def _require(self, method: str, doing: str, key: str, **fields: str) -> None:
        if not self._answer(method, doing, key, **fields).yes:
            raise ArtifactError(f"{self.name} {doing} failed, and gave no reason")

    def _answer(self, method: str, doing: str, key: str, **fields: str) -> Any:
        answers = [*self._answers(method, doing, key, **fields)]
        if len(answers) != 1:
            raise ArtifactError(f"{self.name} {doing} failed: it gave {len(answers)} answers")
        return answers[0]

    def _answers(self, method: str, doing: str, key: str, **fields: str) -> Iterator[Any]:
        written = msgspec.to_builtins(with_key(self._location, key))
        artifact = {name: value for name, value in written.items() if name in ARTIFACT_FIELDS}
        request = encode_request(method, artifact=artifact, **fields)
        path = f"/artifact.ArtifactService/{method}"
        try:
            for message in grpc_call.call(self._connect(), path, request):
                answer = decode_answer(method, message)
                if answer.error:
                    raise ArtifactError(answer.error)
                yield answer
        except (ArtifactError, OSError, DecodeError) as error:
            kind = type(error) if isinstance(error, ArtifactError) else ArtifactError
            raise kind(f"{self.name} {doing} failed: {describe(error)}") from error

    def _connect(self) -> socket.socket:
        path, began = self._folder / PLUGIN_SOCKET, time.monotonic()
        while _is_sidecar() and not path.exists() and time.monotonic() < began + _START_SECONDS:
            time.sleep(_POLL_SECONDS)
        give_up = time.monotonic() + self._timeout
        while True:
            peer = socket.socket(socket.AF_UNIX)
            try:
                peer.connect(str(path))
                return peer
            except OSError as error:
                peer.close()
                if time.monotonic() > give_up:
                    raise ArtifactError(f"cannot connect to {path}: {describe(error)}") from error
            time.sleep(_POLL_SECONDS)


def _is_sidecar() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get(_FOLDER_VARIABLE)


def _folder_of(name: str) -> Path:
    if not is_dns_label(name):
        raise ArtifactError(f"{name!r} is not a valid name for an artifact plugin")
    # Outside a pod, anybody may make Argo's folder under /tmp, so it is not trusted unasked.
    root = PLUGINS_FOLDER if _is_sidecar() else os.environ.get(_FOLDER_VARIABLE)
    if not root:
        raise ArtifactError(
            f"the artifact plugin {name} is not started for you on one machine. Start it with the "
            f"socket FOLDER/{name}/{PLUGIN_SOCKET}, and set {_FOLDER_VARIABLE}=FOLDER"
        )
    if not (folder := Path(root, name).absolute()).is_dir():
        raise ArtifactError(
            f"the artifact plugin {name} does not run beside this process: there is no {folder}"
        )
    return folder


def _copy(source: Path, destination: Path) -> None:
    files = {"": source}
    if source.is_dir():
        destination.mkdir(parents=True)
        files = files_to_save(source)
    for name, file in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, destination / name)
