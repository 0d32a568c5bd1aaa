"""From a request's credentials to its caller, in Argo's three auth modes."""

import time
from contextlib import suppress

from aiohttp import web

from tiphys.base.errors import Forbidden
from tiphys.server.auth.identity import Identity
from tiphys.server.auth.sessions import FRESH_SECONDS, SESSION_PREFIX, Session, Sessions, TokenLogin
from tiphys.server.auth.sso import SingleSignOn
from tiphys.server.http.errors import Unauthenticated
from tiphys.server.http.replies import CONFIRM_ACCESS, ConfirmAccess
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.site import Caller, Site

ARGO_COOKIE = "authorization"  # Argo's clients send a token in it. We never set it.
SESSION_COOKIE = "tiphys-session-"


class Gate:
    def __init__(self, site: Site, settings: ServerSettings) -> None:
        self.site = site
        self.settings = settings
        self.sessions = Sessions(site)
        self.sso = SingleSignOn(site, settings) if "sso" in settings.auth_modes else None

    async def caller_of(self, request: web.Request, namespace: str = "") -> Caller:
        """The header counts, or else any of the cookies: another site's may share a name."""
        offered = [header] if (header := request.headers.get("Authorization", "").strip()) else []
        if not offered:
            with suppress(Forbidden):  # A server that may not read its Secret has no sessions.
                offered = await self.session_cookies(request)
            offered += cookies_named(request, ARGO_COOKIE)
        *others, last = offered or [""]
        for authorization in others:
            with suppress(Unauthenticated):
                return await self.admit(request, authorization, namespace)
        return await self.admit(request, last, namespace)

    async def admit(self, request: web.Request, authorization: str, namespace: str = "") -> Caller:
        """The caller that a token or a session stands for. Raises Unauthenticated."""
        if not (authorization.isascii() and authorization.isprintable()):
            raise Unauthenticated("token not valid: it holds characters that no token has")
        session, token = None, authorization
        if self.is_session(authorization):
            session = await self.sessions.find(authorization)
            await self.sessions.require_open(session)
            token = session.login.authorization if isinstance(session.login, TokenLogin) else ""
        if self.is_token(token):
            caller = await self.site.caller_with(token)
        elif session and self.sso and isinstance(session.login, Identity):
            caller = await self.sso.caller_as(session.login, namespace)
        elif not session and "server" in self.settings.auth_modes:
            return await self.site.caller_as_server()
        else:
            raise Unauthenticated(f"token not valid: {self._advice()}")
        request[CONFIRM_ACCESS] = self._confirming(session, token)
        return caller

    def is_session(self, authorization: str) -> bool:
        return self._has_logins() and authorization.startswith(SESSION_PREFIX)

    def is_token(self, authorization: str) -> bool:
        has_text = authorization.removeprefix("Bearer").strip() not in ("", "None")
        return has_text and "client" in self.settings.auth_modes

    async def session_cookies(self, request: web.Request) -> list[str]:
        """Those of this server. A request without any costs no read of the Secret."""
        cookies = request.headers.getall("Cookie", [])
        if not (self._has_logins() and any(SESSION_COOKIE in header for header in cookies)):
            return []
        return cookies_named(request, await self.sessions.cookie_name(SESSION_COOKIE))

    def _has_logins(self) -> bool:
        return self.settings.auth_modes != {"server"}

    def _advice(self) -> str:
        if "client" not in self.settings.auth_modes:
            return "log in at /oauth2/redirect"
        source = "a Kubernetes token" if self.site.is_cluster else "what `tiphys auth token` prints"
        return f"send {source} as the Authorization header"

    def _confirming(self, session: Session | None, token: str) -> ConfirmAccess:
        checked_at = time.monotonic()

        async def confirm() -> None:
            nonlocal checked_at
            if session:
                await self.sessions.require_open(session)
            # On a cluster, a watch asks Kubernetes about its caller as it goes.
            if token and not self.site.is_cluster and time.monotonic() > checked_at + FRESH_SECONDS:
                await self.site.caller_with(token)
                checked_at = time.monotonic()

        return confirm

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
