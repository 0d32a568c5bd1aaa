"""Reading the pods that Argo's controller made."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from tiphys.pods import record
from tiphys.pods.build import MAIN, WAIT
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

FINALIZER = keys.ARGO + "status"  # Under ARGO_POD_STATUS_CAPTURE_FINALIZER.
_SUPERVISOR = "supervisor"  # It stands in for `wait` in an init-less pod.


class _Variable(Struct):
    name: str
    value: str = ""


class _Container(Struct):
    name: str = ""
    env: list[_Variable] = []


class _Spec(Struct, rename="camel"):
    init_containers: list[_Container] = []
    containers: list[_Container] = []


class _Pod(Struct):
    spec: _Spec


class _Template(Struct, rename="camel"):
    container_set: _Spec | None = None


def is_step(pod: ObjectMeta, workflow: ObjectMeta) -> bool:
    """Argo made it for a step of that workflow, and Tiphys has not adopted it."""
    return (
        record.RECORD not in pod.annotations
        and keys.NODE_ID in pod.annotations
        and record.owner_of(pod)[1] == workflow.uid
    )


def record_for(pod: bytes, run: int, collection: record.Collection | None) -> record.Record:
    spec = msgspec.json.decode(pod, type=_Pod).spec
    names = [container.name for container in spec.containers]
    helper = next((name for name in names if name in (WAIT, _SUPERVISOR)), "")
    members = _members_of_set(spec)
    if not members and MAIN not in names:
        members = [name for name in names if name != helper]
    return record.Record(
        version=record.RECORD_FORMAT,
        run=run,
        mains=tuple(members or [MAIN]),
        is_set=bool(members),
        helper=bool(helper),
        helper_name=helper or WAIT,
        by_argo=True,
        collection=collection,
    )


def _members_of_set(spec: _Spec) -> list[str]:
    """Only the template tells them from sidecars. One that is very large is not in the pod."""
    for container in (*spec.init_containers, *spec.containers):
        for variable in container.env:
            if variable.name == "ARGO_TEMPLATE":
                with suppress(msgspec.DecodeError):
                    members = msgspec.json.decode(variable.value, type=_Template).container_set
                    return [each.name for each in members.containers] if members else []
    return []
