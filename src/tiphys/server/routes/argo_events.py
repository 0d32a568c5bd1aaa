"""Argo Events' sensors and event sources. They pass through to Kubernetes as plain JSON."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web

from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.errors import error_for
from tiphys.kube.client.transport import Request
from tiphys.operations.requests import Refused
from tiphys.server.argo_events import KINDS, EventsObject, client_for, get_object, namespace_of
from tiphys.server.http.replies import list_reply, stream_reply
from tiphys.server.http.routing import API, Call, Handler, Routes
from tiphys.server.labelled_logs import labelled_logs
from tiphys.server.routes import messages, objects, streams
from tiphys.service.consent import CONSENT
from tiphys.service.logs import line_test
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import API_VERSION, ObjectMeta

routes = Routes()


def _add_kind(kind: type[EventsObject]) -> None:
    api, body = kind.api(), messages.Holding(kind.key, None)
    every = f"{API}/{kind.path}/{{namespace}}"
    one, stream = f"{every}/{{name}}", f"{API}/stream/{kind.path}/{{namespace}}"
    anywhere = {"optional": ("namespace",)}

    def add(method: str, path: str, name: str, **details: Any) -> Callable[[Handler], Handler]:
        operation = f"{kind.__name__}Service_{name.format(kind.__name__)}"
        return routes.add(method, path, operation=operation, **details)

    @add("GET", every, "List{}s", query=messages.LISTING, reply=messages.ListOf(None), **anywhere)
    async def list_them(call: Call) -> web.StreamResponse:
        client, metadata = await client_for(call, "list", api.plural), {}

        async def read(token: str, limit: int) -> tuple[list[Any], str]:
            page = await client.list_page(
                api,
                namespace_of(call),
                selector=call.query.get("listOptions.labelSelector", ""),
                fields=call.query.get("listOptions.fieldSelector", ""),
                limit=limit,
                after=token,
            )
            metadata["resourceVersion"] = page.metadata.resource_version
            return page.items or [], page.metadata.next

        async def describe_rest(token: str) -> dict[str, Any]:
            return metadata

        limit = call.number("listOptions.limit") or 0
        return await list_reply(call.request, read, limit, describe_rest)

    @add("POST", every, "Create{}", body=body)
    async def create(call: Call) -> msgspec.Raw:
        client = await client_for(call, "create", api.plural)
        written, is_dry = await _object_in(call, kind)
        return msgspec.Raw(await client.create(api, call.namespace, written, dry_run=is_dry))

    @add("GET", one, "Get{}")
    async def get(call: Call) -> msgspec.Raw:
        client = await client_for(call, "get", api.plural, call.name)
        return msgspec.Raw(await client.get(api, call.namespace, call.name))

    @add("PUT", one, "Update{}", body=body)
    async def update(call: Call) -> msgspec.Raw:
        client = await client_for(call, "update", api.plural, call.name)
        written, is_dry = await _object_in(call, kind)
        if is_dry:
            raise Refused("an update has no dry run")
        return msgspec.Raw(await client.replace(api, call.namespace, call.name, written))

    @add("DELETE", one, "Delete{}", query=messages.DELETING)
    async def delete(call: Call) -> Any:
        client = await client_for(call, "delete", api.plural, call.name)
        wanted = objects.delete_options(call)
        if (consent := CONSENT.get()).covers(kind, call.name):
            consent.check(seen := await get_object(call, kind, call.namespace, call.name))
            wanted = wanted._replace(uid=seen.metadata.uid, version=seen.metadata.resource_version)
        if wanted.is_dry:
            await client.get(api, call.namespace, call.name)
        else:
            await client.delete(
                api,
                call.namespace,
                call.name,
                uid=wanted.uid,
                version=wanted.version,
                orphan=wanted.orphan,
            )
        return {}

    changes = messages.StreamOf(messages.WorkflowWatchEvent)

    @add("GET", stream, "Watch{}s", query=streams.WATCHING, reply=changes, **anywhere)
    async def watch(call: Call) -> web.StreamResponse:
        client = await client_for(call, "watch", api.plural)
        results = streams.until_timeout(call, _changes(call, client, api))
        return await stream_reply(call.request, results, open_after=streams.FIRST_RESULT_SECONDS)

    logging = ("name", "grep", *kind.filters, *(f"podLogOptions.{o}" for o in streams.LOG_OPTIONS))

    entries = messages.StreamOf(None)

    @add("GET", f"{stream}/logs", "{}sLogs", query=logging, reply=entries, **anywhere)
    async def logs(call: Call) -> web.StreamResponse:
        results = _log_entries(call, await client_for(call, "get", "pods/log"), kind)
        return await stream_reply(call.request, results, open_after=streams.FIRST_RESULT_SECONDS)


async def _object_in(call: Call, kind: type[EventsObject]) -> tuple[dict[str, Any], bool]:
    """The object, and whether a dry run is asked for."""
    written, rest = await objects.split_request(call, kind.key)
    call.read(written.get("metadata", {}), ObjectMeta)
    return written | {"apiVersion": API_VERSION, "kind": kind.__name__}, rest.is_dry


async def _changes(call: Call, client: KubeClient, api: Api) -> AsyncGenerator[Any, None]:
    names = ("labelSelector", "fieldSelector", "resourceVersion")
    query = {name: text for name in names if (text := call.query.get(f"listOptions.{name}"))}
    request = Request("GET", api.path(namespace_of(call)), query | {"watch": "true"})
    async with aclosing(client.lines(request, "Watch", api)) as lines:
        async for line in lines:
            change = msgspec.json.decode(line)
            if change["type"] == "ERROR":
                raise error_for(0, msgspec.json.encode(change["object"]))
            yield change


async def _log_entries(
    call: Call, client: KubeClient, kind: type[EventsObject]
) -> AsyncGenerator[Any, None]:
    """Argo Events logs JSON, whose fields become the entry's. Any other line is its `msg`."""
    is_wanted = line_test(call.query.get("grep", ""))
    name = call.query.get("name")
    selector = f"{kind.pod_label()}={name}" if name else kind.pod_label()
    fields = ("namespace", f"{kind.key}Name", "level", "msg", *kind.filters, *kind.details)
    stream = labelled_logs(client, namespace_of(call), selector, _pod_log_options(call))
    async with aclosing(stream) as lines:
        async for pod, _, text in lines:
            entry = {
                "namespace": pod.namespace,
                f"{kind.key}Name": pod.labels[kind.pod_label()],
                "level": "info",
                "time": to_timestamp(time.time()),
                "msg": text,
            }
            with suppress(msgspec.DecodeError, RecursionError):
                logged = msgspec.json.decode(text, type=dict[str, Any])
                entry |= {f: logged[f] for f in fields if isinstance(logged.get(f), str)}
            selected = (call.query.get(f, "") in ("", entry.get(f)) for f in kind.filters)
            if is_wanted(text) and all(selected):
                yield entry


def _pod_log_options(call: Call) -> dict[str, str]:
    options = {"container": call.query.get("podLogOptions.container", "")}
    for name in ("follow", "previous", "timestamps"):
        if call.flag(f"podLogOptions.{name}"):
            options[name] = "true"
    for name in ("tailLines", "limitBytes"):
        if (number := call.number(f"podLogOptions.{name}")) is not None:
            options[name] = str(number)
    if (since := streams.since_of(call, "podLogOptions")) is not None:
        options["sinceTime"] = to_timestamp(min(max(since, 0), time.time()))
    return options


for _kind in KINDS.values():
    _add_kind(_kind)
