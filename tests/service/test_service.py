import asyncio
from contextlib import aclosing, closing

import pytest
from msgspec import structs

from tiphys.base.errors import Conflict, NotFound
from tiphys.local.runner.runner import LocalRunner
from tiphys.local.store.store import SqliteStore
from tiphys.operations.requests import Refused, ResubmitOptions, RetryOptions, SubmitOptions
from tiphys.service.backend import ArtifactRequest, LogOptions, Query
from tiphys.service.lifetime import states_until_end
from tiphys.service.service import Service
from tiphys.spec import keys
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.artifact import Artifact, S3Artifact
from tiphys.spec.types.kinds import CronWorkflow, Workflow, WorkflowTemplate
from tiphys.spec.types.status import Node
from tiphys.spec.types.values import Outputs
from tiphys.spec.yaml.reading import decode
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file

SPEC = {"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]}


def made(name, kind=Workflow, spec=SPEC):
    return decode({"kind": kind.__name__, "metadata": {"name": name}, "spec": spec}, kind)


def fail(workflow):
    status = workflow.status
    status.phase, status.started_at = "Failed", "2026-01-01T00:00:00Z"
    status.finished_at = status.started_at
    log = Artifact(name="main-logs", s3=S3Artifact(key="w/main.log"))
    status.nodes["w"] = Node(
        id="w", name="w", type="Pod", phase="Failed", outputs=Outputs(artifacts=[log])
    )


@pytest.fixture
async def store(tmp_path):
    with closing(SqliteStore(tmp_path)) as opened:
        yield opened


@pytest.fixture
async def archive(tmp_path):
    opened = Archive(open_file(tmp_path / "archive.db"))
    yield opened
    await opened.close()


@pytest.fixture
def service(tmp_path, store, archive):
    return Service(
        store,
        LocalRunner(tmp_path, store),
        namespace="ns",
        archive=archive,
        artifact_folder=tmp_path / "artifacts",
    )


async def test_only_what_is_valid_is_stored_and_a_dry_run_stores_nothing(service):
    with pytest.raises(InvalidInput, match="not found"):
        await service.create(made("w", spec={"workflowTemplateRef": {"name": "absent"}}))
    with pytest.raises(InvalidInput, match="is invalid"):
        await service.create(made("W"))
    assert (await service.create(made("w"), dry_run=True)).metadata.namespace == "ns"
    assert (await service.list_page(Workflow, Query())).items == []


async def test_latest_is_the_newest_even_within_one_second(service):
    with pytest.raises(NotFound):
        await service.get(Workflow, "ns", "@latest")
    for name in "acb":
        await service.create(made(name))
    assert (await service.suspend("ns", "@latest")).metadata.name == "b"


async def test_an_update_is_held_to_the_version_that_it_gives(service):
    stale = await service.create(made("t", WorkflowTemplate))
    await service.update(made("t", WorkflowTemplate, SPEC | {"parallelism": 2}))
    with pytest.raises(Conflict):
        await service.update(stale)
    assert (await service.get(WorkflowTemplate, "ns", "t")).spec.parallelism == 2


async def test_a_run_of_a_cron_workflow_belongs_to_it(service):
    cron = await service.create(
        made("c", CronWorkflow, {"schedules": ["@daily"], "workflowSpec": SPEC})
    )
    run = await service.submit_from(CronWorkflow, "ns", "c", SubmitOptions(labels="a=b"))
    assert run.metadata.labels == {keys.CRON_WORKFLOW: "c", "a": "b"}
    assert run.metadata.owner_references[0]["uid"] == cron.metadata.uid
    assert (await service.set_cron_suspended("ns", "c", True)).spec.suspend


async def test_an_instance_sees_and_steers_only_its_own(service, store, tmp_path):
    other = Service(store, LocalRunner(tmp_path, store), namespace="ns", instance_id="blue")
    await service.create(made("plain"))
    await other.create(made("blue"))
    assert [each.metadata.name for each in (await other.list_page(Workflow, Query())).items] == [
        "blue"
    ]
    with pytest.raises(Refused, match="not managed"):
        await other.terminate("ns", "plain")


async def test_a_watch_tells_of_the_workflows_that_match(service):
    await service.create(made("other"))
    await service.create(made("w"))
    async with aclosing(
        service.watch(Query(namespace="ns", field_selector="metadata.name=w"))
    ) as events:
        assert (await anext(events)).type == "ADDED"
        await service.suspend("ns", "other")
        await service.terminate("ns", "w")
        changed = await anext(events)
        assert (changed.type, changed.workflow.spec.shutdown) == ("MODIFIED", "Terminate")
        await service.delete(Workflow, "ns", "w")
        assert (await anext(events)).type == "DELETED"


async def test_waiting_ends_for_a_workflow_that_went_before_the_watch_began(service, monkeypatch):
    monkeypatch.setattr("tiphys.service.lifetime._SILENCE_SECONDS", 0.01)
    states = states_until_end(service, await service.create(made("w")))
    await anext(states)
    await service.delete(Workflow, "ns", "w")
    with pytest.raises(NotFound, match="was deleted"):
        await asyncio.wait_for(anext(states), 30)


async def test_the_log_of_a_pod_that_is_gone_comes_from_its_artifact(service, store, tmp_path):
    await service.create(made("w"))
    await store.edit(Workflow, "ns", "w", fail)
    (tmp_path / "artifacts/w").mkdir(parents=True)
    (tmp_path / "artifacts/w/main.log").write_bytes(b"one\ntwo \xff\nthree")

    async def lines(**options):
        return [entry.text async for entry in service.logs("ns", "w", LogOptions(**options))]

    assert await lines(follow=True) == ["one", "two \ufffd", "three"]
    assert await lines(tail=2, grep="^th|one") == ["three"]
    assert await lines(selector="a=b") == []
    with pytest.raises(Refused, match="invalid pattern"):
        await lines(grep="(")
    with pytest.raises(NotFound, match="no pod"):
        await lines(pod="absent")
    request = ArtifactRequest(namespace="ns", workflow="w", node_id="w", name="main-logs")
    with pytest.raises(Refused, match="not a path inside"):
        await anext(service.read_artifact(structs.replace(request, path="../../../store.db")))


async def test_an_archived_workflow_can_be_found_listed_and_run_again(service, store, archive):
    await service.create(made("w"))
    old = await store.edit(Workflow, "ns", "w", fail)
    await archive.put(old)
    await service.delete(Workflow, "ns", "w")
    assert (await service.get(Workflow, "ns", "w")).metadata.uid == old.metadata.uid
    for bound, count in (("<", 1), (">", 0)):
        query = Query(namespace="ns", field_selector=f"spec.startedAt{bound}2026-06-01T00:00:00Z")
        assert len((await service.list_archived(query)).items) == count
    again = await service.retry_archived(old.metadata.uid, RetryOptions())
    assert (again.metadata.name, again.status.phase, again.status.nodes) == ("w", "", {})
    copy = await service.resubmit_archived(old.metadata.uid, ResubmitOptions())
    assert copy.metadata.labels[keys.RESUBMITTED_FROM] == "w"
