"""From the JSON of a REST reply to a protobuf message.

What Argo's types have no place for is left out: a field that only Tiphys has, or a value of the
wrong type that was stored without being checked. So one bad object cannot break a list.
"""

import base64
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, TypeAlias

import msgspec

from tiphys.server.grpc.schema import WHOLE, Field, schema
from tiphys.server.grpc.versions import Version

# From JSON to what a protobuf class is built from. It raises one of _MISFITS.
_Convert: TypeAlias = Callable[[Any], Any]
_MISFITS = (TypeError, ValueError, AttributeError)


def encode(name: str, value: Any, version: Version = Version.ARGO_4) -> bytes:
    data: bytes = schema().class_of(name)(**_converter(name, version)(value)).SerializeToString()
    return data


@cache
def _converter(kind: str, version: Version) -> _Convert:
    if kind in _OWN_JSON:
        return _OWN_JSON[kind]
    if kind == "Cache" and version is not Version.ARGO_4:
        return _cache_of_argo_3 if version is Version.ARGO_3 else lambda _: {}
    message = schema().messages[kind]
    if whole := message.by_name.get(WHOLE):
        attribute, convert = _plan(whole, version)
        return lambda value: {attribute: convert(value)}
    # These are filled on first use, because a message may hold itself.
    plans: dict[str, tuple[str, _Convert]] = {}
    # Most values are strings, so they are spared a call.
    strings = {
        name: field.attribute
        for name, field in message.by_name.items()
        if field.type == "string" and not (field.is_list or field.is_map)
    }
    inlined = [(field.attribute, _converter(field.type, version)) for field in message.inlined]

    def convert_object(value: Any) -> dict[str, Any]:
        if not plans:
            plans.update((name, _plan(field, version)) for name, field in message.by_name.items())
        result = {}
        for name, item in value.items():
            if type(item) is str and name in strings:
                result[strings[name]] = item
            elif item is not None and (plan := plans.get(name)):
                try:
                    result[plan[0]] = plan[1](item)
                except _MISFITS:
                    continue
        for attribute, convert in inlined:
            if part := convert(value):
                result[attribute] = part
        return result

    return convert_object


def _plan(field: Field, version: Version) -> tuple[str, _Convert]:
    convert = _converter(field.type, version)

    def convert_list(items: Any) -> list[Any]:
        if items is not None and type(items) is not list:  # Go writes an empty group of steps so.
            raise TypeError
        return list(map(convert, items or ()))

    def convert_map(items: Any) -> list[Any]:
        return [{"f1": key, "f2": convert(item)} for key, item in items.items()]

    whole = convert_list if field.is_list else convert_map if field.is_map else convert
    return field.attribute, whole


def _cache_of_argo_3(value: Any) -> dict[str, Any]:
    return {"f1": {"f1": encode("LocalObjectReference", value.get("configMap")).decode()}}


def _string(value: Any) -> str:
    """A quantity or a parameter may be written as a number."""
    if type(value) is str:
        return value
    if isinstance(value, dict | list):
        raise TypeError
    return "" if value is None else msgspec.json.encode(value).decode()


def _bool(value: Any) -> bool:
    if type(value) is not bool:
        raise TypeError
    return value


def _integer(least: int, beyond: int) -> _Convert:
    def convert(value: Any) -> int:
        if not least <= value < beyond or value != (whole := int(value)):
            raise ValueError
        return whole

    return convert


def _number_or_string(number: _Convert) -> _Convert:
    return lambda value: {"f1": 1, "f3": value} if type(value) is str else {"f2": number(value)}


@lru_cache(maxsize=1024)
def _time(text: str) -> dict[str, int]:
    moment = datetime.fromisoformat(text)
    return {"f1": int(moment.replace(microsecond=0).timestamp()), "f2": moment.microsecond * 1000}


_int32, _int64 = _integer(-(2**31), 2**31), _integer(-(2**63), 2**63)
_OWN_JSON: dict[str, _Convert] = {
    "string": _string,
    "bool": _bool,
    "int32": _int32,
    "int64": _int64,
    "uint64": _integer(0, 2**64),
    "bytes": base64.b64decode,
    "json": msgspec.json.encode,
    "Time": _time,
    "MicroTime": _time,
    "IntOrString": _number_or_string(_int32),
    "Int64OrString": _number_or_string(_int64),
}
