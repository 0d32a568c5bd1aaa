"""What the web UI's other pages need, and Argo's API lacks. These routes change with the UI."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from aiohttp import web

from tiphys.server.http.replies import stream_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.workflows import pages_of, selection_of
from tiphys.server.ui_api.workflow import OWN

routes = Routes()

_TICK_SECONDS = 0.5


@routes.add("GET", f"{OWN}/changes/{{namespace}}", optional=("namespace",))
async def changes(call: Call) -> web.StreamResponse:
    """A tick at once, and then one when workflows have changed. The page asks for what it shows."""
    namespace = selection_of(call).namespace
    await call.caller.require("list", "workflows", namespace)
    rest = min(call.number("every") or _TICK_SECONDS, 60)

    async def ticks() -> AsyncGenerator[Any, None]:
        is_first = True
        async with aclosing(call.site.index.changes()) as batches:
            async for keys in batches:
                if is_first or any(namespace in ("", place) for place, _ in keys):
                    await call.caller.require("list", "workflows", namespace)
                    yield {}
                is_first = False
                await asyncio.sleep(rest)

    return await stream_reply(call.request, ticks())


@routes.add("GET", f"{OWN}/total/{{namespace}}", optional=("namespace",))
async def total(call: Call) -> int:
    """How many workflows the list with the same parameters has, over all its pages."""
    return await (await pages_of(call)).total()
