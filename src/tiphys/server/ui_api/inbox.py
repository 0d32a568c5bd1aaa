"""The inbox of approvals. ui/src/inbox/page.tsx reads it."""

import asyncio
from typing import Any

from tiphys.base.errors import Forbidden, Unauthorized
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.workflows import selection_of
from tiphys.server.ui_api.workflow import OWN
from tiphys.server.waiting import candidates, waiting_among, waiting_uids
from tiphys.service.selection import Selection

routes = Routes()

_PAGE = 25
_QUESTIONS_AT_ONCE = 10


@routes.add("GET", f"{OWN}/waiting/{{namespace}}", optional=("namespace",))
async def waiting(call: Call) -> list[str]:
    """The UIDs of the workflows that wait for a person."""
    selection = selection_of(call)
    await call.caller.require("list", "workflows", selection.namespace)
    return await waiting_uids(call.site, selection)


@routes.add("GET", f"{OWN}/inbox/{{namespace}}", optional=("namespace",))
async def inbox(call: Call) -> Any:
    """It covers the namespaces that the caller may list, and has no sign of the rest.

    With a namespace, it only counts what waits in the others.
    """
    if namespace := selection_of(call).namespace:
        await call.caller.require("list", "workflows", namespace)
    entries = await candidates(call.site, Selection("", call.site.scoped("")))
    visible = await _allowed(call, "list", {entry.namespace for entry in entries})
    everywhere = await waiting_among(call.site, (e for e in entries if e.namespace in visible))
    found = [pair for pair in everywhere if namespace in ("", pair[0].namespace)]
    offset = min(call.number("offset") or 0, max(len(found) - 1, 0) // _PAGE * _PAGE)
    page = found[offset : offset + _PAGE]
    return {
        "items": [item for _, item in page],
        "page": {"offset": offset, "count": len(found), "size": _PAGE},
        "elsewhere": len(everywhere) - len(found),
        "resumable": sorted(await _allowed(call, "update", {e.namespace for e, _ in page})),
    }


async def _allowed(call: Call, verb: str, namespaces: set[str]) -> set[str]:
    questions = asyncio.Semaphore(_QUESTIONS_AT_ONCE)

    async def may(namespace: str) -> bool:
        try:
            async with questions:
                # Under single sign-on, each namespace may give the user an account of its own.
                caller = await call.gate.caller_of(call.request, namespace)
                await caller.require(verb, "workflows", namespace)
        except Unauthorized:
            raise
        except Forbidden:
            return False
        return True

    if len(namespaces) > 1 and await may(""):
        return namespaces
    answers = await asyncio.gather(*map(may, namespaces))
    return {namespace for namespace, is_yes in zip(namespaces, answers, strict=True) if is_yes}
