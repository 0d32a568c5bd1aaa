"""Reaching a server through the proxy that the environment names."""

import http.client
import socket
import ssl
import urllib.request
from functools import cache
from urllib.parse import SplitResult, urlsplit

from tiphys.artifacts.errors import ArtifactError
from tiphys.base.tls import verifying_context

_SOCKS = ("socks5", "socks5h")  # In Go the proxy resolves the name under both.


def handlers_for(
    target: SplitResult, tls: ssl.SSLContext | None, timeout: float | None
) -> list[urllib.request.BaseHandler]:
    """The handlers that open a connection for this URL."""
    if tls is None and target.scheme == "https":
        tls = _trusting(ssl.get_default_verify_paths())
    direct = [urllib.request.HTTPHandler(), urllib.request.HTTPSHandler(context=tls)]
    proxy = urllib.request.getproxies().get(target.scheme)
    is_local = target.hostname in ("localhost", "127.0.0.1", "::1")
    if not proxy or is_local or urllib.request.proxy_bypass(target.netloc):
        return [*direct]
    kind, _, address = proxy.rpartition("://")
    if kind.lower() in _SOCKS:
        return [_SocksHandler(f"socks5://{address}", tls, timeout)]
    # For HTTPS, urllib would speak to an https:// proxy in the clear, its password included.
    if kind.lower() not in ("", "http", *(["https"] if target.scheme == "http" else [])):
        raise ArtifactError(
            f"{target.scheme.upper()}_PROXY names a {kind}:// proxy, which is not supported. "
            "Use http:// or socks5://"
        )
    return [*direct, urllib.request.ProxyHandler({target.scheme: proxy})]


@cache
def _trusting(_: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Reading the system's authorities takes ten times as long as a request."""
    return verifying_context()


class _SocksHandler(urllib.request.BaseHandler):
    def __init__(self, proxy: str, tls: ssl.SSLContext | None, timeout: float | None) -> None:
        self._proxy, self._tls, self._timeout = proxy, tls, timeout

    def default_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        url = urlsplit(request.full_url)
        tls = self._tls if url.scheme == "https" else None
        host = url.hostname or ""
        port = url.port or (http.client.HTTPS_PORT if tls else http.client.HTTP_PORT)
        headers = {name.title(): value for name, value in request.header_items()}
        headers = {"Host": url.netloc} | headers | {"Connection": "close"}
        connection = http.client.HTTPConnection(host, port)
        # A socket that is closed here lives on until the response, which reads from it, is closed.
        with (
            self._connect((host, port), self._timeout) as tunnel,
            tls.wrap_socket(tunnel, server_hostname=host) if tls else tunnel as stream,
        ):
            # `http.client` documents no way to give it a socket. test_proxies.py holds this one.
            connection.sock = stream
            connection.request(request.get_method(), request.selector, request.data, headers)
            return connection.getresponse()

    def _connect(self, address: tuple[str, int], timeout: float | None) -> socket.socket:
        from python_socks import ProxyError
        from python_socks.sync import Proxy

        try:
            tunnel: socket.socket = Proxy.from_url(self._proxy, rdns=True).connect(
                *address, timeout
            )
        except ProxyError as error:
            raise OSError(f"the SOCKS proxy refused: {error}") from error
        tunnel.settimeout(timeout)
        return tunnel
