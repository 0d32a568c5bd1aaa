"""What was agreed to still holds when the controller acts between two requests."""

import pytest
from msgspec import structs

from tests.support.engine.world import World, workflow_of
from tiphys.base.errors import Conflict
from tiphys.local.store.store import SqliteStore
from tiphys.service import deleting
from tiphys.service.consent import CONSENT, Consent, Seen
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow, WorkflowTemplate


def template(image):
    spec = workflow_of({"templates": [{"name": "main", "container": {"image": image}}]}).spec
    return WorkflowTemplate(metadata=ObjectMeta(name="t"), spec=spec)


def run_of(seen, stored):
    world = World({"workflowTemplateRef": {"name": "t"}}, objects=[stored])
    Consent(Seen("WorkflowTemplate", "t", "")).bind(world.workflow, seen)
    return world


def test_a_template_that_changes_before_the_controller_reads_it_is_not_run():
    world = run_of(template("seen"), template("unseen")).play()
    assert (world.workflow.status.phase, world.steps) == ("Failed", {})
    assert "the template t was changed after" in world.workflow.status.message
    assert world.retry().play().workflow.status.phase == "Succeeded"


def test_a_template_that_is_as_it_was_seen_leaves_no_trace():
    stored = template("seen")
    stored.metadata = structs.replace(stored.metadata, labels={"is": "new"})
    workflow = run_of(template("seen"), stored).play().workflow
    assert workflow.status.phase == "Succeeded"
    assert keys.SEEN_TEMPLATE not in workflow.metadata.annotations


class Archiving(SqliteStore):
    """The controller marks a workflow as archived just before a certain read of it."""

    reads_left = -1

    async def get(self, kind, namespace, name):
        self.reads_left -= 1
        if not self.reads_left:
            done = {keys.ARCHIVING_STATUS: "Archived"}
            await self.edit(kind, namespace, name, lambda found: found.metadata.labels.update(done))
        return await super().get(kind, namespace, name)


async def test_a_thorough_deletion_waits_until_no_copy_is_on_its_way(tmp_path, monkeypatch):
    monkeypatch.setattr(deleting, "_POLL_SECONDS", 0)
    store = Archiving(tmp_path)
    for name in ("plain", "thorough"):
        labels = {keys.ARCHIVING_STATUS: "Pending"}
        await store.create(Workflow(metadata=ObjectMeta(name, namespace="n", labels=labels)))
    await deleting.delete_as_seen(store, Workflow, "n", "plain", orphan=False)
    token = CONSENT.set(Consent(is_thorough=True))
    try:
        with pytest.raises(Conflict, match="still being archived"):
            await deleting.delete_as_seen(store, Workflow, "n", "thorough", orphan=False)
        assert len(await store.uids(Workflow)) == 1
        store.reads_left = 3
        await deleting.delete_as_seen(store, Workflow, "n", "thorough", orphan=False)
        assert await store.uids(Workflow) == set()
    finally:
        CONSENT.reset(token)
        store.close()


async def test_a_thorough_deletion_refuses_a_workflow_that_would_run_on(tmp_path):
    store = SqliteStore(tmp_path)
    for name, finalizer in (("held", "example.com/audit"), ("own", keys.ARTIFACT_GC_FINALIZER)):
        metadata = ObjectMeta(name, namespace="n", finalizers=[finalizer])
        await store.create(Workflow(metadata=metadata))
    token = CONSENT.set(Consent(is_thorough=True))
    try:
        with pytest.raises(Conflict, match=r"example\.com/audit would keep held running"):
            await deleting.delete_as_seen(store, Workflow, "n", "held", orphan=False)
        assert not (await store.get(Workflow, "n", "held")).metadata.deletion_timestamp
        await deleting.delete_as_seen(store, Workflow, "n", "own", orphan=False)
        assert (await store.get(Workflow, "n", "own")).metadata.deletion_timestamp
    finally:
        CONSENT.reset(token)
        store.close()
