"""The methods and messages in `table.txt`, as protobuf classes that know their JSON."""

import re
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from msgspec import Struct

INLINED = "*"
WHOLE = "."  # The name of a field whose JSON stands for its message.

_FIELD = re.compile(r"(.+)=(\d+)(?::([\[{]?)([\w.]+)[\]}]?)?(!?)")
_Declared = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "string": _Declared.TYPE_STRING,
    "bytes": _Declared.TYPE_BYTES,
    "json": _Declared.TYPE_BYTES,
    "bool": _Declared.TYPE_BOOL,
    "int32": _Declared.TYPE_INT32,
    "int64": _Declared.TYPE_INT64,
    "uint64": _Declared.TYPE_UINT64,
}


class Field(Struct, frozen=True):
    name: str  # In JSON.
    number: int
    attribute: str  # In the protobuf class.
    type: str  # Of the field, or of each of its items.
    is_list: bool
    is_map: bool
    keeps_zero: bool


class Message(Struct):
    name: str
    by_name: dict[str, Field] = {}
    by_number: dict[int, Field] = {}
    inlined: list[Field] = []


class Method(NamedTuple):
    operation: str  # The ID of its REST route.
    request: str
    reply: str
    body: str  # The field of the request that is the REST body, or "" for all of it.


class Schema:
    def __init__(self, table: str) -> None:
        self.methods: dict[str, Method] = {}  # By their paths.
        self.messages: dict[str, Message] = {}
        for name, text in re.findall(r"(?m)^([^#\s]+):(.*(?:\n .*)*)", table):
            if name.startswith("/"):
                request, reply, *body = text.split()
                operation = name.partition(".")[2].replace("/", "_")
                self.methods[name] = Method(operation, request, reply, "".join(body))
            else:
                self.messages[name] = _message(name, text.split())
        self._pool = descriptor_pool.DescriptorPool()
        self._pool.AddSerializedFile(_descriptors(self.messages).SerializeToString())

    def class_of(self, name: str) -> Any:
        found = self._pool.FindMessageTypeByName(_identifier(name))
        return message_factory.GetMessageClass(found)


@cache
def schema() -> Schema:
    return Schema(files(__package__).joinpath("table.txt").read_text(encoding="utf-8"))


def _message(name: str, words: list[str]) -> Message:
    message = Message(name)
    for word in words:
        match = _FIELD.fullmatch(word)
        assert match, f"{name} has the malformed field {word}"
        spelt, number, bracket, kind, mark = match.groups()
        shape = (bracket == "[", bracket == "{")
        field = Field(spelt, int(number), f"f{number}", kind or "string", *shape, bool(mark))
        message.by_number[field.number] = field
        if spelt == INLINED:
            message.inlined.append(field)
        else:
            message.by_name[spelt] = field
    return message


def _descriptors(messages: dict[str, Message]) -> descriptor_pb2.FileDescriptorProto:
    """In this edition a field is known to be present or absent, and text must be UTF-8."""
    file = descriptor_pb2.FileDescriptorProto(
        name="argo", syntax="editions", edition=descriptor_pb2.EDITION_2023
    )

    def declared(number: int, kind: str, is_repeated: bool = False) -> _Declared:
        return _Declared(
            name=f"f{number}",
            number=number,
            label=_Declared.LABEL_REPEATED if is_repeated else _Declared.LABEL_OPTIONAL,
            type=_SCALARS.get(kind, _Declared.TYPE_MESSAGE),
            type_name=None if kind in _SCALARS else f".{_identifier(kind)}",
        )

    # A map is sent as a list of pairs. Declared as one, it keeps its order.
    fields = [field for message in messages.values() for field in message.by_number.values()]
    for kind in sorted({field.type for field in fields if field.is_map}):
        pair = [declared(1, "string"), declared(2, kind)]
        file.message_type.add(name=_identifier(f"pair.{kind}"), field=pair)
    for name, message in messages.items():
        own = [
            declared(f.number, f"pair.{f.type}" if f.is_map else f.type, f.is_list or f.is_map)
            for f in message.by_number.values()
        ]
        file.message_type.add(name=_identifier(name), field=own)
    return file


def _identifier(name: str) -> str:
    return name.replace(".", "_")
