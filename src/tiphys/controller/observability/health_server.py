"""Small HTTP servers for probes and scrapes, on threads that the event loop cannot hold up."""

import logging
import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cache
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from tiphys.base.errors import PortError
from tiphys.base.tls import load_pem

log = logging.getLogger(__name__)

IDLE_SECONDS = 30
_TLS_HANDSHAKE = b"\x16"


class Answer(NamedTuple):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class PageServer(socketserver.ThreadingTCPServer):
    """Serves `pages` by path from the moment that it is made. Both attributes may be replaced.

    With `secure` None, one port takes plain HTTP and TLS alike. Argo serves metrics with TLS by
    default, but many turn that off, and a scraper set up for either must go on working.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, port: int, pages: Mapping[str, Callable[[], Answer]], secure: bool | None = False
    ) -> None:
        self.pages = pages
        self.secure = secure
        dual_stack = socket.has_dualstack_ipv6()
        self.address_family = socket.AF_INET6 if dual_stack else socket.AF_INET
        try:
            super().__init__(("::" if dual_stack else "", port), _Handler)
        except (OSError, OverflowError) as error:
            raise PortError(f"cannot listen on port {port}: {error}") from None
        self.port: int = self.server_address[1]
        threading.Thread(
            target=self.serve_forever, args=(0.2,), name=f"port-{self.port}", daemon=True
        ).start()

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(IDLE_SECONDS)
        is_tls = request.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
        if self.secure not in (None, is_tls):
            return
        with _tls_context().wrap_socket(request, server_side=True) if is_tls else request as peer:
            super().finish_request(peer, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that leaves is no error.
            log.exception("Cannot answer a request on port %s", self.port)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    wbufsize = -1  # One write for the whole answer, since each gives up the interpreter's lock.

    def do_GET(self) -> None:
        page = self.server.pages.get(self.path.partition("?")[0])
        answer = page() if page else Answer(404, b"not found\n")
        self.send_response_only(answer.status)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(answer.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


@cache
def _tls_context() -> ssl.SSLContext:
    from tiphys.base.certificates import self_signed

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_pem(context, b"".join(self_signed(days=3650)))  # It is never renewed.
    return context
