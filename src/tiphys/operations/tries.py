"""A workflow's tries. The first run is try 1, and each `tiphys retry` begins the next.

An earlier try is the whole workflow as it stood before its retry. One machine keeps those in its
store. Elsewhere the annotation `tiphys.io/tries` holds as much of them as fits.
"""

import re
import zlib
from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from tiphys.base.errors import PortError
from tiphys.operations.stored_run import StoredRun, has_steps
from tiphys.spec import keys
from tiphys.spec.locations import clean_key
from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node

S = TypeVar("S", bound=Struct)

# Every save and every list carries the annotation, so it is far smaller than it could be.
LONGEST_RECORD = 32 << 10
_ALL_ANNOTATIONS = 240 << 10  # Kubernetes allows 256 KiB, and the next run adds some.
_LARGEST_IN_RECORD = 8 << 20  # Of one try's JSON. Nothing larger is inflated from an annotation.
_MOST_LISTED = 50
_FORMAT = 1
_NAME_WITH_TRY = re.compile(r"(.+)@([0-9]{1,9})")


class TrySummary(Struct, frozen=True, rename="camel", omit_defaults=True):
    number: int
    phase: str
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    content: bytes = b""  # From `pack`, unless the store has it or there was no room.


class TriesRecord(Struct, frozen=True, kw_only=True):
    version: int = _FORMAT
    number: int = 1  # Of the try that the workflow itself is.
    earlier: list[TrySummary] = []  # The latest ones, oldest first.


class EarlierTry(Struct, frozen=True, rename="camel", kw_only=True, omit_defaults=True):
    """What marks a workflow that was read as an earlier try, and says what is gone of it."""

    is_partial: bool = False  # It has only the steps that ran again, and what holds them.
    lost_logs: list[str] = []  # The IDs of the nodes whose pods are no longer theirs.
    overwritten: dict[str, int] = {}  # By an artifact's key, the first later try that wrote it.

    def write_to(self, metadata: ObjectMeta) -> None:
        metadata.annotations[keys.EARLIER_TRY] = msgspec.json.encode(self).decode()

    def overwriter_of(self, key: str) -> int | None:
        """Also for the key of a file in a folder."""
        folders = (each for each in self.overwritten if key.startswith(f"{clean_key(each)}/"))
        return self.overwritten.get(key) or self.overwritten.get(next(folders, ""))


class _Packed(Struct):
    format: int
    workflow: msgspec.Raw


def split_try(name: str) -> tuple[str, int | None]:
    """The parts of `NAME@NUMBER`, or else the name and None."""
    found = _NAME_WITH_TRY.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, None)


def tries_of(metadata: ObjectMeta) -> TriesRecord:
    record = _annotation(metadata, keys.TRIES, TriesRecord)
    return record if record and record.version == _FORMAT else TriesRecord()


def earlier_try(metadata: ObjectMeta) -> EarlierTry | None:
    """None for a workflow as it is now."""
    return _annotation(metadata, keys.EARLIER_TRY, EarlierTry)


def name_with_try(metadata: ObjectMeta) -> str:
    """What names exactly this try. A workflow that was never retried needs no number."""
    is_one_of_several = keys.TRIES in metadata.annotations or earlier_try(metadata)
    return f"{metadata.name}@{tries_of(metadata).number}" if is_one_of_several else metadata.name


def is_kept(node: Node) -> bool:
    """It ran in an earlier try than the one that has it."""
    return node.kept_from_try > 0


def pack(workflow: Workflow) -> bytes:
    """A try as it is kept, without the contents of those before it."""
    metadata, record = workflow.metadata, tries_of(workflow.metadata)
    bulk = (
        keys.DISCARDED_ARTIFACTS,
        keys.WORKERS,
        "kubectl.kubernetes.io/last-applied-configuration",
    )
    annotations = {key: value for key, value in metadata.annotations.items() if key not in bulk}
    annotations[keys.TRIES] = _text(TriesRecord(number=record.number))
    alone = structs.replace(workflow, metadata=structs.replace(metadata, annotations=annotations))
    content = msgspec.Raw(msgspec.json.encode(alone))
    return zlib.compress(msgspec.json.encode(_Packed(_FORMAT, content)))


def unpack(content: bytes, *, is_trusted: bool) -> Workflow:
    try:
        text = zlib.decompressobj().decompress(content, 0 if is_trusted else _LARGEST_IN_RECORD)
        packed = msgspec.json.decode(text, type=_Packed)
        if packed.format != _FORMAT:
            raise PortError("the earlier try was kept by another version of Tiphys")
        return msgspec.json.decode(packed.workflow, type=Workflow)
    except (zlib.error, msgspec.DecodeError) as error:
        raise PortError(f"the earlier try cannot be read: {error}") from None


def note_retry(before: Workflow, after: Workflow, *, is_stored: bool) -> None:
    """Make `after` the try that follows `before`, whose content the store may have taken."""
    record, status = tries_of(before.metadata), before.status
    for node in after.status.nodes.values():
        stands = node.phase in FINISHED and not has_steps(node)
        node.kept_from_try = (node.kept_from_try or record.number) if stands else 0
    last = TrySummary(record.number, status.phase, status.started_at, status.finished_at)
    older = record.earlier[1 - _MOST_LISTED :]
    annotations = after.metadata.annotations
    others = sum(len(f"{k}{v}".encode()) for k, v in annotations.items() if k != keys.TRIES)
    room = min(LONGEST_RECORD, _ALL_ANNOTATIONS - others)

    def text_with(newest: TrySummary) -> str:
        """The oldest contents make room first."""
        earlier = [*older, newest]
        for index, each in enumerate(earlier):
            text = _text(TriesRecord(number=record.number + 1, earlier=earlier))
            if len(text) <= room or each is newest:
                break
            earlier[index] = structs.replace(each, content=b"")
        return text

    for version in () if is_stored else _ever_smaller(before, after):
        if len(msgspec.json.encode(version)) < _LARGEST_IN_RECORD:
            text = text_with(structs.replace(last, content=pack(version)))
            if len(text) <= room:
                break
    else:
        text = text_with(last)
    annotations[keys.TRIES] = text


def _ever_smaller(before: Workflow, after: Workflow) -> Iterable[Workflow]:
    yield before
    now = after.status.nodes
    replaced = (key for key in before.status.nodes if key not in now or not is_kept(now[key]))
    run = StoredRun(before)
    wanted = run.with_holders(key for key in replaced if not has_steps(run.nodes[key]))
    nodes = {
        key: structs.replace(
            node,
            children=[child for child in node.children or () if child in wanted] or None,
            outbound_nodes=None,
        )
        for key, node in run.nodes.items()
        if key in wanted
    }
    metadata = structs.replace(before.metadata, annotations=dict(before.metadata.annotations))
    EarlierTry(is_partial=True).write_to(metadata)
    status = structs.replace(before.status, nodes=nodes, task_results_completion_status={})
    yield structs.replace(before, metadata=metadata, status=status)


def _text(record: TriesRecord) -> str:
    return msgspec.json.encode(record).decode()


def _annotation(metadata: ObjectMeta, key: str, kind: type[S]) -> S | None:
    try:
        return msgspec.json.decode(metadata.annotations[key], type=kind)
    except (KeyError, msgspec.DecodeError):  # One that was edited by hand must not stop a retry.
        return None
