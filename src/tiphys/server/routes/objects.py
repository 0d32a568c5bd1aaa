"""What the routes of every kind of object share: reading one from a request, and listing them."""

from typing import Any, NamedTuple, TypeVar

from aiohttp import web

from tiphys.operations.requests import Refused
from tiphys.server.http.replies import list_reply
from tiphys.server.http.routing import Call
from tiphys.server.routes.messages import CreateRequest
from tiphys.service.backend import Query
from tiphys.spec.types.kinds import Resource

R = TypeVar("R", bound=Resource)


class DeleteOptions(NamedTuple):
    uid: str
    version: str
    orphan: bool
    is_dry: bool


async def split_request(call: Call, key: str) -> tuple[dict[str, Any], CreateRequest]:
    """The object under a key of the body, in any case as Go reads it, and the rest."""
    body = await call.json()
    spellings = [n for n in body if n.lower() == key.lower()] if isinstance(body, dict) else []
    written = body.pop(spellings[-1]) if spellings else None
    if not isinstance(written, dict):
        raise Refused(f'{key} body not specified: send {{"{key}": {{...}}}}')
    return written, call.read(body, CreateRequest)


async def object_in(call: Call, key: str, kind: type[R]) -> tuple[R, CreateRequest]:
    """The request's object, placed in the path's namespace, and the rest."""
    written, rest = await split_request(call, key)
    validation = rest.create_options.field_validation
    written.pop("status", None)  # Another version's may not be readable.
    resource = call.read(written, kind, strict=validation == "Strict")
    if validation == "Ignore":
        call.warnings.clear()
    metadata = resource.metadata
    if kind.namespaced and call.namespace and metadata.namespace not in ("", call.namespace):
        raise Refused(
            f"the namespace of the provided object ({metadata.namespace}) does not match "
            f"the namespace sent on the request ({call.namespace})"
        )
    metadata.namespace = call.namespace or metadata.namespace
    return resource, rest


async def create_object(call: Call, key: str, kind: type[R]) -> R:
    resource, rest = await object_in(call, key, kind)
    if not rest.is_dry:
        return await call.backend.create(resource)
    tried = await call.caller.try_create(resource)
    if rest.create_options.dry_run:  # In Argo, only `serverDryRun` gives it a UID.
        tried.metadata.uid = ""
    return tried


async def lint_object(call: Call, key: str, kind: type[R]) -> R:
    return await call.backend.lint((await object_in(call, key, kind))[0])


def delete_options(call: Call) -> DeleteOptions:
    policy = call.query.get("deleteOptions.propagationPolicy")
    return DeleteOptions(
        uid=call.query.get("deleteOptions.preconditions.uid", ""),
        version=call.query.get("deleteOptions.preconditions.resourceVersion", ""),
        orphan=policy == "Orphan" or call.flag("deleteOptions.orphanDependents"),
        is_dry=bool(call.query.get("deleteOptions.dryRun")),
    )


async def delete_object(call: Call, kind: type[Resource]) -> dict[str, Any]:
    namespace, name = call.namespace, call.name
    uid, version, orphan, is_dry = delete_options(call)
    if is_dry:
        await call.caller.require("delete", f"{kind.__name__.lower()}s", namespace, name)
        await call.caller.store.get(kind, namespace, name)
    elif uid or version:
        await call.caller.store.delete(
            kind, namespace, name, uid=uid, version=version, orphan=orphan
        )
    else:
        await call.backend.delete(kind, namespace, name, force=call.flag("force"), orphan=orphan)
    return {}


async def list_objects(call: Call, kind: type[Resource]) -> web.StreamResponse:
    pattern = call.query.get("namePattern", "")

    async def read(token: str, limit: int) -> tuple[list[Any], str]:
        query = Query(
            namespace=call.namespace or call.site.managed_namespace or None,
            selector=call.query.get("listOptions.labelSelector", ""),
            field_selector=call.query.get("listOptions.fieldSelector", ""),
            limit=limit,
            after=token,
        )
        page = await call.backend.list_page(kind, query)
        return [item for item in page.items if pattern in item.metadata.name], page.next

    return await list_reply(call.request, read, call.number("listOptions.limit") or 0)
