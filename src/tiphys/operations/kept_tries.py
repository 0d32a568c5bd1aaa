"""The form in which an earlier try is kept, and how much of it the annotation takes."""

import zlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct, structs

from tiphys.base.errors import PortError
from tiphys.operations.stored_run import StoredRun, has_steps
from tiphys.operations.tries import EarlierTry, TriesRecord, TrySummary, is_kept, tries_of
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED

# Every save and every list carries the annotation, so it is far smaller than it could be.
LONGEST_RECORD = 32 << 10
_ALL_ANNOTATIONS = 240 << 10  # Kubernetes allows 256 KiB, and the next run adds some.
_LARGEST_IN_RECORD = 8 << 20  # Of one try's JSON. Nothing larger is inflated from an annotation.
_MOST_LISTED = 50
_FORMAT = 1


class _Packed(Struct):
    format: int
    workflow: msgspec.Raw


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
