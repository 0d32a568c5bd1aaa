"""The application: every route behind the guard and the gate."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable
from functools import cache

from aiohttp import web
from aiohttp.typedefs import Handler

from tiphys.server.auth.gate import Gate
from tiphys.server.auth.webhooks import webhook_caller
from tiphys.server.http.errors import error_response
from tiphys.server.http.guard import MORE_HEADERS, Guard
from tiphys.server.http.metrics import REQUESTS, RequestCounts
from tiphys.server.http.openapi import openapi_document
from tiphys.server.http.replies import JSON, OPEN_STREAMS, json_reply
from tiphys.server.http.routing import Call, Route
from tiphys.server.routes.info import ARGO_VERSION
from tiphys.server.routes.table import ROUTES
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.site import Site
from tiphys.service.consent import CONSENT

log = logging.getLogger(__name__)

_CLIENT_LEFT = 499


def make_app(site: Site, settings: ServerSettings) -> web.Application:
    guard, gate = Guard(settings, is_cluster=site.is_cluster), Gate(site, settings)
    counts = RequestCounts(ROUTES, lambda: len(app[OPEN_STREAMS]))

    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        began = asyncio.get_running_loop().time()
        counts.begin(request.match_info.route.name or "")
        try:
            guard.check(request)
            is_preflight = request.method == "OPTIONS" and settings.allowed_origin
            response = web.Response(status=204) if is_preflight else await handler(request)
        except web.HTTPRedirection:
            raise
        except ConnectionError:
            response = web.Response(status=_CLIENT_LEFT)
        except Exception as error:
            response = error_response(error)
        seconds = asyncio.get_running_loop().time() - began
        counts.observe(request.match_info.route.name or "", response.status, seconds)
        log.debug("%s %r: %d in %.3f s", request.method, request.path, response.status, seconds)
        return response

    async def end_streams(app: web.Application) -> None:
        for task in filter(None, app[OPEN_STREAMS]):
            task.cancel()

    app = web.Application(middlewares=[answer])
    app[OPEN_STREAMS], app[REQUESTS] = set(), counts
    app.on_response_prepare.append(guard.add_headers)
    app.on_shutdown.append(end_streams)
    # A proxy may or may not remove --base-href, so both forms are served.
    for prefix in dict.fromkeys((settings.base_href.rstrip("/"), "")):
        for route in (_describing(settings), *ROUTES):
            pattern = re.sub(r"\{(\w+)\}", r"{\1:[^/]*}", route.path)
            pattern = re.sub(r"\{(\w+)\*\}", r"{\1:.*}", pattern)
            name = route.operation + (".prefixed" if prefix else "") if route.operation else None
            app.router.add_route(route.method, prefix + pattern, _serving(route, gate), name=name)
    return app


def _describing(settings: ServerSettings) -> Route:
    document = cache(lambda: openapi_document(ROUTES, settings.base_href))

    async def describe(call: Call) -> web.Response:
        return web.Response(text=document(), content_type=JSON)

    return Route(method="GET", path="/openapi.json", handler=describe, access="public")


def _serving(route: Route, gate: Gate) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
    writes: set[asyncio.Task[web.StreamResponse]] = set()

    async def serve(request: web.Request) -> web.StreamResponse:
        call = Call(request, gate)
        call.check_address(route)
        if route.access == "webhook" and "Authorization" not in request.headers:
            call.caller = await webhook_caller(call)
        elif route.access != "public":
            call.caller = await gate.caller_of(request, call.namespace)
        if route.access != "public":  # As in Argo, only a caller who is known learns the version.
            request[MORE_HEADERS]["Grpc-Metadata-Argo-Version"] = ARGO_VERSION
        if route.method != "GET":  # Only then has the request a task of its own.
            CONSENT.set(call.consent())
        result = await route.handler(call)
        response = result if isinstance(result, web.StreamResponse) else json_reply(result)
        for warning in call.warnings:
            response.headers.add("Warning", f"299 - {json.dumps(warning[:300])}")
        return response

    def forget(task: asyncio.Task[web.StreamResponse]) -> None:
        writes.discard(task)
        if not task.cancelled():
            task.exception()  # Its client may have left, and then nobody else takes it.

    async def serve_to_the_end(request: web.Request) -> web.StreamResponse:
        """A client that leaves ends a read at once, but must not leave a change half made."""
        writes.add(task := asyncio.create_task(serve(request)))
        task.add_done_callback(forget)
        return await asyncio.shield(task)

    return serve if route.method == "GET" else serve_to_the_end
