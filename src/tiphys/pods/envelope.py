"""The launcher's report, as it arrives in a termination message or a WorkflowTaskResult.

An envelope is "tiphys1 CHECKSUM BODY". The body is the report's JSON, or that deflated and in
base64. The step can write any of it, so nothing here is trusted to be well formed.
"""

import base64
import zlib
from typing import Annotated

import msgspec

from tiphys.ports.task import Outcome
from tiphys.spec.types.base import Frozen

_MARK = "tiphys1 "
_INFLATED_BYTES = 32 << 20  # A bound on what one pod can make the controller allocate.


_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 48)]


class Used(Frozen, frozen=True):
    """`launcher/usage.go` explains it."""

    ms: _Count = 0
    cpu_ms: _Count = 0
    peak_kib: _Count = 0
    is_bound: bool = False


class Envelope(Frozen, frozen=True):
    message: str = ""  # The command's own termination message, or why it did not run.
    error: str = ""  # Why outputs are missing.
    interrupted: bool = False  # It was told to stop before the command had ended.
    parameters: dict[str, str] = {}
    result: str | None = None
    outcome: Outcome | None = None  # The executor's.
    stored: str = ""  # The SHA-256 of the whole envelope, which is in a WorkflowTaskResult.
    oversized_result: int = 0  # The size of a result that is left out.
    why_no_result: str = ""
    used: Used | None = None


_decode = msgspec.json.Decoder(Envelope).decode


def unseal(text: str) -> Envelope | None:
    """The report, or None if the text is not a whole one."""
    if not text.startswith(_MARK):
        return None
    checksum, _, rest = text[len(_MARK) :].partition(" ")
    body = rest.encode()
    if checksum != f"{zlib.crc32(body):08x}":
        return None
    try:
        if not body.startswith(b"{"):
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            body = inflater.decompress(base64.b64decode(body), _INFLATED_BYTES)
        return _decode(body)
    except (ValueError, zlib.error, msgspec.DecodeError, RecursionError):
        return None


def with_checksum(body: bytes) -> str:
    return f"{_MARK}{zlib.crc32(body):08x} {body.decode()}"


def looks_sealed(text: str) -> bool:
    return text.startswith(_MARK)
