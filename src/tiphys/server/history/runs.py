"""The newest runs that match, live and archived, from their summaries alone."""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec import Struct, structs

from tiphys.ports.archive import ArchivedRun, ArchiveQuery, WorkflowArchive
from tiphys.server.index.summaries import Entry
from tiphys.server.sites.site import Site
from tiphys.service.selection import Selection
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.status import Phase

_SUMMARIES_PER_TURN = 200


class Run(Struct, rename="camel", gc=False):
    namespace: str
    name: str
    uid: str
    phase: str
    start: int  # When it was created, if it has not started.
    end: int
    is_archived: bool


class Found(Struct):
    run: Run
    version: str
    entry: Entry | None = None  # Of one that is live.


class _Status(Struct, rename="camel"):
    resources_duration: dict[str, int] = {}


class _Summary(Struct):
    status: _Status = msgspec.field(default_factory=_Status)


async def newest_runs(
    site: Site, selections: Sequence[Selection], most: int, before: int | None
) -> tuple[list[Found], bool]:
    """Those of any of the selections that started before a time, and whether there are more."""
    await site.index.settle()
    bound = "~" if before is None else to_timestamp(before)
    live = sorted(
        (
            entry
            for entry in site.index.newest_first()
            if any(selection.matches(entry) for selection in selections) and _start(entry) < bound
        ),
        key=lambda entry: (_start(entry), entry.arrival),
        reverse=True,
    )
    found = {e.uid: Found(_live_run(e), e.version, e) for e in live[: most + 1]}
    if archive := await site.archive():
        for selection in filter(Selection.fits_archive, selections):
            query = structs.replace(selection.in_archive(), started_before=before)
            for each in await _archived(site, archive, query, most + 1):
                found.setdefault(each.uid, _as_found(each))
    # The sort is stable, so runs of one second stay in the order that their source gave.
    ordered = sorted(found.values(), key=lambda each: -each.run.start)
    return ordered[:most], len(ordered) > most


async def _archived(
    site: Site, archive: WorkflowArchive, query: ArchiveQuery, most: int
) -> list[ArchivedRun]:
    """Those that are not live. One that is being retried has another phase than its copy has."""

    def is_gone(run: ArchivedRun) -> bool:
        entry = site.index.find(run.namespace, run.name)
        return entry is None or entry.uid != run.uid

    limit = 2 * most  # The newest are often live too.
    while True:
        runs = await archive.runs(query, limit)
        if len(gone := list(filter(is_gone, runs))) >= most or len(runs) < limit:
            return gone[:most]
        limit *= 4


async def resources_of(site: Site, found: Sequence[Found]) -> list[dict[str, int]]:
    """Each run's `resourcesDuration`."""
    resources: dict[str, dict[str, int]] = {}
    for first in range(0, len(found), _SUMMARIES_PER_TURN):
        some = found[first : first + _SUMMARIES_PER_TURN]
        for entry in (each.entry for each in some if each.entry):
            status = msgspec.json.decode(entry.summary(), type=_Summary).status
            resources[entry.uid] = status.resources_duration
        uids = tuple(each.run.uid for each in some if not each.entry)
        if uids and (archive := await site.archive()):
            page = await archive.page(ArchiveQuery(uids=uids), limit=len(uids))
            resources |= {each.metadata.uid: each.status.resources_duration for each in page.items}
        await asyncio.sleep(0)
    return [resources.get(each.run.uid, {}) for each in found]


def _start(entry: Entry) -> str:
    return entry.started_at or entry.created_at


def _live_run(entry: Entry) -> Run:
    start, end = whole_seconds(_start(entry)), whole_seconds(entry.finished_at)
    phase = entry.phase or Phase.PENDING
    return Run(entry.namespace, entry.name, entry.uid, phase, start, end, False)


def _as_found(row: ArchivedRun) -> Found:
    run = Run(row.namespace, row.name, row.uid, row.phase, row.started_at, row.finished_at, True)
    # A retry replaces the copy, and has other times.
    return Found(run, f"{row.phase} {row.started_at} {row.finished_at}")


def whole_seconds(timestamp: str | None) -> int:
    """0 for none, and for what someone has edited into no time at all."""
    try:
        return int(to_seconds(timestamp)) if timestamp else 0
    except ValueError:
        return 0
