"""Workflows, and what can be done to them."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
from aiohttp import web

from tiphys.base.errors import NotFound
from tiphys.operations.fields import Term, parse_terms
from tiphys.operations.requests import NodeValues, Refused, ResubmitOptions, RetryOptions
from tiphys.server.http.fields import Fields
from tiphys.server.http.replies import list_reply
from tiphys.server.http.routing import API, Call, Handler, Routes
from tiphys.server.index.paging import Cursor, WorkflowPages
from tiphys.server.routes import messages, objects
from tiphys.server.waiting import waiting_uids
from tiphys.service.selection import Selection
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowTemplate,
)

routes = Routes()

_COUNTING = "ext.showRemainingItemCount"
# As in Argo, these ask for nothing when they are empty.
_OPTIONAL = ("metadata.name", "metadata.namespace", "metadata.creationTimestamp", "spec.finishedAt")
_BULK = ("nodes", "storedTemplates", "storedWorkflowTemplateSpec")  # What the index leaves out.
_OWN_QUERY = (
    "archived:boolean",
    "archivedOnly:boolean",
    "createdWithin:integer",
    "waiting:boolean",
)

ALL = f"{API}/workflows/{{namespace}}"
ONE = f"{ALL}/{{name}}"
_HOLDING = messages.Holding("workflow", Workflow)
_SOURCES: dict[str, type[Resource]] = {
    spelling: kind
    for kind, short in (
        (CronWorkflow, "cronwf"),
        (WorkflowTemplate, "wftmpl"),
        (ClusterWorkflowTemplate, "cwftmpl"),
    )
    for spelling in (kind.__name__.lower(), f"{kind.__name__.lower()}s", short)
}


def _route(method: str, path: str, verb: str, **details: Any) -> Callable[[Handler], Handler]:
    details.setdefault("reply", Workflow)
    return routes.add(method, path, operation=f"WorkflowService_{verb}", **details)


def selection_of(call: Call, *, is_scoped: bool = True) -> Selection:
    labels = call.query.get("listOptions.labelSelector", "")
    terms = [
        *_field_terms(call),
        Term("metadata.creationTimestamp", ">", call.query.get("createdAfter", "")),
        Term("spec.finishedAt", "<", call.query.get("finishedBefore", "")),
    ]
    if span := call.number("createdWithin"):  # In seconds, by the server's clock.
        since = to_timestamp(max(time.time() - span, 0))
        terms.append(Term("metadata.creationTimestamp", ">", since))
    selection = Selection(
        call.namespace,
        call.site.scoped(labels) if is_scoped else labels,
        (t for t in terms if t.field != _COUNTING and (t.value or t.field not in _OPTIONAL)),
        name_prefix=call.query.get("namePrefix", ""),
        name_filter=call.query.get("nameFilter") or "Exact",
    )
    if only := call.site.managed_namespace:
        selection.namespace = selection.namespace or only
        if selection.namespace != only:
            raise Refused(f"this server manages only the namespace {only}")
    return selection


def _field_terms(call: Call) -> list[Term]:
    return parse_terms(call.query.get("listOptions.fieldSelector", ""))


async def workflow_list(call: Call, pages: WorkflowPages, *, by_offset: bool = False) -> Any:
    version = call.site.index.version
    asked = (term.value.lower() for term in _field_terms(call) if term.field == _COUNTING)
    counts = any(value in ("true", "1") for value in asked)

    async def describe_rest(token: str) -> dict[str, Any]:
        metadata: dict[str, Any] = {"resourceVersion": version}
        if counts:
            metadata["remainingItemCount"] = await pages.remaining(token)
        if by_offset and token:
            metadata["continue"] = str(Cursor.parse(token).given)
        return metadata

    limit = call.number("listOptions.limit") or 0
    return await list_reply(call.request, pages.read, limit, describe_rest)


@_route(
    "GET",
    ALL,
    "ListWorkflows",
    optional=("namespace",),
    query=(*messages.LISTING, "nameFilter", "createdAfter", "finishedBefore", *_OWN_QUERY),
    reply=messages.ListOf(Workflow),
)
async def list_workflows(call: Call) -> web.StreamResponse:
    response: web.StreamResponse = await workflow_list(call, await pages_of(call))
    return response


async def pages_of(call: Call) -> WorkflowPages:
    """The workflows that a request selects, if the caller may list them."""
    selection = selection_of(call)
    await call.caller.require("list", "workflows", selection.namespace)
    if call.flag("waiting"):
        selection.live_uids = set(await waiting_uids(call.site, selection))
    like_argo = not call.query.get("archived")  # That parameter is ours.
    archived_only = call.flag("archivedOnly")
    wants_archived = like_argo or archived_only or call.flag("archived")
    archive = await call.site.archive() if wants_archived and selection.fits_archive() else None
    await call.site.index.settle()
    of_status = Fields(call.query.get("fields", "")).below("items.status")
    whole = call.site.whole if any(map(of_status.keeps, _BULK)) else None
    return WorkflowPages(
        selection,
        call.site.index,
        archive,
        whole=whole,
        like_argo=like_argo,
        archived_only=archived_only,
    )


@_route("POST", ALL, "CreateWorkflow", body=_HOLDING)
async def create(call: Call) -> Workflow:
    return await objects.create_object(call, "workflow", Workflow)


@_route("POST", f"{ALL}/lint", "LintWorkflow", optional=("namespace",), body=_HOLDING)
async def lint(call: Call) -> Workflow:
    return await objects.lint_object(call, "workflow", Workflow)


@_route("POST", f"{ALL}/submit", "SubmitWorkflow", body=messages.SubmitRequest)
async def submit(call: Call) -> Workflow:
    wanted = await call.body(messages.SubmitRequest)
    if (kind := _SOURCES.get(wanted.resource_kind.lower())) is None:
        raise Refused(f"Resource kind '{wanted.resource_kind}' is not supported for submitting")
    options = wanted.submit_options
    workflow = await call.backend.submit_from(kind, call.namespace, wanted.resource_name, options)
    return await call.caller.try_create(workflow) if options.server_dry_run else workflow


@_route("GET", ONE, "GetWorkflow", query=("fields", "uid"))
async def get(call: Call) -> Any:
    fields = Fields(call.query.get("fields", ""))
    workflow = await call.backend.get(Workflow, call.namespace, call.name)
    if (uid := call.query.get("uid")) and uid != workflow.metadata.uid:
        name = workflow.metadata.name
        workflow = await call.backend.get_archived(uid)
        if (workflow.metadata.namespace, workflow.metadata.name) != (call.namespace, name):
            raise NotFound(f'workflows.argoproj.io "{name}" with the UID {uid} not found')
    return fields.apply(workflow)


@_route("DELETE", ONE, "DeleteWorkflow", query=("force:boolean", *messages.DELETING), reply=None)
async def delete(call: Call) -> Any:
    return await objects.delete_object(call, Workflow)


@_route("PUT", f"{ONE}/suspend", "SuspendWorkflow", body=messages.Addressed)
async def suspend(call: Call) -> Workflow:
    await call.body(messages.Addressed)
    call.caller.intend("Suspend")
    return await call.backend.suspend(call.namespace, call.name)


@_route("PUT", f"{ONE}/resume", "ResumeWorkflow", body=messages.ResumeRequest)
async def resume(call: Call) -> Workflow:
    wanted = await call.body(messages.ResumeRequest)
    call.caller.intend("Resume")
    return await call.backend.resume(call.namespace, call.name, wanted.node_field_selector)


@_route("PUT", f"{ONE}/stop", "StopWorkflow", body=messages.StopRequest)
async def stop(call: Call) -> Workflow:
    wanted = await call.body(messages.StopRequest)
    call.caller.intend("Stop")
    selector = wanted.node_field_selector
    return await call.backend.stop(call.namespace, call.name, selector, wanted.message)


@_route("PUT", f"{ONE}/terminate", "TerminateWorkflow", body=messages.Addressed)
async def terminate(call: Call) -> Workflow:
    await call.body(messages.Addressed)
    call.caller.intend("Terminate")
    return await call.backend.terminate(call.namespace, call.name)


@_route("PUT", f"{ONE}/set", "SetWorkflow", body=messages.SetRequest)
async def set_nodes(call: Call) -> Workflow:
    wanted = await call.body(messages.SetRequest)
    try:
        outputs = msgspec.json.decode(wanted.output_parameters or "{}", type=dict[str, str] | None)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused(f"unable to parse output parameter set request: {error}") from None
    values = NodeValues(phase=wanted.phase, message=wanted.message, output_parameters=outputs or {})
    selector = wanted.node_field_selector
    return await call.backend.set_nodes(call.namespace, call.name, selector, values)


@_route("PUT", f"{ONE}/retry", "RetryWorkflow", body=messages.RetryRequest)
async def retry(call: Call) -> Workflow:
    options = await retry_options(call)
    call.caller.intend("Retry")
    return await call.backend.retry(call.namespace, call.name, options)


@_route("PUT", f"{ONE}/resubmit", "ResubmitWorkflow", body=messages.ResubmitRequest)
async def resubmit(call: Call) -> Workflow:
    return await call.backend.resubmit(call.namespace, call.name, await resubmit_options(call))


async def retry_options(call: Call) -> RetryOptions:
    wanted = await call.body(messages.RetryRequest)
    return RetryOptions(
        restart_successful=wanted.restart_successful,
        node_field_selector=wanted.node_field_selector,
        parameters=wanted.parameters,
        from_nodes=wanted.from_nodes,
        spec=wanted.spec,
        templates=wanted.templates,
        affected_steps=wanted.affected_steps,
    )


async def resubmit_options(call: Call) -> ResubmitOptions:
    wanted = await call.body(messages.ResubmitRequest)
    return ResubmitOptions(
        memoized=wanted.memoized,
        parameters=wanted.parameters,
        priority=wanted.priority,
        affected_steps=wanted.affected_steps,
    )
