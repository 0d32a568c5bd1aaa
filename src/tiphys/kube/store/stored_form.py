"""Between the JSON that a cluster holds and our structs.

The CRDs accept anything, so reading gives as much as it can of a malformed object. A struct drops
the fields that it does not know and respells others, so writing starts from the stored JSON.
"""

import base64
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from tiphys.kube.client.watch import read_metadata
from tiphys.kube.store.compression import decompress
from tiphys.spec.problems import InvalidInput
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.spec.types.status import Condition, WorkflowStatus
from tiphys.spec.yaml.decoding import decode

R = TypeVar("R", bound=Resource)

_BULKY = ("nodes", "compressedNodes", "storedTemplates", "storedWorkflowTemplateSpec")
_LONGEST_PROBLEM = 2000

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


def fields_of(body: bytes | Raw) -> dict[str, Raw]:
    """The members of a JSON object, undecoded. Anything else has none."""
    try:
        return _decode_fields(body)
    except (msgspec.DecodeError, RecursionError):
        return {}


def spec_of(body: bytes) -> bytes:
    return bytes(fields_of(body).get("spec", b"{}"))


def is_applied(body: bytes) -> bool:
    """Whether someone manages it by server-side apply, and so relies on its `managedFields`."""
    managers = fields_of(fields_of(body).get("metadata", b"")).get("managedFields", b"")
    return b'"Apply"' in bytes(managers)


def offloaded_version(body: bytes, uid: str) -> str:
    """Which version of offloaded nodes the workflow refers to, if it is the one of that UID."""
    if read_metadata(body).uid != uid:
        return ""
    return _outline_of_status(body).offload_node_status_version


def read_object(body: bytes, kind: type[R]) -> tuple[R, str]:
    """The object with its nodes unpacked, and "". Or what is sound of it, and what is wrong."""
    try:
        resource = decode(body, kind, strict=False)
        if isinstance(resource, Workflow):
            _unpack_nodes(resource.status)
        return resource, ""
    except InvalidInput as error:
        problem = str(error)[:_LONGEST_PROBLEM]
    resource = kind(metadata=read_metadata(body))
    if isinstance(resource, Workflow):
        resource.status = _outline_of_status(body)
        resource.status.conditions = [Condition("SpecError", "True", problem)]
    return resource, problem


def read_summary(body: Raw) -> Workflow:
    """A workflow without its nodes and stored templates, which are skipped, not decoded."""
    if not (fields := fields_of(body)):
        return read_object(bytes(body), Workflow)[0]
    status = fields_of(fields.get("status", b""))
    small = {name: value for name, value in status.items() if name not in _BULKY}
    return read_object(msgspec.json.encode({**fields, "status": small}), Workflow)[0]


def _unpack_nodes(status: WorkflowStatus) -> None:
    if status.compressed_nodes and not status.nodes:
        try:
            content = decompress(base64.b64decode(status.compressed_nodes))
        except ValueError as error:
            raise InvalidInput(f"status.compressedNodes cannot be read: {error}") from None
        wrapped = b'{"status":{"nodes":%b}}' % content
        status.nodes = decode(wrapped, Workflow, strict=False).status.nodes
    status.compressed_nodes = ""


def _outline_of_status(body: bytes) -> WorkflowStatus:
    fields = fields_of(fields_of(body).get("status", b""))

    def text(name: str) -> str:
        with suppress(KeyError, msgspec.DecodeError):
            return msgspec.json.decode(fields[name], type=str)
        return ""

    def moment(name: str) -> str | None:
        with suppress(ValueError):
            to_seconds(text(name))
            return text(name)
        return None

    return WorkflowStatus(
        phase=text("phase"),
        message=text("message"),
        started_at=moment("startedAt"),
        finished_at=moment("finishedAt"),
        offload_node_status_version=text("offloadNodeStatusVersion"),
    )


def with_changes(stored: Any, before: Any, after: Any) -> Any:
    """`stored`, altered only where `after` differs from `before`, which is our reading of it."""
    if before == after:
        return stored
    if not (isinstance(stored, dict) and isinstance(before, dict) and isinstance(after, dict)):
        return after
    result = {name: value for name, value in stored.items() if name in after or name not in before}
    for name, value in after.items():
        if name not in before:
            result[name] = with_changes(stored.get(name), {}, value) if value != {} else value
        elif value != before[name]:
            result[name] = with_changes(stored.get(name), before[name], value)
    return result
