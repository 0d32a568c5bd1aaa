"""The newest runs that match, live and archived, from their summaries alone."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec
from msgspec import Struct, structs

from tiphys.ports.archive import WorkflowArchive
from tiphys.server.index.summaries import Entry
from tiphys.server.sites.site import Site
from tiphys.service.selection import Fields, Selection, fields_of
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Phase

_ARCHIVE_PAGE = 1001  # The usual number of runs, and the one that tells whether there are more.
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
    source: Entry | Workflow  # The archive gives a summary.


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
    found = {e.uid: Found(_run(e, False), e.version, e) for e in live[: most + 1]}
    if archive := await site.archive():
        for selection in filter(Selection.fits_archive, selections):
            for each in await _archived(site, archive, selection, most + 1, before):
                found.setdefault(each.run.uid, each)
    # The sort is stable, so runs of one second stay in the order that their source gave.
    ordered = sorted(found.values(), key=lambda each: -each.run.start)
    return ordered[:most], len(ordered) > most


async def _archived(
    site: Site, archive: WorkflowArchive, selection: Selection, most: int, before: int | None
) -> list[Found]:
    query, after = structs.replace(selection.in_archive(), started_before=before), ""
    found: list[Found] = []
    while len(found) < most:
        page = await archive.page(query, limit=min(most, _ARCHIVE_PAGE), after=after)
        found += islice(_not_live(site, page.items), most - len(found))
        if not (after := page.next):
            break
    return found


def _not_live(site: Site, summaries: list[Workflow]) -> Iterator[Found]:
    """A run that is being retried has another phase by now than its copy in the archive."""
    for summary in summaries:
        fields = fields_of(summary)
        entry = site.index.find(fields.namespace, fields.name)
        if entry is None or entry.uid != fields.uid:
            version = f"{summary.metadata.resource_version} {fields.finished_at}"
            yield Found(_run(fields, True), version, summary)


async def resources_of(found: Sequence[Found]) -> list[dict[str, int]]:
    """Each run's `resourcesDuration`."""
    resources = []
    for number, each in enumerate(found, 1):
        source: Entry | Workflow | _Summary = each.source
        if isinstance(source, Entry):
            source = msgspec.json.decode(source.summary(), type=_Summary)
        resources.append(source.status.resources_duration)
        if number % _SUMMARIES_PER_TURN == 0:
            await asyncio.sleep(0)
    return resources


def _start(fields: Fields) -> str:
    return fields.started_at or fields.created_at


def _run(fields: Fields, is_archived: bool) -> Run:
    start, end = whole_seconds(_start(fields)), whole_seconds(fields.finished_at)
    phase = fields.phase or Phase.PENDING
    return Run(fields.namespace, fields.name, fields.uid, phase, start, end, is_archived)


def whole_seconds(timestamp: str | None) -> int:
    """0 for none, and for what someone has edited into no time at all."""
    try:
        return int(to_seconds(timestamp)) if timestamp else 0
    except ValueError:
        return 0
