"""What the UI's pages for Argo Events need, beyond Argo's routes for sensors and event sources."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web

from tiphys.base.errors import NotFound
from tiphys.kube.client.transport import Request
from tiphys.server.argo_events import KINDS, Sensor, client_for
from tiphys.server.http.routing import Call, Routes
from tiphys.server.labelled_logs import labelled_logs
from tiphys.server.ui_api.logs import log_reply
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.backend import LogEntry
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import API_VERSION

routes = Routes()


@routes.add("GET", f"{OWN}/argo-events")
async def presence(call: Call) -> Any:
    """It asks discovery. RBAC seldom names a kind that is absent, so a list would be a 403."""
    if (client := call.caller.cluster) is None:
        return {"isCluster": False, "isInstalled": False}
    request = Request("GET", f"/apis/{API_VERSION}")
    found = msgspec.json.decode(await client.send(request, "Get", Sensor.api()))
    served = {resource["name"] for resource in found["resources"]}
    needed = {kind.api().plural for kind in KINDS.values()}
    return {"isCluster": True, "isInstalled": needed <= served}


@routes.add("GET", f"{OWN}/argo-events/{{kind}}/{{namespace}}/{{name}}/log")
async def log(call: Call) -> web.StreamResponse:
    """Argo's route leaves out most fields of a line, and among them the reason for an error.

    With `key`, it gives only the lines about that trigger, or that event.
    """
    if (kind := KINDS.get(call.path["kind"])) is None:
        raise NotFound(f"a {call.path['kind']} has no log")
    client = await client_for(call, "get", "pods/log")
    options = {} if call.flag("download") else {"follow": "true"}
    key, selector = call.query.get("key"), f"{kind.pod_label()}={call.name}"

    async def entries() -> AsyncGenerator[LogEntry, None]:
        async with aclosing(labelled_logs(client, call.namespace, selector, options)) as lines:
            async for pod, restarts, text in lines:
                fields = _fields_of(text)
                if not key or fields.get(kind.filters[-1]) == key:
                    # A page that reconnects skips the lines that it has of each source.
                    source = f"{pod.name} (restart {restarts})" if restarts else pod.name
                    yield LogEntry(pod=source, text=_readable(fields) if "msg" in fields else text)

    return await log_reply(call, call.name, entries(), {})


def _fields_of(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def _readable(fields: dict[str, Any]) -> str:
    """The time, the level and the message, and then every other field, an error first."""
    rest: dict[str, Any] = {"error": None} | fields if "error" in fields else dict(fields)
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        rest["ts"] = to_timestamp(rest["ts"])  # Older versions write Unix seconds.
    first = [str(rest.pop(name)) for name in ("ts", "level", "msg") if name in rest]
    return " ".join([*first, *(f"{k}={msgspec.json.encode(v).decode()}" for k, v in rest.items())])
