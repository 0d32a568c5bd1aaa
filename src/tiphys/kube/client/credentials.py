"""Who we are to the API server: a fixed token or certificate, files that rotate, or a plugin."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Protocol

import msgspec

from tiphys.base.errors import Unauthorized
from tiphys.spec.times import to_seconds

# The kubelet replaces a token with a fifth of its life left, which is at least two minutes.
REREAD_SECONDS = 60
PLUGIN_SECONDS = 120
EXPIRY_MARGIN_SECONDS = 10


class Identity(msgspec.Struct, frozen=True):
    authorization: str = ""
    certificate: bytes = b""  # PEM: the certificate, then its key.

    def __repr__(self) -> str:
        return "Identity(...)"


class Credentials(Protocol):
    async def current(self) -> Identity:
        """Raises Unauthorized if there is none to be had."""

    def rejected(self, identity: Identity) -> None:
        """The server has refused it, so don't offer it from memory again."""


class StoredCredentials:
    """A token and a certificate, each given outright or as a file that may be replaced."""

    def __init__(
        self,
        *,
        authorization: str = "",
        token_file: Path | None = None,
        certificate: bytes | Path = b"",
        key: bytes | Path = b"",
    ) -> None:
        self._authorization = authorization
        self._token_file = token_file
        self._certificate = (certificate, key)
        self._identity = Identity()
        self._good_until = float("-inf")

    async def current(self) -> Identity:
        if time.monotonic() >= self._good_until:
            try:
                self._identity = self._read()
            except OSError as error:
                raise Unauthorized(f"cannot read {error.filename}: {error.strerror}") from None
            self._good_until = time.monotonic() + REREAD_SECONDS
        return self._identity

    def rejected(self, identity: Identity) -> None:
        self._good_until = float("-inf")

    def _read(self) -> Identity:
        authorization = self._authorization
        if self._token_file is not None:
            authorization = f"Bearer {self._token_file.read_text().strip()}"
        parts = [p.read_bytes() if isinstance(p, Path) else p for p in self._certificate if p]
        return Identity(authorization, b"\n".join(parts))


class ExecPlugin(msgspec.Struct, frozen=True, rename="camel"):
    """The `exec` of a kubeconfig's user."""

    command: str
    api_version: str = "client.authentication.k8s.io/v1"
    args: list[str] | None = None
    env: list[dict[str, str]] | None = None
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class _PluginStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: str | None = None


class _PluginAnswer(msgspec.Struct):
    status: _PluginStatus


class PluginCredentials:
    """What a program such as `aws eks get-token` prints, kept until it expires or is refused."""

    def __init__(self, plugin: ExecPlugin, cluster: dict[str, Any]) -> None:
        self._plugin = plugin
        self._cluster = cluster
        self._identity: Identity | None = None
        self._expires = 0.0
        self._running = asyncio.Lock()

    async def current(self) -> Identity:
        async with self._running:
            if self._identity is None or time.time() >= self._expires:
                self._identity, self._expires = self._read(await self._run())
            return self._identity

    def rejected(self, identity: Identity) -> None:
        if identity is self._identity:
            self._identity = None

    async def _run(self) -> bytes:
        plugin = self._plugin
        interactive = plugin.interactive_mode != "Never" and bool(sys.stdin) and sys.stdin.isatty()
        spec: dict[str, Any] = {"interactive": interactive}
        if plugin.provide_cluster_info:
            spec["cluster"] = self._cluster
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        added = {item.get("name", ""): item.get("value", "") for item in plugin.env or ()}
        try:
            process = await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args or (),
                env=os.environ | added | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if interactive else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            raise self._failure(f"cannot be run: {error.strerror}. {plugin.install_hint}") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), PLUGIN_SECONDS)
        except TimeoutError:
            raise self._failure(f"gave no answer in {PLUGIN_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise self._failure(f"failed with exit code {process.returncode}")
        return output

    def _read(self, output: bytes) -> tuple[Identity, float]:
        try:
            status = msgspec.json.decode(output, type=_PluginAnswer).status
            expiry = status.expiration_timestamp
            expires = to_seconds(expiry) - EXPIRY_MARGIN_SECONDS if expiry else float("inf")
        except (msgspec.DecodeError, ValueError) as error:
            raise self._failure(f"did not print an ExecCredential: {error}") from None
        if not status.token and not status.client_certificate_data:
            raise self._failure("gave neither a token nor a certificate")
        certificate = f"{status.client_certificate_data}\n{status.client_key_data}".strip()
        return Identity(status.token and f"Bearer {status.token}", certificate.encode()), expires

    def _failure(self, what: str) -> Unauthorized:
        return Unauthorized(f"the credential plugin {self._plugin.command!r} {what}".strip())
