"""Pages of workflows: the live ones from the index, then the archived ones that are not live."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct, structs

from tiphys.operations.requests import Refused
from tiphys.ports.archive import WorkflowArchive
from tiphys.server import limits
from tiphys.server.index.summaries import Entry, Position, WorkflowIndex
from tiphys.service.selection import Selection
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

_ARCHIVE_BATCH = 200
_UIDS_AT_ONCE = 1000


class Cursor(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where a list goes on. It names a place, so deleting what was listed skips nothing."""

    live: Position | None = None  # The last live workflow that was given.
    archive: str | None = None  # The archive's own token, once the live ones are done.
    skip: int = 0  # How many to pass over from there. Argo's tokens are only this.
    given: int = 0

    @classmethod
    def parse(cls, token: str) -> "Cursor":
        try:
            if not token or token.isdecimal():
                cursor = cls(skip=int(token or 0), given=int(token or 0))
            else:
                cursor = msgspec.json.decode(base64.urlsafe_b64decode(token + "=="), type=cls)
        except (ValueError, msgspec.DecodeError):
            cursor = None
        if cursor is None or not (0 <= cursor.skip < 2**31 and 0 <= cursor.given < 2**31):
            raise Refused("listOptions.continue must be an offset, or come from the page before")
        return cursor

    def token(self) -> str:
        return base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")


class WorkflowPages:
    """Without an index, it lists the archive alone. With `archived_only`, what is no longer live.

    With `whole`, live workflows come with their nodes, and so in short pages. Argo lists the
    archive's copy of a workflow that is still live, and `like_argo` labels it as that copy.
    """

    def __init__(
        self,
        selection: Selection,
        index: WorkflowIndex | None,
        archive: WorkflowArchive | None,
        *,
        whole: Callable[[Entry], Awaitable[msgspec.Raw | None]] | None = None,
        like_argo: bool = False,
        archived_only: bool = False,
    ) -> None:
        self._selection = selection
        self._index = index
        self._archive = archive
        self._whole = whole
        self._archived_only = archived_only
        self._relabels = like_argo and archive is not None

    async def read(self, token: str, limit: int) -> tuple[list[Any], str]:
        """Up to `limit` workflows, and the token for the rest."""
        cursor = Cursor.parse(token)
        live: list[Entry] = []
        skip = cursor.skip
        if self._index and cursor.archive is None and not self._archived_only:
            await self._index.settle()
            room = min(limit, limits.WHOLE_AT_ONCE) if self._whole else limit
            for entry in filter(self._selection.matches, self._index.newest_first(cursor.live)):
                if skip:
                    skip -= 1
                elif len(live) == room:
                    rest = Cursor(live=live[-1].position, given=cursor.given + room)
                    return await self._items_of(live), rest.token()
                else:
                    live.append(entry)
        items = await self._items_of(live)
        place = await self._add_archived(items, limit, cursor.archive or "", skip)
        if place is None:
            return items, ""
        return items, Cursor(archive=place[0], skip=place[1], given=cursor.given + limit).token()

    async def remaining(self, token: str) -> int:
        """How many follow the place of a token."""
        return max(await self.total() - Cursor.parse(token).given, 1) if token else 0

    async def total(self) -> int:
        live = (
            list(filter(self._selection.matches, self._index.newest_first())) if self._index else []
        )
        if self._archive is None:
            return 0 if self._archived_only else len(live)
        query = self._selection.in_archive()
        total = await self._archive.count(query)
        # One that was retried has lost the label, and still has its earlier copy in the archive.
        uids = [e.uid for e in live if e.labels.get(keys.ARCHIVING_STATUS) != keys.ARCHIVED]
        for start in range(0, len(uids), _UIDS_AT_ONCE):
            some = tuple(uids[start : start + _UIDS_AT_ONCE])
            total += len(some) - await self._archive.count(structs.replace(query, uids=some))
        return max(total - len(live), 0) if self._archived_only else total

    async def _items_of(self, entries: list[Entry]) -> list[Any]:
        if self._whole is None:
            return [self._item_of(entry, None) for entry in entries]
        return list(map(self._item_of, entries, await asyncio.gather(*map(self._whole, entries))))

    def _item_of(self, entry: Entry, whole: msgspec.Raw | None) -> Any:
        text = whole or entry.summary()
        if self._relabels and entry.labels.get(keys.ARCHIVING_STATUS) == keys.ARCHIVED:
            parts = msgspec.json.decode(text, type=dict[str, msgspec.Raw])  # Nodes stay unread.
            bare = Workflow(metadata=msgspec.json.decode(parts["metadata"], type=ObjectMeta))
            return msgspec.Raw(msgspec.json.encode(parts | {"metadata": _persisted(bare).metadata}))
        return text

    async def _add_archived(
        self, items: list[Any], limit: int, after: str, skip: int
    ) -> tuple[str, int] | None:
        if self._archive is None:
            return None
        query = self._selection.in_archive()
        if self._index is None:
            page = await self._archive.page(query, limit=limit, after=after, offset=skip)
            items += map(_persisted, page.items)
            return (page.next, 0) if page.next else None
        while True:
            page = await self._archive.page(query, limit=_ARCHIVE_BATCH, after=after)
            for number, workflow in enumerate(w for w in page.items if not self._is_live(w)):
                if skip:
                    skip -= 1
                elif len(items) == limit:
                    return after, number
                else:
                    items.append(_persisted(workflow))
            if not (after := page.next):
                return None

    def _is_live(self, workflow: Workflow) -> bool:
        metadata = workflow.metadata
        entry = self._index.find(metadata.namespace, metadata.name) if self._index else None
        return entry is not None and entry.uid == metadata.uid


def _persisted(workflow: Workflow) -> Workflow:
    """Clients tell by this label that a workflow came from the archive."""
    workflow.metadata.labels[keys.ARCHIVING_STATUS] = keys.PERSISTED
    return workflow
