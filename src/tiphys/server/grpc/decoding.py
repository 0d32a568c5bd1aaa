"""From a protobuf message to the JSON that Argo's Go client sends for it over REST."""

import base64
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from tiphys.server.grpc.schema import INLINED, WHOLE, Field, schema
from tiphys.server.grpc.versions import Version
from tiphys.spec.limits import MAX_VALUES
from tiphys.spec.problems import InvalidInput
from tiphys.spec.yaml.values import TOO_MANY

_EPOCH = datetime.fromtimestamp(0, UTC)


def decode(name: str, data: bytes) -> tuple[Any, Version]:
    """The JSON, and whose it is. The parser limits the depth, and skips unknown fields."""
    reader = _Reader()
    try:
        return reader.message(name, schema().class_of(name).FromString(data)), reader.version
    except (DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidInput(f"invalid {name}: {error}") from None


class _Reader:
    def __init__(self) -> None:
        self._messages = schema().messages
        self._room = MAX_VALUES
        self.version = Version.EITHER

    def message(self, name: str, parsed: Any) -> Any:
        match name:
            case "Time" | "MicroTime":
                return _time(parsed, has_fraction=name == "MicroTime")
            case "IntOrString" | "Int64OrString":
                return parsed.f3 if parsed.f1 else parsed.f2
            case "Cache" if text := parsed.f1.f1:
                # No name starts with a line feed, which is how a message's first field does.
                self.version = Version.ARGO_3 if text.startswith("\n") else Version.ARGO_4
                if self.version is Version.ARGO_3:
                    text = schema().class_of("LocalObjectReference").FromString(text.encode()).f1
                return {"configMap": {"name": text}}
        message, result = self._messages[name], dict[str, Any]()
        if whole := message.by_name.get(WHOLE):
            return self._field(whole, getattr(parsed, whole.attribute))
        for descriptor, held in parsed.ListFields():
            field = message.by_number[descriptor.number]
            value = self._field(field, held)
            if field.name == INLINED:
                result |= value
            # Go sends every field that is not a pointer, but leaves most zeros out of its JSON.
            elif value is not None and (value or field.keeps_zero or field.type in self._messages):
                result[field.name] = value
        return result

    def _field(self, field: Field, held: Any) -> Any:
        self._room -= len(held) if field.is_list or field.is_map else 1
        if self._room < 0:
            raise ValueError(TOO_MANY)
        if field.is_list:
            return [self._value(field.type, item) for item in held]
        if field.is_map:
            return {pair.f1: self._value(field.type, pair.f2) for pair in held}
        return self._value(field.type, held)

    def _value(self, kind: str, held: Any) -> Any:
        if kind in self._messages:
            return self.message(kind, held)
        if kind == "json":  # It is checked, and kept as it is spelt.
            return msgspec.json.decode(held.decode(), type=msgspec.Raw) if held else None
        return base64.b64encode(held).decode() if kind == "bytes" else held


def _time(parsed: Any, *, has_fraction: bool) -> str | None:
    if not parsed.ListFields():
        return None
    moment = _EPOCH + timedelta(seconds=parsed.f1, microseconds=parsed.f2 // 1000)
    text = moment.isoformat(timespec="microseconds" if has_fraction else "seconds")
    return text.replace("+00:00", "Z")
