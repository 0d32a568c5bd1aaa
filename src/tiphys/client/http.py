"""HTTP to a Tiphys or Argo server: requests, streams, and its errors as the ports' own."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from tiphys import __version__
from tiphys.base.error_codes import ErrorCode, code_for_status
from tiphys.base.errors import (
    AlreadyExists,
    Conflict,
    Forbidden,
    NotFound,
    PortError,
    Throttled,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from tiphys.base.tls import verifying_context
from tiphys.operations.requests import Refused
from tiphys.service.options import Options

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 120
_PAUSES = (0.2, 1, 3)  # Between the tries of a read.
_GATEWAY_FAULTS = (502, 504)
_CLASSES: dict[ErrorCode, type[PortError]] = {
    kind.code: kind
    for kind in (
        Refused,
        Unauthorized,
        Forbidden,
        NotFound,
        AlreadyExists,
        Conflict,
        TooLarge,
        Throttled,
        Unavailable,
    )
} | {ErrorCode.REQUEST_TIMEOUT: Unavailable}


def path_of(*segments: str) -> str:
    if bad := [each for each in segments if each in (".", "..") or "/" in each]:
        raise Refused(f"{bad[0]!r} is not a valid name")
    return "/".join(quote(each, safe="@", errors="replace") for each in segments)


class Connection:
    def __init__(self, options: Options) -> None:
        self.url = _server_url(options.server)
        verifies = self.url.startswith("https:") and not options.insecure_skip_verify
        self._trust = verifying_context() if verifies else False
        headers = [("User-Agent", f"tiphys/{__version__}")]
        if token := options.token.strip():
            headers.append(("Authorization", token if " " in token else f"Bearer {token}"))
        for header in options.headers:
            name, colon, value = header.partition(":")
            if not (colon and name.strip()):
                raise Refused(f"--header must be like 'Name: value', not {header!r}")
            headers.append((name.strip(), value.strip()))
        self._session = aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            trust_env=True,
        )

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str, query: Mapping[str, object] = {}) -> bytes:
        for pause in _PAUSES:
            try:
                return await self.send("GET", path, None, query)
            except Unavailable as error:
                if isinstance(error.__cause__, aiohttp.ClientConnectorError):
                    raise
                await asyncio.sleep(pause)
        return await self.send("GET", path, None, query)

    async def send(
        self, method: str, path: str, body: Any, query: Mapping[str, object] = {}
    ) -> bytes:
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                self.open(method, path, query, body) as response,
            ):
                content = await response.read()
        except TimeoutError:
            raise Unavailable(f"{self.url} gave no answer in {_ANSWER_SECONDS} seconds") from None
        if response.status != 200 or content.lstrip()[:1] != b"{":
            target = response.headers.get("Location")
            how = f"redirects to {target}" if target else "does not answer as Argo's API does"
            raise PortError(f"{self.url}/{path} {how}. Check --server, and any base path in it.")
        return content

    async def results(self, path: str, query: Mapping[str, object]) -> AsyncGenerator[Any, None]:
        """Each `result` of a stream. None comes first, once it is open."""
        async with self.open("GET", path, query, accept="text/event-stream") as response:
            yield None
            pending = bytearray()
            async for chunk in response.content.iter_any():
                pending += chunk
                if b"\n" not in chunk:
                    continue
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if (text := line.removeprefix(b"data:").strip()).startswith(b"{"):
                        yield _result_of(text)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] = {},
        body: Any = None,
        accept: str = "*/*",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Any status but an error's is given. Empty and false parameters are left out."""
        given = {
            name: "true" if value is True else value
            for name, value in query.items()
            if value is not None and value is not False and value != ""
        }
        address = f"{self.url}/{path}?{urlencode(given, errors='replace')}".removesuffix("?")
        try:
            async with self._session.request(
                method,
                URL(address, encoded=True),
                data=None if body is None else msgspec.json.encode(body),
                headers={"Accept": accept, "Content-Type": "application/json"},
                ssl=self._trust,
                allow_redirects=False,
            ) as response:
                if response.status >= 400:
                    raise _error_of(response.status, await response.read())
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            raise PortError(
                f"{self.url} is not trusted: {error.certificate_error}. "
                "Name its certificate in SSL_CERT_FILE, or trust any with -k."
            ) from None
        except aiohttp.ClientSSLError:
            raise PortError(f"{self.url} does not speak TLS. Try http:// instead.") from None
        except aiohttp.ClientError as error:
            raise Unavailable(f"cannot reach {self.url}: {error}") from error
        except ValueError as error:
            raise Refused(f"cannot call {self.url}: {error}") from None


def _server_url(text: str) -> str:
    """Without a scheme it is HTTPS, as ARGO_SERVER is."""
    try:
        url = URL(text if "://" in text else f"https://{text}")
        if url.scheme in ("http", "https") and url.host and not (url.query_string or url.user):
            return str(url.with_fragment(None)).rstrip("/")
    except ValueError:
        pass
    raise Refused(f"--server must be like https://HOST:2746, not {text!r}")


def _result_of(line: bytes | bytearray) -> Any:
    try:
        message = msgspec.json.decode(line)
    except msgspec.DecodeError as error:
        raise Unavailable(f"a stream was cut short: {error}") from None
    if isinstance(error_body := message.get("error"), dict):
        raise _error_of(error_body.get("http_code") or 500, msgspec.json.encode(error_body))
    return message.get("result") or {}


def _error_of(status: int, body: bytes) -> PortError:
    try:
        answer = msgspec.json.decode(body)
        message, stated = str(answer["message"]), str(answer.get("errorCode"))
    except (msgspec.DecodeError, KeyError, TypeError):
        message, stated = f"HTTP {status}: {body[:300].decode(errors='replace').strip()}", ""
    implied = _implied_code(status, message)
    if implied is ErrorCode.UNAUTHORIZED:
        message += ". Give a token with --token or TIPHYS_TOKEN."
    error = _CLASSES.get(implied, PortError)(message)
    # A command ends the same way against Argo, which states no code. So ours only adds detail.
    code = ErrorCode.__members__.get(stated, implied)
    error.code = code if code.exit_status == implied.exit_status else implied
    return error


def _implied_code(status: int, message: str) -> ErrorCode:
    if status in _GATEWAY_FAULTS:
        return ErrorCode.UNAVAILABLE
    code = code_for_status(status)
    is_taken = code is ErrorCode.CONFLICT and "already exists" in message
    return ErrorCode.ALREADY_EXISTS if is_taken else code
