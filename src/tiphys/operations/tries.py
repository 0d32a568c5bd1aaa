"""A workflow's tries. The first run is try 1, and each `tiphys retry` begins the next.

An earlier try is the whole workflow as it stood before its retry. One machine keeps those in its
store. Elsewhere the annotation `tiphys.io/tries` holds as much of them as fits. `kept_tries` writes
both, and this module has what every reader of a workflow needs.
"""

import re
from typing import TypeVar

import msgspec
from msgspec import Struct

from tiphys.spec import keys
from tiphys.spec.locations import clean_key
from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.status import Node

S = TypeVar("S", bound=Struct)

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


def name_to_read(metadata: ObjectMeta) -> str:
    """What a Backend takes for its logs and artifacts. Argo's server knows no tries."""
    return name_with_try(metadata) if earlier_try(metadata) else metadata.name


def is_kept(node: Node) -> bool:
    """It ran in an earlier try than the one that has it."""
    return node.kept_from_try > 0


def _annotation(metadata: ObjectMeta, key: str, kind: type[S]) -> S | None:
    try:
        return msgspec.json.decode(metadata.annotations[key], type=kind)
    except (KeyError, msgspec.DecodeError):  # One that was edited by hand must not stop a retry.
        return None
