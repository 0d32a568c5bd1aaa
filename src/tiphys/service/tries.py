"""Beginning a workflow's next try, and reading an earlier one."""

import copy
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.operations.kept_tries import LONGEST_RECORD, note_retry, unpack
from tiphys.operations.tries import EarlierTry, earlier_try, is_kept, tries_of
from tiphys.ports.tries import Tries
from tiphys.spec.locations import key_of
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, STEP_TYPES, Node


def as_next_try(
    retry: Callable[[Workflow], object], *, is_stored: bool
) -> Callable[[Workflow], None]:
    def change(workflow: Workflow) -> None:
        # A retry makes new nodes, and leaves the old ones as they are.
        status = structs.replace(workflow.status)
        before = structs.replace(workflow, metadata=copy.deepcopy(workflow.metadata), status=status)
        retry(workflow)
        note_retry(before, workflow, is_stored=is_stored)

    return change


async def retry_and_keep(
    tries: Tries, workflow: ObjectMeta, change: Callable[[Workflow], None], copies: Path | None
) -> Workflow:
    try:
        return await tries.edit_and_keep(workflow.namespace, workflow.name, change, copies)
    finally:
        if copies:  # They are still there if the retry was refused.
            shutil.rmtree(copies, ignore_errors=True)


async def read_try(current: Workflow, number: int, tries: Tries | None) -> Workflow:
    metadata = current.metadata
    record = tries_of(metadata)
    if number == record.number:
        return current
    if not 0 < number < record.number:
        known = "only try 1" if record.number == 1 else f"tries 1 to {record.number}"
        raise NotFound(f"workflow {metadata.name} has no try {number}: it has {known}")

    async def find(wanted: int) -> tuple[Workflow | None, bool]:
        if tries and (stored := await tries.find(metadata, wanted)):
            return stored, True
        content = next((each.content for each in record.earlier if each.number == wanted), b"")
        return unpack(content, is_trusted=False) if content else None, False

    found, has_files = await find(number)
    if found is None:
        reason = (
            "On one machine, earlier tries are deleted with the workflow, and are not archived."
            if tries
            else f"On a cluster, a workflow has {LONGEST_RECORD >> 10} KiB for its earlier tries."
        )
        raise NotFound(f"try {number} of {metadata.name} is not kept. {reason}")
    own, overwritten = set(_keys(found.status.nodes.values())), dict[str, int]()
    for later in range(number + 1, record.number + 1) if own else ():
        state = current if later == record.number else (await find(later))[0]
        written = _keys_written(found, state) if state else _keys(_replaced(found, current))
        overwritten = dict.fromkeys(own.intersection(written), later) | overwritten
    structs.replace(
        earlier_try(found.metadata) or EarlierTry(),
        lost_logs=[] if has_files else [each.id for each in _replaced(found, current)],
        overwritten=overwritten,
    ).write_to(found.metadata)
    return found


def _replaced(earlier: Workflow, later: Workflow) -> Iterator[Node]:
    """The steps of a try whose results a later one no longer has."""
    number, now = tries_of(earlier.metadata).number, later.status.nodes
    for key, node in earlier.status.nodes.items():
        if node.type in STEP_TYPES and not (key in now and 0 < now[key].kept_from_try <= number):
            yield node


def _keys_written(earlier: Workflow, later: Workflow) -> Iterator[str]:
    """A step that has not ended may be writing the keys that it wrote before."""
    own = [n for n in later.status.nodes.values() if n.type in STEP_TYPES and not is_kept(n)]
    old = earlier.status.nodes
    return _keys([*own, *(old[n.id] for n in own if n.phase not in FINISHED and n.id in old)])


def _keys(nodes: Iterable[Node]) -> Iterator[str]:
    artifacts = (each for node in nodes if node.outputs for each in node.outputs.artifacts)
    return filter(None, map(key_of, artifacts))
