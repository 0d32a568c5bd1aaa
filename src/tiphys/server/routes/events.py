"""Events, and the bindings that submit workflows for them."""

from typing import Any

from tiphys.expressions.values import from_json
from tiphys.server import limits
from tiphys.server.dispatch import dispatch
from tiphys.server.http.routing import API, Call, Routes
from tiphys.server.routes import objects
from tiphys.server.routes.messages import LISTING, ListOf
from tiphys.spec.types.kinds import WorkflowEventBinding

routes = Routes()
_BINDINGS = f"{API}/workflow-event-bindings/{{namespace}}"


@routes.add(
    "POST",
    f"{API}/events/{{namespace}}/{{discriminator}}",
    operation="EventService_ReceiveEvent",
    access="webhook",
    optional=("discriminator",),
    body=object,
)
async def receive(call: Call) -> Any:
    await call.json(limits.EVENT_BYTES)  # It checks the size and the depth.
    headers: dict[str, list[str]] = {}
    for name, value in call.request.headers.items():
        if name.lower().startswith("x-"):
            text = value.encode(errors="replace").decode()
            headers.setdefault(name.lower(), []).append(text)
    event = {
        "namespace": call.namespace,
        "discriminator": call.path["discriminator"],
        "metadata": headers,
        "payload": from_json((await call.content() or b"{}").decode()),
    }
    await dispatch(call.site, call.caller, call.namespace, event)
    return {}


@routes.add(
    "GET",
    _BINDINGS,
    operation="EventService_ListWorkflowEventBindings",
    optional=("namespace",),
    query=LISTING,
    reply=ListOf(WorkflowEventBinding),
)
async def list_bindings(call: Call) -> Any:
    return await objects.list_objects(call, WorkflowEventBinding)


# Argo's API only lists bindings. The web UI needs the rest, which follows the routes for templates.
@routes.add("POST", _BINDINGS)
async def create_binding(call: Call) -> Any:
    return await objects.create_object(call, "binding", WorkflowEventBinding)


@routes.add("GET", f"{_BINDINGS}/{{name}}")
async def get_binding(call: Call) -> Any:
    return await call.backend.get(WorkflowEventBinding, call.namespace, call.name)


@routes.add("DELETE", f"{_BINDINGS}/{{name}}")
async def delete_binding(call: Call) -> Any:
    return await objects.delete_object(call, WorkflowEventBinding)
