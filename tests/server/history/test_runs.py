"""Which runs a history has, of the live ones and the archived."""

from types import SimpleNamespace

from tests.support.sql.workflows import finished
from tiphys.server.history.runs import newest_runs, resources_of
from tiphys.server.index.summaries import WorkflowIndex
from tiphys.service.selection import Selection
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file


async def test_archived_runs_are_found_behind_the_copies_of_live_ones(tmp_path):
    """The live ones are being retried, so only their copies match."""
    runs = [finished(f"r{number}", 1000 + number, kept="yes") for number in range(20)]
    for number, run in enumerate(runs):
        run.status.resources_duration = {"cpu": number}
    archive, index = Archive(open_file(tmp_path / "archive.db")), WorkflowIndex(None)
    await archive.put_all(runs)
    for run in runs[3:]:
        run.metadata.labels["kept"] = "yes" if run is runs[3] else "no"
        index.put(run)
    index.loaded.set()

    async def find_archive():
        return archive

    site = SimpleNamespace(index=index, archive=find_archive)
    found, has_older = await newest_runs(site, [Selection("", "kept=yes")], 3, None)
    places = [(each.run.name, each.run.is_archived) for each in found]
    assert (places, has_older) == ([("r3", False), ("r2", True), ("r1", True)], True)
    assert await resources_of(site, found) == [{"cpu": 3}, {"cpu": 2}, {"cpu": 1}]
    await archive.close()
