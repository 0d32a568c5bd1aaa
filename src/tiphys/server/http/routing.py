"""Routes, and the call that a route's handler is given.

A handler takes a `Call`, and returns a value to send as JSON or a response of its own. What it
raises becomes Argo's error body. The same table of routes gives the OpenAPI document.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import msgspec
from aiohttp import web
from msgspec import Struct

from tiphys.base.errors import TooLarge
from tiphys.operations.requests import Refused
from tiphys.server import limits
from tiphys.server.sites.site import Caller, Site
from tiphys.service.backend import Backend
from tiphys.service.consent import Consent
from tiphys.spec.problems import ERROR, WARNING, InvalidInput, raise_errors
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.decoding import build
from tiphys.spec.yaml.values import check_extent

if TYPE_CHECKING:
    from tiphys.server.auth.gate import Gate

S = TypeVar("S", bound=Struct)
Handler: TypeAlias = Callable[["Call"], Awaitable[Any]]

API = "/api/v1"
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_SHOWN_WARNINGS = 10
_ACTION = "Tiphys-Action"


class Route(Struct, frozen=True, kw_only=True):
    method: str
    path: str  # `{name}` is one segment, and `{name*}` all the rest.
    handler: Handler
    # A public route has no caller. A webhook's signature may stand in for a token.
    access: Literal["caller", "public", "webhook"] = "caller"
    optional: tuple[str, ...] = ()  # The parts of the path that may be empty.
    operation: str = ""  # Its ID in the OpenAPI document, which leaves out a route without one.
    query: tuple[str, ...] = ()  # Each is `name` or `name:type`.
    body: Any = None
    reply: Any = None


class Routes(list[Route]):
    def add(self, method: str, path: str, **details: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Route(method=method, path=path, handler=handler, **details))
            return handler

        return register


def check_namespace(namespace: str) -> None:
    if namespace and not _NAMESPACE.fullmatch(namespace):
        raise Refused(f"{namespace!r} is not a valid namespace")


class Call:
    caller: Caller  # Absent on a public route.

    def __init__(self, request: web.Request, gate: "Gate") -> None:
        self.request = request
        self.gate = gate
        self.site: Site = gate.site
        self.settings = gate.settings
        self.path = request.match_info
        self.query = request.query
        self.warnings: list[str] = []  # Sent as Warning headers, as Kubernetes does.
        self._content: bytes | None = None

    @property
    def backend(self) -> Backend:
        return self.caller.backend

    @property
    def namespace(self) -> str:
        """The one that the path or the query names, or "" for all."""
        return self.path.get("namespace") or self.query.get("namespace", "")

    @property
    def name(self) -> str:
        return self.path["name"]

    def check_address(self, route: Route) -> None:
        for key, value in (*self.path.items(), *self.query.items()):
            if re.search("[\0\ud800-\udfff]", value):
                raise Refused(f"{key!r} holds a null character, or is not UTF-8")
        for key, value in self.path.items():
            if not value and key not in route.optional and f"{{{key}*}}" not in route.path:
                raise Refused(f"the path lacks its {key}")
        check_namespace(self.namespace)

    def consent(self) -> Consent:
        """What the web UI says that its user saw. Other clients say nothing."""
        try:
            text = self.request.headers.get(_ACTION, "{}").encode(errors="replace")
            return msgspec.json.decode(text, type=Consent)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Refused(f"the header {_ACTION} is not valid: {error}") from None

    def flag(self, name: str) -> bool:
        text = self.query.get(name, "").lower()
        if text not in ("", "true", "false", "1", "0", "t", "f"):
            raise Refused(f"{name} must be true or false, not {text!r}")
        return text in ("true", "1", "t")

    def number(self, name: str) -> int | None:
        if not (text := self.query.get(name, "")):
            return None
        # Argo's CLI writes large numbers as Go prints a float.
        if not re.fullmatch(r"[0-9]{1,18}|[0-9](\.[0-9]{1,17})?e\+(0[0-9]|1[0-7])", text):
            raise Refused(f"{name} must be a whole number that is not negative, not {text!r}")
        return int(text) if text.isdecimal() else int(float(text))

    async def content(self, most: int = limits.BODY_BYTES) -> bytes:
        if self._content is None:
            content = bytearray()
            try:
                async with asyncio.timeout(limits.CLIENT_TIMEOUT_SECONDS):
                    async for chunk in self.request.content.iter_any():
                        content += chunk
                        if len(content) > most:
                            raise TooLarge(f"the body may have at most {most // limits.MIB} MiB")
            except TimeoutError:
                raise web.HTTPRequestTimeout from None
            except web.RequestPayloadError as error:
                raise Refused(f"the body cannot be read: {error}") from None
            self._content = bytes(content)
        return self._content

    async def json(self, most: int = limits.BODY_BYTES) -> Any:
        """The body, whatever its Content-Type: Argo's CLI sends none. An empty one is `{}`."""
        try:
            value = msgspec.json.decode(await self.content(most) or b"{}")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InvalidInput(f"invalid JSON: {error}") from None
        check_extent(value, "")
        return value

    async def body(self, kind: type[S]) -> S:
        return self.read(await self.json(), kind)

    def read(self, value: Any, kind: type[S], *, strict: bool = False) -> S:
        """Argo lets unknown fields pass, so they are only warned of unless `strict`."""
        if not isinstance(value, dict):
            raise InvalidInput(f"expected an object ({kind.__name__})")
        conformer = Conformer(ERROR if strict else WARNING)
        result = build(value, kind, conformer)
        raise_errors(conformer.problems)
        self.warnings += [problem.describe() for problem in conformer.problems[:_SHOWN_WARNINGS]]
        return result
