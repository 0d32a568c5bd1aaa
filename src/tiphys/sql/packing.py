"""How workflows and nodes are kept in a row: a format number, then JSON through zlib."""

import zlib
from typing import Any

import msgspec

from tiphys.base.errors import PortError
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.yaml.decoding import decode

_FORMAT = b"\x01"


class DamagedRow(PortError):
    """What a row holds is not what was written."""


def pack(value: Any) -> bytes:
    return compress(msgspec.json.encode(value))


def compress(json: bytes) -> bytes:
    return _FORMAT + zlib.compress(json, 3)


def unpack(data: bytes) -> bytes:
    if not data.startswith(_FORMAT):
        raise PortError(
            f"a row has format {data[:1].hex()}, which a newer Tiphys must have written"
        )
    try:
        return zlib.decompress(data[1:])
    except zlib.error as error:
        raise DamagedRow(f"a row of the database is damaged: {error}") from None


def to_workflow(json: bytes) -> Workflow:
    try:
        return decode(json, Workflow, strict=False)
    except InvalidInput as error:
        raise PortError(f"a stored workflow cannot be read: {error}") from None
