"""The transport to a real API server."""

import asyncio
import ipaddress
import ssl
import urllib.request
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode, urlsplit

import aiohttp
from yarl import URL

from tiphys import __version__
from tiphys.base.errors import PortError, Unauthorized, Unavailable
from tiphys.base.tls import load_pem, verifying_context
from tiphys.kube.client.credentials import Identity
from tiphys.kube.client.errors import error_for
from tiphys.kube.client.kubeconfig import ClusterAccess
from tiphys.kube.client.transport import Attachment, Request, Response

CONNECT_SECONDS = 10
# aiohttp uses its idle connections in turn, so a trickle of calls keeps as many of a burst's open
# as it makes in this time. It is still long enough to keep one between renewals of the lease.
KEEP_ALIVE_SECONDS = 3
# A connection keeps a buffer as large as the most that it has sent, so few may send more than this.
BULKY_BYTES = 32 * 2**10
# A misbehaving proxy must not be able to pause us for hours.
LONGEST_RETRY_AFTER_SECONDS = 60
# Each message of a WebSocket in this protocol begins with the number of its stream.
_STREAM_PROTOCOL, _STDIN, _STDERR = "v4.channel.k8s.io", b"\0", b"\2"


class HttpTransport:
    """A pool of connections. Use it on one event loop only."""

    def __init__(self, access: ClusterAccess) -> None:
        self._access = access
        self._credentials = access.credentials()
        self._proxy = access.proxy or _proxy_from_environment(access.server)
        self._contexts: dict[bytes, ssl.SSLContext] = {}
        # By whether the body is bulky. aiohttp makes a session only on a running loop.
        self._sessions = defaultdict[bool, aiohttp.ClientSession](_new_session)

    @asynccontextmanager
    async def open(self, request: Request) -> AsyncIterator[Response]:
        session = self._sessions[len(request.body or b"") > BULKY_BYTES]
        try:
            async with await self._authenticated(session, request) as answer:
                yield Response(answer.status, self._chunks(answer), _retry_after(answer))
        except aiohttp.ClientConnectorCertificateError as error:
            raise PortError(
                f"{self._access.server} is not trusted: {error.certificate_error}"
            ) from None
        except aiohttp.InvalidURL:
            raise PortError(f"{self._access.server!r} is not the address of a server") from None
        except aiohttp.ClientError as error:
            raise self._unavailable(error) from None

    @asynccontextmanager
    async def attach(self, request: Request) -> AsyncIterator[Attachment]:
        identity = await self._credentials.current()
        headers = [*self._access.impersonation]
        if identity.authorization:
            headers.append(("Authorization", identity.authorization))

        async def chunks() -> AsyncIterator[bytes]:
            async for message in socket:
                if message.type is aiohttp.WSMsgType.BINARY and message.data[:1] == _STDERR:
                    yield message.data[1:]

        async def send(data: bytes) -> None:
            try:
                await socket.send_bytes(_STDIN + data)
            except (aiohttp.ClientError, OSError) as error:
                raise self._unavailable(error) from None

        try:
            async with asyncio.timeout(CONNECT_SECONDS * 2):
                socket = await self._sessions[False].ws_connect(
                    self._address(request),
                    protocols=[_STREAM_PROTOCOL],
                    headers=headers,
                    ssl=self._context(identity.certificate),
                    server_hostname=self._access.server_name or None,
                    proxy=self._proxy or None,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except aiohttp.WSServerHandshakeError as error:
            if error.status == 401:
                self._credentials.rejected(identity)
            raise error_for(error.status, f"cannot attach to {request.path}".encode()) from None
        except (aiohttp.ClientError, OSError) as error:
            raise self._unavailable(error) from None
        async with socket:
            yield Attachment(send, chunks())

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _authenticated(
        self, session: aiohttp.ClientSession, request: Request
    ) -> aiohttp.ClientResponse:
        if "Authorization" in request.headers:
            # The server prefers a certificate to a token, so a caller must never borrow ours.
            return await self._send(session, request, Identity(), ())
        identity = await self._credentials.current()
        answer = await self._send(session, request, identity, self._access.impersonation)
        if answer.status != 401:
            return answer
        answer.release()
        self._credentials.rejected(identity)
        identity = await self._credentials.current()
        return await self._send(session, request, identity, self._access.impersonation)

    async def _send(
        self,
        session: aiohttp.ClientSession,
        request: Request,
        identity: Identity,
        extra: tuple[tuple[str, str], ...],
    ) -> aiohttp.ClientResponse:
        headers = [*request.headers.items(), *extra]
        if identity.authorization:
            headers.append(("Authorization", identity.authorization))
        try:
            return await session.request(
                request.method,
                self._address(request),
                headers=headers,
                data=request.body,
                ssl=self._context(identity.certificate),
                server_hostname=self._access.server_name or None,
                proxy=self._proxy or None,
                allow_redirects=False,
            )
        except aiohttp.ClientError:
            raise
        except OSError as error:
            raise self._unavailable(error) from None
        except ValueError as error:
            raise PortError(f"cannot call {self._access.server}: {error}") from None

    def _address(self, request: Request) -> URL:
        query = f"?{urlencode(request.query)}" if request.query else ""
        return URL(self._access.server.rstrip("/") + request.path + query, encoded=True)

    async def _chunks(self, answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        try:
            while chunk := await answer.content.readany():
                yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> Unavailable:
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            # Its own words hold the whole query, so each retry would be logged as a new fault.
            error = TimeoutError(f"no connection in {CONNECT_SECONDS} seconds")
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        return Unavailable(f"cannot reach {self._access.server}: {str(cause) or repr(cause)}")

    def _context(self, certificate: bytes) -> ssl.SSLContext:
        """Connections are pooled by context, so each certificate has its own."""
        if certificate not in self._contexts:
            if certificate:
                self._contexts = {k: v for k, v in self._contexts.items() if not k}
            self._contexts[certificate] = _make_context(self._access, certificate)
        return self._contexts[certificate]


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        headers={"User-Agent": f"tiphys/{__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _make_context(access: ClusterAccess, certificate: bytes) -> ssl.SSLContext:
    try:
        context = verifying_context(access.authority)
    except (ssl.SSLError, TypeError) as error:
        raise PortError(f"the cluster's certificate authority is not valid: {error}") from None
    if access.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if certificate:
        try:
            load_pem(context, certificate)
        except ssl.SSLError as error:
            raise Unauthorized(f"the client certificate or key is not valid: {error}") from None
    return context


def _proxy_from_environment(server: str) -> str:
    """The proxy that kubectl would use, whose NO_PROXY may hold ranges of addresses."""
    proxies = urllib.request.getproxies_environment()
    try:
        address = urlsplit(server)
    except ValueError:
        return ""
    host = address.hostname or ""
    if host == "localhost" or urllib.request.proxy_bypass(address.netloc):
        return ""
    with suppress(ValueError):
        number = ipaddress.ip_address(host)
        if number.is_loopback:
            return ""
        for entry in proxies.get("no", "").split(","):
            with suppress(ValueError):
                if number in ipaddress.ip_network(entry.strip(), strict=False):
                    return ""
    return proxies.get(address.scheme, "")


def _retry_after(answer: aiohttp.ClientResponse) -> float:
    text = answer.headers.get("Retry-After", "")
    return min(int(text), LONGEST_RETRY_AFTER_SECONDS) if text.isdecimal() else 0
