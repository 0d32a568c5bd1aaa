import json
from asyncio import sleep

import pytest

from tests.support.housekeeping import SPEC, in_skipped_time, raising
from tiphys.base.errors import PortError
from tiphys.ports.archive import ArchiveQuery
from tiphys.spec import keys
from tiphys.spec.config.settings import Config, RetentionPolicy
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file


async def add_finished(house, name, phase="Succeeded", *, spec=SPEC, labels=None, **ending):
    await house.add(Workflow, name, spec, labels=labels or {})
    await house.finish(name, phase, **ending)


@in_skipped_time
async def test_f2_ttls_are_kept_from_metadata_alone(house):
    await add_finished(house, "before", ttl=100)
    house.start()
    await house.add(Workflow, "during", SPEC)
    await house.add(Workflow, "kept", SPEC)
    await sleep(1)
    await house.finish("during", ttl=200)
    await house.finish("kept")
    await sleep(98)
    assert await house.names() == ["before", "during", "kept"]
    await sleep(2)
    assert await house.names() == ["during", "kept"]
    await sleep(101)
    assert await house.names() == ["kept"]
    assert set(house.faulty.calls) == {"delete Workflow"}


@pytest.mark.parametrize(("count", "calls"), [(1, "get Workflow"), (30, "list Workflow")])
@in_skipped_time
async def test_f2_what_argo_finished_expires_too(house, count, calls):
    ttl = {"secondsAfterSuccess": 10, "secondsAfterCompletion": 100}
    for number in range(count):
        await add_finished(house, f"good-{number}", spec=SPEC | {"ttlStrategy": ttl})
    await add_finished(house, "bad", "Failed", spec=SPEC | {"ttlStrategy": ttl})
    await add_finished(house, "kept")
    house.start()
    await sleep(20)
    assert await house.names() == ["bad", "kept"]
    await sleep(100)
    assert await house.names() == ["kept"]
    assert set(house.faulty.calls) == {calls, "delete Workflow"}


@in_skipped_time
async def test_f30_a_workflow_retried_as_it_expires_is_not_deleted(house):
    def retry(workflow):
        workflow.metadata.labels[keys.COMPLETED] = "false"

    await add_finished(house, "retried", ttl=10)
    house.faulty.before["delete Workflow"] = lambda: house.store.edit(
        Workflow, "ns", "retried", retry
    )
    house.start()
    await sleep(600)
    assert await house.names() == ["retried"]
    assert house.faulty.calls["delete Workflow"] == 1


@in_skipped_time
async def test_f31_a_name_used_again_does_not_inherit_an_expiry(house):
    await add_finished(house, "same", ttl=10)
    house.start()
    await sleep(5)
    await house.store.delete(Workflow, "ns", "same")
    await add_finished(house, "same")
    await sleep(600)
    assert await house.names() == ["same"]


@in_skipped_time
async def test_f30_ttl_0_waits_for_an_archive_that_is_down(house):
    blocker = house.home / "archive.db"
    blocker.mkdir()
    house.archive = Archive(open_file(house.home / "archive.db"))
    house.settings.replace(Config(persistence={"archive": True, "archiveTTL": "1h"}))
    await add_finished(house, "precious", ttl=0, archive=True)
    await add_finished(house, "other", ttl=0)
    house.start()
    await sleep(300)
    assert await house.names() == ["precious"]
    assert house.faulty.calls["get Workflow"] == 1

    blocker.rmdir()
    await sleep(100)
    assert await house.names() == []
    assert (await house.archive.find("ns", "precious")).spec.entrypoint == "main"
    await sleep(3600)
    assert await house.archive.count(ArchiveQuery()) == 0
    await house.archive.close()


@in_skipped_time
async def test_the_label_selector_chooses_what_is_archived(house):
    house.archive = Archive(open_file(house.home / "archive.db"))
    house.settings.replace(
        Config(persistence={"archiveLabelSelector": {"matchLabels": {"keep": "yes"}}})
    )
    await add_finished(house, "wanted", labels={"keep": "yes"}, archive=True)
    await add_finished(house, "unwanted", archive=True)
    house.start()
    await sleep(5)
    live = (await house.store.list(Workflow)).items
    marks = {each.metadata.name: each.metadata.labels.get(keys.ARCHIVING_STATUS) for each in live}
    assert marks == {"wanted": "Archived", "unwanted": None}
    assert await house.archive.count(ArchiveQuery()) == 1
    await house.archive.close()


@in_skipped_time
async def test_the_retention_policy_keeps_the_newest_of_each_phase(house):
    house.start()
    for name in ["s1", "f1", "s2", "e1", "f2", "s3"]:
        await add_finished(house, name, {"s": "Succeeded", "f": "Failed", "e": "Error"}[name[0]])
        await sleep(1)
    await house.add(Workflow, "running", SPEC)
    house.settings.replace(Config(retention_policy=RetentionPolicy(completed=2, failed=1)))
    await sleep(20)
    assert await house.names() == ["f2", "running", "s2", "s3"]


@in_skipped_time
async def test_f4d_an_unreadable_workflow_holds_up_no_other(house):
    await house.add(Workflow, "odd", SPEC, annotations={keys.EXPIRES_AT: "soon"})
    await house.finish("odd", "Bogus")
    await add_finished(house, "plain", ttl=5)
    house.faulty.before["get Workflow"] = raising(PortError("malformed"))
    house.start()
    await sleep(3600)
    assert await house.names() == ["odd"]
    assert house.faulty.calls["get Workflow"] < 70


@in_skipped_time
async def test_cache_entries_go_when_nothing_hits_them(house, monkeypatch):
    monkeypatch.setenv("CACHE_GC_PERIOD", "10s")
    entry = {
        age: json.dumps({"lastHitTimestamp": to_timestamp(house.clock() - age)}) for age in (0, 99)
    }
    for name, kind, data in [
        ("mixed", "Cache", {"new": entry[0], "old": entry[99], "junk": "[]"}),
        ("stale", "Cache", {"old": entry[99]}),
        ("values", "Parameter", {"old": entry[99]}),
    ]:
        meta = ObjectMeta(name=name, namespace="ns", labels={keys.CONFIG_MAP_TYPE: kind})
        await house.store.create(ConfigMap(metadata=meta, data=data))
    house.start()
    await sleep(15)
    assert await house.names(ConfigMap) == ["mixed", "values"]
    assert set((await house.store.get(ConfigMap, "ns", "mixed")).data) == {"new", "junk"}
