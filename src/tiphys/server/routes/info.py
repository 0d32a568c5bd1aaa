"""What the server says of itself."""

import os
import platform
import sys
from typing import Any

from aiohttp import web

from tiphys import __version__
from tiphys.base.errors import Forbidden, Unavailable
from tiphys.server.auth.identity import Identity
from tiphys.server.http.errors import Unauthenticated
from tiphys.server.http.metrics import REQUESTS
from tiphys.server.http.routing import API, Call, Routes
from tiphys.server.routes.messages import Addressed
from tiphys.spec.times import to_timestamp

routes = Routes()

ARGO_VERSION = "v4.1.2"  # Clients choose features by it.
_INSTALLED_AT = to_timestamp(os.path.getmtime(__file__))
# Hera insists on each field.
_LINK = dict.fromkeys(("name", "scope", "url", "target"), "")
_COLUMN = dict.fromkeys(("name", "type", "key"), "")


@routes.add("GET", f"{API}/info", operation="InfoService_GetInfo")
async def info(call: Call) -> Any:
    config = await call.site.config()
    allowed = call.settings.link_protocols
    answer = {
        "managedNamespace": call.site.managed_namespace,
        "links": [_LINK | link for link in config.links if _protocol_of(link) in ("", *allowed)],
        "modals": {"feedback": False, "firstTimeUser": False, "newVersion": False},
        "navColor": config.nav_color,
        "columns": [_COLUMN | column for column in config.columns],
    }
    return {name: value for name, value in answer.items() if value}


def _protocol_of(link: dict[str, Any]) -> str:
    protocol, colon, _ = str(link.get("url", "")).partition("/")[0].partition(":")
    return protocol.lower() if colon else ""


@routes.add("GET", f"{API}/version", operation="InfoService_GetVersion")
async def version(call: Call) -> Any:
    return {
        "version": f"{ARGO_VERSION}+tiphys.{__version__}",
        "buildDate": _INSTALLED_AT,
        "gitCommit": "unknown",  # A wheel does not record one.
        "gitTag": ARGO_VERSION,
        "gitTreeState": "clean",
        "goVersion": "none",
        "compiler": f"{platform.python_implementation()} {platform.python_version()}",
        "platform": f"{sys.platform}/{platform.machine()}",
    }


@routes.add("GET", f"{API}/userinfo", operation="InfoService_GetUserInfo")
async def user_info(call: Call) -> Identity:
    return call.caller.identity


@routes.add("POST", f"{API}/tracking/event", operation="InfoService_CollectEvent", body=Addressed)
async def track(call: Call) -> Any:
    """Argo's UI reports what is clicked. Nothing is kept."""
    await call.body(Addressed)
    return {}


@routes.add("GET", "/metrics", access="public")
async def metrics(call: Call) -> web.Response:
    if call.settings.guards_metrics:
        try:
            await call.gate.caller_of(call.request)
        except Unauthenticated as error:  # Argo answers 403 here, and 401 everywhere else.
            raise Forbidden(str(error)) from None
    return web.Response(text=call.request.app[REQUESTS].render().decode())


@routes.add("GET", "/healthz", access="public")
async def health(call: Call) -> Any:
    return {}


@routes.add("GET", "/readyz", access="public")
async def readiness(call: Call) -> Any:
    if not call.site.index.loaded.is_set():
        raise Unavailable("the workflows have not yet been listed")
    return {}
