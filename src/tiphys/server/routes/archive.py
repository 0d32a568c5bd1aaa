"""Archived workflows."""

from collections.abc import Callable
from typing import Any

from tiphys.base.errors import NotFound
from tiphys.expressions.regex import is_match
from tiphys.operations.requests import Refused
from tiphys.server.http.routing import API, Call, Handler, Routes
from tiphys.server.index.paging import WorkflowPages
from tiphys.server.routes import messages, workflows
from tiphys.spec.object_names import is_label_key
from tiphys.spec.types.kinds import Workflow

routes = Routes()

_ALL = f"{API}/archived-workflows"
_ONE = f"{_ALL}/{{uid}}"


def _route(method: str, path: str, verb: str, **details: Any) -> Callable[[Handler], Handler]:
    operation = f"ArchivedWorkflowService_{verb}"
    return routes.add(method, path, operation=operation, optional=("uid",), **details)


@_route(
    "GET",
    _ALL,
    "ListArchivedWorkflows",
    query=(*messages.LISTING, "namespace", "namePrefix", "nameFilter", "stablePages:boolean"),
    reply=messages.ListOf(Workflow),
)
async def list_archived(call: Call) -> Any:
    selection = workflows.selection_of(call, is_scoped=False)
    await call.caller.require("list", "workflows", selection.namespace)
    selection.in_archive()  # A bad selector is refused even where there is no archive.
    pages = WorkflowPages(selection, None, await call.site.archive())
    return await workflows.workflow_list(call, pages, by_offset=not call.flag("stablePages"))


@_route("GET", _ONE, "GetArchivedWorkflow", query=("namespace", "name"), reply=Workflow)
async def get(call: Call) -> Workflow:
    return await call.backend.get_archived(await _uid(call))


@_route("DELETE", _ONE, "DeleteArchivedWorkflow", query=("namespace", "name"))
async def delete(call: Call) -> Any:
    await call.backend.delete_archived(await _uid(call))
    return {}


@_route("PUT", f"{_ONE}/retry", "RetryArchivedWorkflow", body=messages.RetryRequest, reply=Workflow)
async def retry(call: Call) -> Workflow:
    return await call.backend.retry_archived(await _uid(call), await workflows.retry_options(call))


@_route(
    "PUT",
    f"{_ONE}/resubmit",
    "ResubmitArchivedWorkflow",
    body=messages.ResubmitRequest,
    reply=Workflow,
)
async def resubmit(call: Call) -> Workflow:
    options = await workflows.resubmit_options(call)
    return await call.backend.resubmit_archived(await _uid(call), options)


@_route(
    "GET",
    f"{_ALL}-label-keys",
    "ListArchivedWorkflowLabelKeys",
    query=("namespace",),
    reply=messages.Names,
)
async def label_keys(call: Call) -> messages.Names:
    namespace, archive = await _listable_namespace(call), await call.site.archive()
    return messages.Names(await archive.label_keys(namespace) if archive else [])


@_route(
    "GET",
    f"{_ALL}-label-values",
    "ListArchivedWorkflowLabelValues",
    query=("namespace", "listOptions.labelSelector"),
    reply=messages.Names,
)
async def label_values(call: Call) -> messages.Names:
    namespace, archive = await _listable_namespace(call), await call.site.archive()
    if not is_label_key(key := call.query.get("listOptions.labelSelector", "").strip()):
        raise Refused("listOptions.labelSelector must be the key of one label")
    if (pattern := call.settings.unlisted_labels) and is_match(pattern, key):
        return messages.Names([])
    return messages.Names(await archive.label_values(key, namespace) if archive else [])


async def _listable_namespace(call: Call) -> str | None:
    namespace = call.namespace or call.site.managed_namespace
    await call.caller.require("list", "workflows", namespace)
    return namespace or None


async def _uid(call: Call) -> str:
    """The one in the path, or that of the latest archived workflow of a name."""
    if uid := call.path["uid"]:
        return uid
    named = await call.json() if call.request.method == "PUT" else call.query
    namespace, name = (
        named.get(key) if hasattr(named, "get") else "" for key in ("namespace", "name")
    )
    if not (namespace and name and isinstance(namespace, str) and isinstance(name, str)):
        raise Refused("give an archived workflow's UID, or its namespace and name")
    await call.caller.require("get", "workflows", namespace, name)
    if (archive := await call.site.archive()) is None:
        raise NotFound("there is no archive here")
    return (await archive.find(namespace, name)).metadata.uid
