"""What is checked of every request before its route, and the headers of each answer."""

import socket
import time
from collections import Counter
from email.utils import formatdate
from ipaddress import ip_address

from aiohttp import web

from tiphys.base.errors import Forbidden, Throttled
from tiphys.server.settings import ServerSettings, is_loopback

_READING = ("GET", "HEAD", "OPTIONS")
# For the answer to a request, whoever makes it and however soon its stream begins.
MORE_HEADERS = web.RequestKey[dict[str, str]]("more_headers")


class Guard:
    def __init__(self, settings: ServerSettings, *, is_cluster: bool) -> None:
        self._settings = settings
        self._is_cluster = is_cluster
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._is_private = is_loopback(settings.address)
        if not self._is_private:
            self._hosts.add(socket.gethostname().lower())
        # A cluster's server is reached by whatever names its Services and Ingresses have.
        if is_cluster and not self._is_private and not settings.allowed_hosts:
            self._hosts.add("*")
        self._second = 0
        self._requests = Counter[str | None]()

    def check(self, request: web.Request) -> None:
        request[MORE_HEADERS] = {}
        self._check_rate(request)
        if not self._is_our_host(request.headers.get("Host", "")):
            raise Forbidden(
                f"the Host {request.headers.get('Host', '')!r} is not this server's. "
                "To allow it, start the server with --allowed-host."
            )
        if self._is_foreign(request):
            raise Forbidden(
                f"requests from the Origin {request.headers['Origin']!r} are refused. "
                "To allow them, start the server with --access-control-allow-origin."
            )

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        headers, settings = response.headers, self._settings
        headers.update(request.get(MORE_HEADERS, {}))
        headers["Server"] = "tiphys"
        headers["X-Content-Type-Options"] = "nosniff"
        headers.setdefault("Referrer-Policy", "same-origin")
        headers.setdefault("Cache-Control", "no-store")
        headers.setdefault("Content-Security-Policy", "default-src 'none'; sandbox")
        if settings.frame_options:
            headers.setdefault("X-Frame-Options", settings.frame_options)
        # For localhost it would bind every other program's port to HTTPS too.
        if settings.secure and settings.hsts and not is_loopback(_name_in(request.host)):
            headers["Strict-Transport-Security"] = "max-age=31536000"
        if settings.allowed_origin:
            headers["Access-Control-Allow-Origin"] = settings.allowed_origin
            headers["Access-Control-Allow-Headers"] = "Content-Type, Authorization"
            headers["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE"
            if settings.allowed_origin != "*":
                headers["Access-Control-Allow-Credentials"] = "true"

    def _check_rate(self, request: web.Request) -> None:
        if not (most := self._settings.rate_limit):
            return
        if (second := int(time.time())) != self._second:
            self._second = second
            self._requests.clear()
        named = map(request.headers.get, self._settings.address_headers)
        client = next(filter(None, named), request.remote)
        self._requests[client] += 1
        request[MORE_HEADERS] |= {
            "X-RateLimit-Limit": str(most),
            "X-RateLimit-Remaining": str(max(most - self._requests[client], 0)),
            "X-RateLimit-Reset": formatdate(second + 1, usegmt=True),
        }
        if self._requests[client] > most:
            raise Throttled(f"more than {most} requests in a second (--api-rate-limit)")

    def _is_our_host(self, host: str) -> bool:
        """A page whose own name has been made to resolve to us still sends that name."""
        name = _name_in(host)
        if is_loopback(name) or self._hosts & {"*", name, host.lower()}:
            return True
        try:
            ip_address(name)
        except ValueError:
            return False
        return not self._is_private

    def _is_foreign(self, request: web.Request) -> bool:
        headers = request.headers
        if (origin := headers.get("Origin")) is None or origin == self._settings.allowed_origin:
            return False
        # A browser adds cookies by itself, but a page must know a token to send one.
        brings_token = "Authorization" in headers
        if self._settings.allowed_origin == "*" and (brings_token or "Cookie" not in headers):
            return False
        if self._is_cluster and (brings_token or request.method in _READING):
            return False
        if headers.get("Sec-Fetch-Site") == "same-origin":  # A proxy may have changed the Host.
            return False
        ours = (headers.get("Host"), headers.get("X-Forwarded-Host") if self._is_cluster else None)
        return origin.partition("://")[2] not in ours


def _name_in(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdecimal() else host.lower()).strip("[]")
