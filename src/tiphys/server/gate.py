"""From a request's credentials to its caller, in Argo's three auth modes."""

from aiohttp import web

from tiphys.server.errors import Unauthenticated
from tiphys.server.settings import ServerSettings
from tiphys.server.site import Caller, Site
from tiphys.server.sso import SESSION_PREFIX, SingleSignOn

COOKIE = "authorization"


class Gate:
    def __init__(self, site: Site, settings: ServerSettings) -> None:
        self.site = site
        self.settings = settings
        self.sso = SingleSignOn(site, settings) if "sso" in settings.auth_modes else None

    async def caller_of(self, request: web.Request, namespace: str = "") -> Caller:
        """The header counts, or else any of the cookies: another site's may share the name."""
        header = request.headers.get("Authorization", "").strip()
        *others, last = [header] if header else cookies_named(request, COOKIE) or [""]
        for authorization in others:
            try:
                return await self.caller_with(authorization, namespace)
            except Unauthenticated:
                continue
        return await self.caller_with(last, namespace)

    async def caller_with(self, authorization: str, namespace: str = "") -> Caller:
        modes = self.settings.auth_modes
        if not (authorization.isascii() and authorization.isprintable()):
            raise Unauthenticated("token not valid: it holds characters that no token has")
        if self.sso and authorization.startswith(SESSION_PREFIX):
            return await self.sso.caller_with(authorization, namespace)
        has_token = authorization.removeprefix("Bearer").strip() not in ("", "None")
        if "client" in modes and has_token:
            return await self.site.caller_with(authorization)
        if "server" in modes:
            return await self.site.caller_as_server()
        if "client" not in modes:
            raise Unauthenticated("token not valid: log in at /oauth2/redirect")
        source = "a Kubernetes token" if self.site.is_cluster else "what `tiphys auth token` prints"
        raise Unauthenticated(f"token not valid: send {source} as the Authorization header")

    def set_cookie(
        self, request: web.Request, response: web.StreamResponse, name: str, value: str, age: int
    ) -> None:
        """With an age of 0, it removes the cookie."""
        response.set_cookie(
            name,
            value,
            max_age=age,
            path=self.settings.base_href if self.is_prefixed(request) else "/",
            httponly=True,
            samesite="Lax",  # Links from elsewhere work, and no GET changes anything.
            secure=is_https(request),
        )

    def is_prefixed(self, request: web.Request) -> bool:
        """Whether the browser sees us under --base-href. A cluster's proxy may have removed it."""
        return self.site.is_cluster or request.path.startswith(self.settings.base_href)


def is_https(request: web.Request) -> bool:
    return request.secure or request.headers.get("X-Forwarded-Proto") == "https"


def cookies_named(request: web.Request, name: str) -> list[str]:
    # Argo's clients leave the space in "Bearer x" unquoted, which a strict parser drops.
    pairs = (
        pair.strip().partition("=")
        for header in request.headers.getall("Cookie", [])
        for pair in header.split(";")
    )
    return [value.strip('"') for key, _, value in pairs if key == name][:5]
