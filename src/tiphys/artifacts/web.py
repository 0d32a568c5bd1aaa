"""A small HTTP client that behaves as Go's does, which is what Argo's users have tested against.

It is built on urllib, since requests and urllib3 re-encode the query, which may be signed.
"""

import base64
import http.client
import ssl
import string
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import SplitResult, quote, unquote, urlsplit

from tiphys import __version__
from tiphys.artifacts.errors import ArtifactError, describe
from tiphys.artifacts.files import CHUNK_BYTES
from tiphys.artifacts.proxies import handlers_for

Response = http.client.HTTPResponse

PASSING_STATUSES = (429, 500, 502, 503, 504)
_MAX_REDIRECTS = 10
_FOR_ONE_HOST = ("authorization", "cookie", "host")
_PATH_CHARACTERS = "%/:=&@!$'()*+,;[]~"


class Unreachable(ArtifactError):
    """The connection failed or broke, and another try may do better."""


def send(
    method: str,
    url: str,
    headers: Iterable[tuple[str, str]] = (),
    body: bytes | Path | None = None,
    *,
    tls: ssl.SSLContext | None = None,
    timeout: float | None = 300,
) -> Response:
    """Make a request and follow its redirects. `timeout` bounds each silence, not the whole."""
    merged: dict[str, str] = {}
    for name, value in headers:
        known = merged.get(name := name.lower())
        separator = "; " if name == "cookie" else ", "
        merged[name] = value if known is None else known + separator + value
    check_request(url, merged.items())
    opener = urllib.request.OpenerDirector()
    opener.add_handler(_Exchange(merged, body, tls, timeout))
    opener.add_handler(urllib.request.HTTPErrorProcessor())
    try:
        response: Response = opener.open(urllib.request.Request(url, method=method))
    except (HTTPError, ValueError) as error:
        fault = "redirected to an invalid URL: it must be http://HOST or https://HOST"
        raise ArtifactError(f"{method} {shown(url)}: {fault}") from error
    return response


def check_request(url: str, headers: Iterable[tuple[str, str]]) -> None:
    _split(url)
    for name, value in headers:
        if any(character in value for character in "\r\n\0"):  # The value may be a secret.
            raise ArtifactError(f"invalid value for header {name.lower()!r}: it holds a line break")


def read_body(response: Response) -> Iterator[bytes]:
    with response:
        try:
            while chunk := response.read(CHUNK_BYTES):
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"reading the response: {describe(error)}") from error
        if response.length:
            raise Unreachable(f"the response ended {response.length} bytes early")


def read_small_body(response: Response, limit: int) -> bytes:
    body = bytearray()
    for chunk in read_body(response):
        body += chunk
        if len(body) > limit:
            raise ArtifactError(f"the response is larger than the limit of {limit} bytes")
    return bytes(body)


def basic_authorization(user: str, password: str) -> tuple[str, str]:
    return "authorization", "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def shown(url: str) -> str:
    """The URL without its password and its query, which is where tokens go."""
    scheme, separator, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return scheme + separator + host.rpartition("@")[2] + slash + path


def is_address(host: str) -> bool:
    """The host is an IP address or `localhost`, so nothing can be named below it."""
    try:
        ip_address(host)
    except ValueError:
        return host == "localhost"
    return True


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise ArtifactError(f"invalid URL {shown(url)!r}: {error}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ArtifactError(f"invalid URL {shown(url)!r}: it must be http://HOST or https://HOST")
    return parts


def _may_share_credentials(origin: SplitResult, target: SplitResult) -> bool:
    if origin.hostname != target.hostname:
        return False
    upgraded = (origin.scheme, target.scheme, target.port) == ("http", "https", None)
    return upgraded or (origin.scheme, origin.port) == (target.scheme, target.port)


@dataclass(eq=False)
class _Exchange(urllib.request.HTTPRedirectHandler):
    """urllib follows the redirects. This says what goes along, which for urllib is every header."""

    headers: dict[str, str]
    body: bytes | Path | None
    tls: ssl.SSLContext | None
    timeout: float | None
    redirects: int = 0
    # urllib gives up on a URL's fifth visit, which Go allows, and documents no way to change that.
    # test_http.py holds this one, with a URL that redirects to itself.
    max_repeats = _MAX_REDIRECTS

    def default_open(self, request: urllib.request.Request) -> Response:
        """Each URL may need another proxy, so each is opened by itself."""
        method, url = request.get_method(), request.full_url
        return _send_once(method, url, self.headers, self.body, self.tls, self.timeout)

    def redirect_request(
        self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> urllib.request.Request | None:
        # Such a redirect turns an upload into a GET, whose success would hide a lost file.
        if not headers["Location"] or (code < 307 and isinstance(self.body, Path)):
            return None
        fp.close()  # Or urllib reads the whole body, which need never end.
        method, url = req.get_method(), req.full_url
        self.redirects += 1
        if self.redirects > _MAX_REDIRECTS:
            raise ArtifactError(f"{method} {shown(url)}: stopped after {_MAX_REDIRECTS} redirects")
        if code < 307 and method != "HEAD":
            method, self.body = "GET", None
        if not _may_share_credentials(_split(url), _split(newurl)):
            for name in _FOR_ONE_HOST:
                self.headers.pop(name, None)
        return urllib.request.Request(newurl, method=method)

    def http_error_default(self, request: object, response: Response, *_: object) -> Response:
        return response


class _NoDefaultContentType(urllib.request.BaseHandler):
    """urllib calls every body a form unless told otherwise."""

    handler_order = 600  # After the handler that adds it.

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        request.remove_header("Content-type")
        return request

    https_request = http_request


def _send_once(
    method: str,
    url: str,
    headers: dict[str, str],
    body: bytes | Path | None,
    tls: ssl.SSLContext | None,
    timeout: float | None,
) -> Response:
    parts = _split(url)
    headers = {"user-agent": f"tiphys/{__version__}"} | headers
    if parts.username is not None:
        headers.setdefault(
            *basic_authorization(unquote(parts.username), unquote(parts.password or ""))
        )
    for name, value in headers.items():
        headers[name] = value.encode().decode("latin-1")
    target = parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=quote(parts.path, _PATH_CHARACTERS),
        # A signature may cover the query as it is written, so only what cannot be sent changes.
        query=quote(parts.query, string.punctuation),
    )

    opener = urllib.request.OpenerDirector()
    for handler in handlers_for(target, tls, timeout):
        opener.add_handler(handler)
    if "content-type" not in headers:
        opener.add_handler(_NoDefaultContentType())
    with ExitStack() as files:
        if isinstance(body, Path):
            headers["content-length"] = str(body.stat().st_size)
        data = files.enter_context(body.open("rb")) if isinstance(body, Path) else body
        try:
            request = urllib.request.Request(target.geturl(), data, headers, method=method)
            response: Response = opener.open(request, timeout=timeout)
        except (ValueError, http.client.InvalidURL) as error:
            raise ArtifactError(f"{method} {shown(url)}: {error}") from error
        except (OSError, http.client.HTTPException) as error:
            wrapped = error.reason if isinstance(error, URLError) else None
            cause = wrapped if isinstance(wrapped, OSError) else error
            kind = ArtifactError if isinstance(cause, ssl.SSLCertVerificationError) else Unreachable
            raise kind(f"{method} {shown(url)}: {describe(cause)}") from error
    return response
