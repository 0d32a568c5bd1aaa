"""The limits of semaphores, in a ConfigMap or in the database."""

import re
from contextlib import suppress
from typing import Any

from msgspec import structs

from tiphys.base.errors import AlreadyExists, NotFound
from tiphys.operations.requests import Refused
from tiphys.server.http.routing import API, Call, Routes
from tiphys.server.routes.messages import SyncLimit
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap

routes = Routes()

_ALL = f"{API}/sync/{{namespace}}"
_ONE = f"{_ALL}/{{key}}"
_WHICH = ("type", "cmName")
_LARGEST = 2**31 - 1


@routes.add("POST", _ALL, operation="SyncService_CreateSyncLimit", body=SyncLimit, reply=SyncLimit)
async def create(call: Call) -> SyncLimit:
    wanted = await _wanted(call)
    if await _is_in_database(call, wanted, "create"):
        await (await call.site.limits()).create(wanted.namespace, wanted.key, wanted.limit)
        return wanted

    def add(config_map: ConfigMap) -> None:
        if wanted.key in config_map.data:
            raise AlreadyExists("sync limit cannot be created as it already exists")
        config_map.data[wanted.key] = str(wanted.limit)

    with suppress(NotFound):
        await call.caller.store.edit(ConfigMap, wanted.namespace, wanted.cm_name, add)
        return wanted
    fresh = ConfigMap(metadata=ObjectMeta(name=wanted.cm_name, namespace=wanted.namespace))
    add(fresh)
    await call.caller.store.create(fresh)
    return wanted


@routes.add("GET", _ONE, operation="SyncService_GetSyncLimit", query=_WHICH, reply=SyncLimit)
async def get(call: Call) -> SyncLimit:
    wanted = await _wanted(call)
    if await _is_in_database(call, wanted, "get"):
        limit = await (await call.site.limits()).get(wanted.namespace, wanted.key)
        return structs.replace(wanted, limit=limit)
    text = _value_in(
        await call.caller.store.get(ConfigMap, wanted.namespace, wanted.cm_name), wanted
    )
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise Refused(f"invalid limit format for key {wanted.key} in {_title(wanted)}")
    return structs.replace(wanted, limit=int(text))


@routes.add("PUT", _ONE, operation="SyncService_UpdateSyncLimit", body=SyncLimit, reply=SyncLimit)
async def update(call: Call) -> SyncLimit:
    wanted = await _wanted(call)

    def change(config_map: ConfigMap) -> None:
        _value_in(config_map, wanted)
        config_map.data[wanted.key] = str(wanted.limit)

    if await _is_in_database(call, wanted, "update"):
        await (await call.site.limits()).update(wanted.namespace, wanted.key, wanted.limit)
    else:
        await call.caller.store.edit(ConfigMap, wanted.namespace, wanted.cm_name, change)
    return wanted


@routes.add("DELETE", _ONE, operation="SyncService_DeleteSyncLimit", query=_WHICH)
async def delete(call: Call) -> Any:
    wanted = await _wanted(call)

    def remove(config_map: ConfigMap) -> None:
        config_map.data.pop(wanted.key, None)

    if await _is_in_database(call, wanted, "delete"):
        await (await call.site.limits()).delete(wanted.namespace, wanted.key)
    else:
        await call.caller.store.edit(ConfigMap, wanted.namespace, wanted.cm_name, remove)
    return {}


async def _wanted(call: Call) -> SyncLimit:
    if call.request.method in ("POST", "PUT"):
        wanted = await call.body(SyncLimit)
        if not 0 < wanted.limit <= _LARGEST:
            raise Refused(f"limit must be greater than zero, and at most {_LARGEST}")
    else:
        kind = call.query.get("type") or "0"
        spelt = int(kind) if kind in ("0", "1") else kind
        wanted = SyncLimit(type=spelt, cm_name=call.query.get("cmName", ""))
    key = call.path.get("key", wanted.key)
    if not re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", key):
        raise Refused(f"the key {key!r} must be 1 to 253 letters, digits, '-', '_' and '.'")
    return structs.replace(wanted, namespace=call.namespace, key=key)


async def _is_in_database(call: Call, wanted: SyncLimit, verb: str) -> bool:
    """The database knows no RBAC, so as in Argo the same verb on workflows stands in."""
    if wanted.type in (1, "DATABASE"):
        await call.caller.require(verb, "workflows", wanted.namespace)
        return True
    if wanted.type not in (0, "CONFIGMAP"):
        raise Refused(f"unsupported sync config type {wanted.type!r}: use CONFIGMAP or DATABASE")
    if not wanted.cm_name:
        raise Refused("a limit in a ConfigMap needs cmName")
    return False


def _value_in(config_map: ConfigMap, wanted: SyncLimit) -> str:
    if wanted.key not in config_map.data:
        raise NotFound(f"key {wanted.key} not found in {_title(wanted)}")
    return config_map.data[wanted.key]


def _title(wanted: SyncLimit) -> str:
    return f"configmap {wanted.namespace}/{wanted.cm_name}"
