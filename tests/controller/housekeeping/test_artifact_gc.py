from asyncio import sleep

from tests.support.housekeeping import Runner, in_skipped_time
from tiphys.controller.housekeeping.artifact_gc import collect_on_completion
from tiphys.operations.collected import wants_finalizer
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.decoding import decode

ON_DELETION = {"strategy": "OnWorkflowDeletion"}


def workflow_with(strategies, **settings):
    artifacts = [
        {"name": name, "s3": {"key": name}, "artifactGC": {"strategy": strategy}}
        for name, strategy in strategies.items()
    ]
    node = {"id": "n", "type": "Pod", "outputs": {"artifacts": [*artifacts, {"name": "absent"}]}}
    repository = {"artifactRepository": {"s3": {"bucket": "b", "endpoint": "127.0.0.1"}}}
    body = {
        "metadata": {"name": "w", "namespace": "ns", "finalizers": [keys.ARTIFACT_GC_FINALIZER]},
        "spec": {"artifactGC": {"strategy": "OnWorkflowCompletion", **settings}},
        "status": {"nodes": {"n": node}, "artifactRepositoryRef": repository},
    }
    return decode(body, Workflow)


def test_the_finalizer_is_wanted_only_for_an_output_that_will_be_collected():
    plain = {"outputs": {"artifacts": [{"name": "a"}]}}
    never = {"outputs": {"artifacts": [{"name": "a", "artifactGC": {"strategy": "Never"}}]}}
    spec = decode({"artifactGC": ON_DELETION, "templates": [never]}, WorkflowSpec)
    assert not wants_finalizer(spec, [])
    assert not wants_finalizer(WorkflowSpec(), [decode(plain, Template)])
    assert wants_finalizer(spec, [decode({"steps": [[{"inline": plain}]]}, Template)])


async def test_completion_lets_go_of_a_workflow_with_nothing_left():
    workflow, repository = workflow_with({"scratch": "", "result": "Never"}), Runner()
    assert await collect_on_completion(None, repository, workflow) == {"n"}
    assert repository.deleted == [("scratch", "b")]
    outputs = workflow.status.nodes["n"].outputs
    assert [each.name for each in outputs.artifacts if each.deleted] == ["scratch"]
    assert workflow.metadata.finalizers == []


@in_skipped_time
async def test_deletion_takes_what_completion_left_or_failed_to_delete(house):
    workflow = workflow_with({"scratch": "", "result": "OnWorkflowDeletion"})
    repository = house.runner
    repository.is_down = True
    assert await collect_on_completion(house.store, repository, workflow) == set()
    assert "scratch of n: refused" in workflow.status.conditions[0].message
    await house.store.create(workflow)
    house.start()
    await house.store.delete(Workflow, "ns", "w")
    await sleep(30)
    assert await house.names() == ["w"]
    repository.is_down = False
    await sleep(60)
    assert repository.deleted == [("scratch", "b"), ("result", "b")]
    assert await house.names() == []


@in_skipped_time
async def test_artifacts_are_deleted_after_an_outage_of_hours(house):
    house.runner.is_down = True
    await house.store.create(workflow_with({"a": ""}))
    await house.store.delete(Workflow, "ns", "w")
    house.start()
    await sleep(2 * 3600)
    assert await house.names() == ["w"]
    assert house.runner.attempts < 25
    house.runner.is_down = False
    await sleep(15 * 60)
    assert (house.runner.deleted, await house.names()) == ([("a", "b")], [])


@in_skipped_time
async def test_f29_a_repository_that_stays_down_does_not_block_a_forced_deletion(house):
    house.runner.is_down = True
    await house.store.create(workflow_with({"a": ""}, forceFinalizerRemoval=True))
    await house.store.delete(Workflow, "ns", "w")
    house.start()
    await sleep(1)
    assert (house.runner.attempts, await house.names()) == (1, [])
