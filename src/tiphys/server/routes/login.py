"""Logging a browser in and out. Its credentials live in a cookie that no script can read."""

import hmac
import re
import secrets
from typing import Any

from aiohttp import web

from tiphys.ports.errors import NotFound
from tiphys.server.errors import Unauthenticated
from tiphys.server.gate import COOKIE, cookies_named, is_https
from tiphys.server.machine_site import MachineSite
from tiphys.server.oidc import Attempt
from tiphys.server.replies import json_reply
from tiphys.server.routes.messages import Token
from tiphys.server.routing import Call, Routes
from tiphys.server.sso import SingleSignOn

routes = Routes()

_TOKEN_SECONDS = 30 * 86400
_TOKEN_BYTES = 2**20
_ATTEMPT = "tiphys-login"
_ATTEMPT_SECONDS = 600
_COOKIE_BYTES = 4000  # A browser drops a larger one without a word.


@routes.add("GET", "/auth/modes", access="public")
async def modes(call: Call) -> Any:
    return {"modes": sorted(call.settings.auth_modes), "cluster": call.site.is_cluster}


@routes.add("POST", "/auth/login", access="public")
async def log_in(call: Call) -> web.Response:
    token = call.read(await call.json(_TOKEN_BYTES), Token).token.strip()
    authorization = token if " " in token else f"Bearer {token}"
    response = json_reply((await call.gate.caller_with(authorization)).identity)
    call.gate.set_cookie(call.request, response, COOKIE, authorization, _TOKEN_SECONDS)
    return response


@routes.add("POST", "/auth/logout", access="public")
async def log_out(call: Call) -> web.Response:
    response = json_reply({})
    call.gate.set_cookie(call.request, response, COOKIE, "", 0)
    return response


@routes.add("GET", "/auth/enter", access="public")
async def enter(call: Call) -> web.Response:
    site = call.site
    if not (isinstance(site, MachineSite) and site.token.admits(call.query.get("ticket", ""))):
        raise Unauthenticated("this link has expired: `tiphys auth url` prints a new one")
    response = _redirect(_destination(call))
    token = f"Bearer {site.token.read()}"
    call.gate.set_cookie(call.request, response, COOKIE, token, _TOKEN_SECONDS)
    return response


@routes.add("GET", "/oauth2/redirect", access="public")
async def begin_sso(call: Call) -> web.Response:
    sso, request = _sso(call), call.request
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
    sealed = await sso.seal(attempt, _ATTEMPT_SECONDS)
    call.gate.set_cookie(request, response, _ATTEMPT, sealed, _ATTEMPT_SECONDS)
    return response


@routes.add("GET", "/oauth2/callback", access="public")
async def finish_sso(call: Call) -> web.Response:
    sso, query = _sso(call), call.query
    attempt = await sso.unseal(next(iter(cookies_named(call.request, _ATTEMPT)), ""), Attempt)
    if not hmac.compare_digest(attempt.state.encode(), query.get("state", "").encode()):
        raise Unauthenticated("this login was not begun in this browser: log in again")
    if "error" in query:
        reason = query.get("error_description") or query["error"]
        raise Unauthenticated(f"the OIDC provider refuses: {reason}")
    session, seconds = await sso.log_in(query.get("code", ""), attempt)
    if len(session) > _COOKIE_BYTES:
        raise Unauthenticated("you are in too many groups for a cookie: set sso.filterGroupsRegex")
    response = _redirect(attempt.destination)
    call.gate.set_cookie(call.request, response, _ATTEMPT, "", 0)
    call.gate.set_cookie(call.request, response, COOKIE, session, seconds)
    return response


def _sso(call: Call) -> SingleSignOn:
    if call.gate.sso is None:
        raise NotFound("single sign-on is off: the server has no --auth-mode sso")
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
