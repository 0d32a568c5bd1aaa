"""What each field may hold: one description for Argo's structs and the Kubernetes types in them.

msgspec stops at the first fault and treats a container as any dict. Reading walks these shapes
instead, and the JSON Schema is written from them. Each is worked out on first use.
"""

import os
import re
import types
import typing
from functools import cache, cached_property
from typing import Any, TypeAlias

from msgspec import Struct, structs

from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.kinds import Resource


class ListOf(Struct, frozen=True):
    item: "Shape"


class MapOf(Struct, frozen=True):
    item: "Shape"


class Record:
    """An object with named fields: one of our structs, or a type from `kube_fields.txt`."""

    def __init__(self, name: str, struct: type[Struct] | None = None) -> None:
        self.name = name
        self.struct = struct

    @cached_property
    def fields(self) -> "dict[str, Shape]":
        return _struct_fields(self.struct) if self.struct else _kube_fields(self.name)


# A scalar's shape is a word: string, any-string, bytes, time, int, float, bool, int-or-string,
# quantity or any.
Shape: TypeAlias = str | ListOf | MapOf | Record

_SCALARS: dict[Any, str] = {str: "string", int: "int", float: "float", bool: "bool", bytes: "bytes"}
# The Kubernetes type behind each `KubeObject` field, by the field's name in a file.
_KUBE_TYPES = {
    "active": "ObjectReference",
    "affinity": "Affinity",
    "container": "Container",
    "containers": "ContainerNode",
    "dnsConfig": "PodDNSConfig",
    "executor": "Container",
    "hostAliases": "HostAlias",
    "imagePullSecrets": "LocalObjectReference",
    "initContainers": "UserContainer",
    "labelSelector": "LabelSelector",
    "mainContainer": "Container",
    "persistentVolumeClaims": "Volume",
    "podDisruptionBudget": "PodDisruptionBudgetSpec",
    "podResources": "ResourceRequirements",
    "resourceClaims": "PodResourceClaim",
    "script": "ScriptTemplate",
    "securityContext": "PodSecurityContext",
    "sidecars": "UserContainer",
    "tolerations": "Toleration",
    "volumeClaimTemplates": "PersistentVolumeClaim",
    "volumeMounts": "VolumeMount",
    "volumes": "Volume",
}
# Fields that a file may hold though the struct does not keep them under that name.
_MORE_FIELDS: dict[str, dict[str, Shape]] = {
    "ConfigMap": {"immutable": "bool"},
    "Secret": {"immutable": "bool", "stringData": MapOf("string")},
    "WorkflowDefaults": {"apiVersion": "string", "kind": "string", "status": "any"},
}


@cache
def struct_shape(struct: type[Struct]) -> Record:
    return kube_shape("ObjectMeta") if struct is ObjectMeta else Record(struct.__name__, struct)


@cache
def kube_shape(name: str) -> Record:
    return Record(name)


def _struct_fields(struct: type[Struct]) -> dict[str, Shape]:
    fields: dict[str, Shape] = {"kind": "string"} if issubclass(struct, Resource) else {}
    for field in structs.fields(struct):
        fields[field.encode_name] = _annotation_shape(field.type, field.encode_name)
    return fields | _MORE_FIELDS.get(struct.__name__, {})


def _annotation_shape(annotation: Any, field: str) -> Shape:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return "any-string"
    if origin in (typing.Union, types.UnionType):
        options = [option for option in arguments if option is not type(None)]
        return _annotation_shape(options[0], field) if len(options) == 1 else "int-or-string"
    if origin is list:
        return ListOf(_annotation_shape(arguments[0], field))
    if origin is dict:
        if annotation == KubeObject and field in _KUBE_TYPES:
            return kube_shape(_KUBE_TYPES[field])
        return MapOf(_annotation_shape(arguments[1], field))
    if annotation is Any:
        return "any"
    return _SCALARS.get(annotation) or struct_shape(annotation)


@cache
def _kube_table() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "kube_fields.txt"), encoding="utf-8") as file:
        return dict(re.findall(r"^(\w+):(.*(?:\n .*)*)", file.read(), re.MULTILINE))


def _kube_fields(name: str) -> dict[str, Shape]:
    fields: dict[str, Shape] = {}
    for entry in _kube_table()[name].split():
        if entry.startswith("*"):
            fields |= kube_shape(entry[1:]).fields
        else:
            field, _, shape = entry.partition("=")
            fields[field] = _parse_shape(shape or "string")
    return fields


def _parse_shape(text: str) -> Shape:
    if text[0] in "[{":
        return (ListOf if text[0] == "[" else MapOf)(_parse_shape(text[1:-1]))
    return kube_shape(text) if text[0].isupper() else text
