"""Logging a browser in and out. Its session lives in a cookie that no script can read."""

import hmac
import logging
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import wraps
from typing import Any

from aiohttp import web

from tiphys.base.errors import Forbidden, NotEnabled, PortError, TiphysError, Unavailable
from tiphys.server.auth.gate import ARGO_COOKIE, SESSION_COOKIE, cookies_named, is_https
from tiphys.server.auth.oidc import Attempt
from tiphys.server.auth.sessions import TokenLogin
from tiphys.server.auth.sso import SingleSignOn
from tiphys.server.http.errors import Unauthenticated, failure_of
from tiphys.server.http.replies import json_reply
from tiphys.server.http.routing import Call, Handler, Routes
from tiphys.server.routes.messages import Token
from tiphys.server.sites.machine import MachineSite
from tiphys.server.ui_api.files import ui_page

log = logging.getLogger(__name__)
routes = Routes()

_TOKEN_SECONDS = 30 * 86400
_TOKEN_BYTES = 2**20
_ATTEMPT_COOKIE = "tiphys-login-"
_ATTEMPT_SECONDS = 600
_COOKIE_BYTES = 4000  # A browser drops a larger one without a word.


def _opened_by_browser(handler: Handler) -> Handler:
    """A person follows a link here, so a refusal is shown on the login page and not as JSON."""

    @wraps(handler)
    async def handle(call: Call) -> Any:
        try:
            return await handler(call)
        except TiphysError as error:
            if "text/html" not in call.request.headers.get("Accept", ""):
                raise
            return ui_page(call, refusal=failure_of(error))

    return handle


@routes.add("GET", "/auth/modes", access="public")
async def modes(call: Call) -> Any:
    return {"modes": sorted(call.settings.auth_modes), "cluster": call.site.is_cluster}


@routes.add("POST", "/auth/login", access="public")
async def log_in(call: Call) -> web.Response:
    token = call.read(await call.json(_TOKEN_BYTES), Token).token.strip()
    authorization = token if " " in token else f"Bearer {token}"
    identity = (await call.gate.admit(call.request, authorization)).identity
    response = json_reply(identity)
    await _log_in_with(call, response, TokenLogin(identity.subject, authorization))
    return response


@routes.add("POST", "/auth/logout", access="public")
async def log_out(call: Call) -> web.Response:
    """A logout that fails leaves the cookie, so that it can be tried again."""
    gate, request = call.gate, call.request
    argos = cookies_named(request, ARGO_COOKIE)
    try:
        own = await gate.session_cookies(request)
        await _end(call, [request.headers.get("Authorization", "").strip(), *own, *argos])
    except PortError as error:
        log.warning("A logout has failed: %s", error)
        kind = Forbidden if isinstance(error, Forbidden) else Unavailable
        raise kind(f"you are not logged out: {error}") from None
    response = json_reply({})
    if own:
        gate.set_cookie(request, response, await gate.sessions.cookie_name(SESSION_COOKIE), "", 0)
    if argos:
        gate.set_cookie(request, response, ARGO_COOKIE, "", 0)
    return response


@routes.add("GET", "/auth/enter", access="public")
@_opened_by_browser
async def enter(call: Call) -> web.Response:
    site = call.site
    if not (isinstance(site, MachineSite) and site.token.redeem(call.query.get("ticket", ""))):
        raise Unauthenticated(
            "this link has been used or has expired: `tiphys auth url` prints a new one"
        )
    response = _redirect(_destination(call))
    await _log_in_with(call, response, TokenLogin("", f"Bearer {site.token.read()}"))
    return response


@routes.add("GET", "/oauth2/redirect", access="public")
@_opened_by_browser
async def begin_sso(call: Call) -> web.Response:
    sso, sessions, request = _sso(call), call.gate.sessions, call.request
    origin = f"{'https' if is_https(request) else 'http'}://{request.host}"
    callback = (await sso.settings()).redirect_url
    state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
    attempt = Attempt(
        state,
        nonce,
        verifier,
        callback or f"{origin}{call.settings.base_href}oauth2/callback",
        _destination(call),
    )
    response = _redirect(await (await sso.provider()).login_url(attempt))
    sealed = await sessions.seal(attempt, _ATTEMPT_SECONDS)
    cookie = await sessions.cookie_name(_ATTEMPT_COOKIE)
    call.gate.set_cookie(request, response, cookie, sealed, _ATTEMPT_SECONDS)
    return response


@routes.add("GET", "/oauth2/callback", access="public")
@_opened_by_browser
async def finish_sso(call: Call) -> web.Response:
    sso, sessions, query = _sso(call), call.gate.sessions, call.query
    cookie = await sessions.cookie_name(_ATTEMPT_COOKIE)
    attempt = await sessions.unseal(next(iter(cookies_named(call.request, cookie)), ""), Attempt)
    if not hmac.compare_digest(attempt.state.encode(), query.get("state", "").encode()):
        raise Unauthenticated("this login was not begun in this browser: log in again")
    if "error" in query:
        reason = query.get("error_description") or query["error"]
        raise Unauthenticated(f"the OIDC provider refuses: {reason}")
    identity, seconds = await sso.log_in(query.get("code", ""), attempt)
    session = await sessions.begin(identity, seconds)
    if len(session) > _COOKIE_BYTES:
        raise Unauthenticated("you are in too many groups for a cookie: set sso.filterGroupsRegex")
    response = _redirect(attempt.destination)
    await _give_session(call, response, session, seconds)
    call.gate.set_cookie(call.request, response, cookie, "", 0)
    return response


async def _log_in_with(call: Call, response: web.Response, login: TokenLogin) -> None:
    """Under `--auth-mode server` alone a token counts for nothing, and gives no session."""
    if call.gate.is_session(login.authorization):  # Wrapped in another, it would outlive a logout.
        await _give_session(call, response, login.authorization, _TOKEN_SECONDS)
    elif call.gate.is_token(login.authorization):
        session = await call.gate.sessions.begin(login, _TOKEN_SECONDS)
        if len(session) > _COOKIE_BYTES:
            raise Unauthenticated("this token is too long for a cookie")
        await _give_session(call, response, session, _TOKEN_SECONDS)


async def _give_session(call: Call, response: web.Response, session: str, seconds: int) -> None:
    """The one that it replaces ends now, since no later logout would know of it."""
    gate = call.gate
    try:
        await _end(call, set(await gate.session_cookies(call.request)) - {session})
    except Forbidden as error:
        log.warning("A session that a new login replaces has not ended: %s", error)
    name = await gate.sessions.cookie_name(SESSION_COOKIE)
    gate.set_cookie(call.request, response, name, session, seconds)


async def _end(call: Call, authorizations: Iterable[str]) -> None:
    sessions = []
    for authorization in filter(call.gate.is_session, authorizations):
        with suppress(Unauthenticated):  # It has expired, or is another server's.
            sessions.append(await call.gate.sessions.find(authorization))
    if sessions:
        await call.gate.sessions.end(sessions)


def _sso(call: Call) -> SingleSignOn:
    if call.gate.sso is None:
        raise NotEnabled("single sign-on is off: the server has no --auth-mode sso")
    return call.gate.sso


def _destination(call: Call) -> str:
    """Where `redirect` says, if that is a path on this server."""
    wanted = call.query.get("redirect", "")
    for scheme in ("https", "http"):
        wanted = wanted.removeprefix(f"{scheme}://{call.request.host}")
    is_ours = re.fullmatch(r"/(?!/)[!-\[\]-~]{0,1000}", wanted)
    return wanted if is_ours else call.settings.base_href


def _redirect(location: str) -> web.Response:
    return web.Response(status=302, headers={"Location": location})
