"""From plain values or JSON to structs, with the leniency of Go's decoder."""

import base64
import contextlib
import re
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from tiphys.spec.problems import ERROR, InvalidInput, Problem, raise_errors
from tiphys.spec.types.kinds import Resource, Secret
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.shapes import Record, struct_shape
from tiphys.spec.yaml.values import check_extent

R = TypeVar("R", bound=Struct)

# What msgspec would accept and get wrong: a null inside a container, or a spelling that it drops.
_NEEDS_WALK = re.compile(rb'[:,\[]\s*null|"(?:mutex|semaphore|schedule)"\s*:')


class _SpecOnly(Struct):
    spec: Raw = Raw()


def decode(data: bytes | str | dict[str, Any], kind: type[R], *, strict: bool = True) -> R:
    """JSON, or its parsed form, as a struct. Only `strict` refuses unknown fields."""
    try:
        if not strict and (quick := _decode_quickly(data, kind)) is not None:
            return quick
        value = msgspec.json.decode(data) if isinstance(data, bytes | str) else data
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"invalid JSON: {error}") from None
    if value is None:
        raise InvalidInput(f"expected a {kind.__name__}, found null")
    check_extent(value, "")
    conformer = Conformer(ERROR if strict else None)
    result = build(value, kind, conformer)
    raise_errors(conformer.problems)
    return result


def _decode_quickly(data: bytes | str | dict[str, Any], kind: type[R]) -> R | None:
    if kind is Secret:
        return None
    if not isinstance(data, bytes):
        data = data.encode() if isinstance(data, str) else msgspec.json.encode(data)
    with contextlib.suppress(msgspec.ValidationError):
        is_resource = issubclass(kind, Resource)
        written = msgspec.json.decode(data, type=_SpecOnly).spec if is_resource else data
        if not _NEEDS_WALK.search(written):
            return msgspec.json.decode(data, type=kind)
    return None


def build(value: Any, kind: type[R], conformer: Conformer) -> R:
    """As much of the value as fits. The faults are left in `conformer.problems`."""
    record = struct_shape(kind)
    status = None
    if isinstance(value, dict) and isinstance(shape := record.fields.get("status"), Record):
        value = dict(value)
        status = _build_status(value.pop("status", None), shape, conformer)
    fitted = conformer.conform(value, record)
    if issubclass(kind, Resource) and (found := fitted.pop("kind", "")) not in ("", kind.__name__):
        conformer.problems.append(
            Problem(f"expected {kind.__name__}, found {found}", path=("kind",))
        )
    if kind is Secret:
        fitted["data"] = {
            **{key: base64.b64decode(text) for key, text in fitted.get("data", {}).items()},
            **{key: text.encode() for key, text in fitted.get("stringData", {}).items()},
        }
    try:
        result = msgspec.convert(fitted, kind)
    except msgspec.ValidationError as error:
        conformer.problems.append(Problem(str(error)))
        result = kind()
    return result if status is None else msgspec.structs.replace(result, status=status)


def _build_status(value: Any, shape: Record, conformer: Conformer) -> Any:
    """A status is large, and any version of Argo may have written it, so it is never strict."""
    if value is None or shape.struct is None:
        return None
    try:
        return msgspec.convert(value, shape.struct)
    except msgspec.ValidationError:
        lenient = Conformer(None)
        fitted = lenient.conform(value, shape, ("status",))
        conformer.problems += [problem for problem in lenient.problems if problem.is_error]
        return msgspec.convert(fitted, shape.struct)
