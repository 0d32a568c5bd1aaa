"""WorkflowTemplates, ClusterWorkflowTemplates and CronWorkflows."""

from collections.abc import Callable
from typing import Any

from tiphys.operations.requests import Refused
from tiphys.server.http.routing import API, Call, Handler, Routes
from tiphys.server.routes import objects
from tiphys.server.routes.messages import DELETING, LISTING, Addressed, Holding, ListOf
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    WorkflowTemplate,
)

routes = Routes()
_CRON = f"{API}/cron-workflows/{{namespace}}"


def _add_kind(kind: type[Resource], path: str, key: str) -> None:
    title, one, body = kind.__name__, f"{path}/{{name}}", Holding(key, kind)

    def add(
        method: str, path: str, verb: str, plural: str = "", **details: Any
    ) -> Callable[[Handler], Handler]:
        return routes.add(
            method, path, operation=f"{title}Service_{verb}{title}{plural}", **details
        )

    @add(
        "GET",
        path,
        "List",
        "s",
        optional=("namespace",),
        query=(*LISTING, "namePattern"),
        reply=ListOf(kind),
    )
    async def list_them(call: Call) -> Any:
        return await objects.list_objects(call, kind)

    @add("POST", path, "Create", body=body, reply=kind)
    async def create(call: Call) -> Any:
        return await objects.create_object(call, key, kind)

    @add("POST", f"{path}/lint", "Lint", optional=("namespace",), body=body, reply=kind)
    async def lint(call: Call) -> Any:
        return await objects.lint_object(call, key, kind)

    @add("GET", one, "Get", reply=kind)
    async def get(call: Call) -> Any:
        return await call.backend.get(kind, call.namespace, call.name)

    @add("PUT", one, "Update", optional=("name",), body=body, reply=kind)
    async def update(call: Call) -> Any:
        resource, rest = await objects.object_in(call, key, kind)
        metadata = resource.metadata
        metadata.name = metadata.name or call.name
        if call.name not in ("", metadata.name):
            raise Refused(f"the path names {call.name!r}, but the body names {metadata.name!r}")
        if rest.is_dry:
            raise Refused("an update has no dry run. Lint the object instead.")
        call.caller.intend("Update")
        return await call.backend.update(resource)

    @add("DELETE", one, "Delete", query=DELETING)
    async def delete(call: Call) -> Any:
        return await objects.delete_object(call, kind)


_add_kind(WorkflowTemplate, f"{API}/workflow-templates/{{namespace}}", "template")
_add_kind(ClusterWorkflowTemplate, f"{API}/cluster-workflow-templates", "template")
_add_kind(CronWorkflow, _CRON, "cronWorkflow")


def _add_switch(action: str) -> None:
    @routes.add(
        "PUT",
        f"{_CRON}/{{name}}/{action.lower()}",
        operation=f"CronWorkflowService_{action}CronWorkflow",
        body=Addressed,
        reply=CronWorkflow,
    )
    async def switch(call: Call) -> CronWorkflow:
        await call.body(Addressed)
        call.caller.intend(action)
        return await call.backend.set_cron_suspended(call.namespace, call.name, action == "Suspend")


_add_switch("Suspend")
_add_switch("Resume")
