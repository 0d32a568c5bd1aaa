"""The messages of Argo's protocol for artifact plugins, of the methods that Tiphys calls."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

# A field's number is its place in the list, from 1. A type with "*" is repeated.
_FIELDS = {
    "Plugin": "name:string configuration:string connectionTimeoutSeconds:int32 key:string",
    "Artifact": "name:string path:string mode:int32 from:string plugin:Plugin optional:bool"
    " subPath:string recurseMode:bool fromExpression:string deleted:bool",
    "About": "artifact:Artifact",
    "Load": "artifact:Artifact path:string",
    "Save": "path:string artifact:Artifact",
    "Answer": "yes:bool error:string",
    "Keys": "keys:string* error:string",
    "Chunk": "data:bytes last:bool error:string",
}
# The types of each method's request and of its answers.
_METHODS = {
    "Load": ("Load", "Answer"),
    "Save": ("Save", "Answer"),
    "Delete": ("About", "Answer"),
    "IsDirectory": ("About", "Answer"),
    "ListObjects": ("About", "Keys"),
    "OpenStream": ("About", "Chunk"),
}


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="artifact_plugin", syntax="proto3")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        for number, entry in enumerate(fields.split(), 1):
            field_name, kind = entry.removesuffix("*").split(":")
            label = _Field.LABEL_REPEATED if entry.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _FIELDS:
                field.type, field.type_name = _Field.TYPE_MESSAGE, kind
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


_CLASSES = _classes()
ARTIFACT_FIELDS = frozenset(_CLASSES["Artifact"].DESCRIPTOR.fields_by_name)


def encode_request(method: str, **fields: Any) -> bytes:
    return bytes(_CLASSES[_METHODS[method][0]](**fields).SerializeToString())


def decode_answer(method: str, data: bytes) -> Any:
    return _CLASSES[_METHODS[method][1]].FromString(data)
