"""What Argo's clients expect of the objects that a controller writes."""

import asyncio

import pytest

from tests.support.simulator.cluster import NAMESPACE
from tests.support.simulator.objects import Refusal
from tests.support.simulator.workflows import MUTEX, fan_out, simulated, single, step
from tiphys.spec import keys

CLAIM = {"metadata": {"name": "work"}, "spec": {"accessModes": ["ReadWriteOnce"]}}


def versions_of(cluster, name):
    seen = []

    def see(old, new):
        if new and new["metadata"]["name"] == name:
            seen.append(new.get("status", {}))

    cluster.objects.observers["workflows"].append(see)
    return seen


@pytest.mark.parametrize("lag", [0, 30])
@pytest.mark.parametrize("with_finalizers", [False, True])
@simulated
async def test_a_pod_deleted_before_it_had_a_node_is_made_again(cluster, with_finalizers, lag):
    cluster.kubelet.is_full = True
    cluster.network.watch_lag = lambda plural: lag
    cluster.submit("w", single(step()))
    cluster.start_replica()
    await asyncio.sleep(40)
    cluster.life("w").force_delete(with_finalizers=with_finalizers)
    cluster.kubelet.is_full = False
    await cluster.settle()
    assert cluster.phase("w") == "Succeeded"
    assert "failedPodRestarts" not in cluster.nodes("w")["w"]


@simulated
async def test_a_deleted_workflow_runs_on_while_a_finalizer_holds_it(cluster):
    spec = fan_out(3, step("for=50"), parallelism=1)
    cluster.submit("w", spec, metadata={"name": "w", "finalizers": ["example.com/hold"]})
    first = cluster.start_replica()
    await asyncio.sleep(20)
    cluster.delete("w")
    await asyncio.sleep(20)
    await cluster.shut_down(first)
    await asyncio.sleep(60)  # A step ends while there is no controller.
    cluster.start_replica()
    await cluster.wait_for(lambda: cluster.phase("w") == "Succeeded")
    cluster.objects.patch("workflows", (NAMESPACE, "w"), {"metadata": {"finalizers": None}})
    await cluster.settle()


@simulated
async def test_a_deleted_workflow_that_only_awaits_artifact_gc_ends_as_failed(cluster):
    seen = versions_of(cluster, "w")
    metadata = {"name": "w", "finalizers": [keys.ARTIFACT_GC_FINALIZER]}
    patch = cluster.objects.replace

    def keep_the_finalizer(plural, key, body):
        if plural == "workflows" and not body["metadata"].get("finalizers") and not is_free:
            raise Refusal(500, "InternalError", "not yet")
        return patch(plural, key, body)

    is_free, cluster.objects.replace = False, keep_the_finalizer
    cluster.submit("w", single(step("for=5000")), metadata=metadata)
    cluster.start_replica()
    await asyncio.sleep(20)
    cluster.life("w").is_disturbed = True
    cluster.delete("w")
    await cluster.wait_for(lambda: cluster.phase("w") == "Failed")
    is_free = True
    await cluster.settle()
    assert (seen[-1]["message"], seen[-1]["nodes"]["w"]["phase"]) == (
        "the workflow was deleted",
        "Failed",
    )


@simulated
async def test_a_workflow_is_pending_only_with_a_reason(cluster):
    cluster.configure(namespaceParallelism=1)
    first, second = versions_of(cluster, "first"), versions_of(cluster, "second")
    cluster.start_replica()
    cluster.submit("first", single(step("for=50")))
    await asyncio.sleep(20)
    cluster.submit("second", single(step()))
    await cluster.settle()
    assert "Pending" not in [status.get("phase") for status in first]
    assert {status["message"] for status in second if status.get("phase") == "Pending"} == {
        "Workflow processing has been postponed because too many workflows are already running"
    }


@simulated
async def test_a_node_names_its_lock_from_the_first_write(cluster):
    seen = versions_of(cluster, "w")
    cluster.start_replica()
    cluster.submit("w", fan_out(2, step(synchronization=MUTEX)))
    await cluster.settle()
    nodes = next(status["nodes"] for status in seen if status.get("phase")).values()
    messages = [node["message"] for node in nodes if node["type"] == "Pod"]
    assert messages == [f"Waiting for {NAMESPACE}/Mutex/m lock"] * 2


@pytest.mark.parametrize("is_restarted", [False, True])
@simulated
async def test_each_node_has_the_duration_of_the_last_success(cluster, is_restarted):
    cluster.put_template("t", fan_out(2, step("for=30"), parallelism=1))
    replica = cluster.start_replica()
    cluster.submit("old", {"workflowTemplateRef": {"name": "t"}})
    await cluster.settle()
    if is_restarted:
        await cluster.shut_down(replica)
        cluster.start_replica()
    cluster.submit("new", {"workflowTemplateRef": {"name": "t"}})
    await cluster.settle()
    nodes = cluster.nodes("new")
    assert 60 <= nodes["new"]["estimatedDuration"] <= cluster.status("new")["estimatedDuration"]
    assert 30 <= nodes["s(1:1)"]["estimatedDuration"] < 40


@simulated
async def test_a_claim_that_is_refused_ends_the_workflow_before_any_step(cluster):
    create = cluster.objects.create

    def refuse(plural, *rest):
        if plural == "persistentvolumeclaims":
            raise Refusal(422, "Invalid", "unsupported access mode")
        return create(plural, *rest)

    cluster.objects.create = refuse
    cluster.start_replica()
    cluster.submit("w", single(step(), volumeClaimTemplates=[CLAIM]))
    await cluster.settle()
    assert (cluster.phase("w"), cluster.nodes("w")) == ("Error", {})
    assert cluster.status("w")["message"].startswith("pvc create error: unsupported access mode")


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ("step", "error in entry template execution: "),
        ("bye", "error in exit template execution : "),
    ],
)
@simulated
async def test_a_pod_that_cannot_be_built_is_blamed_on_its_template(cluster, broken, words):
    templates = {"step": step(), "bye": step(name="bye")}
    templates[broken]["container"]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    cluster.start_replica()
    cluster.submit("w", {"entrypoint": "step", "onExit": "bye", "templates": [*templates.values()]})
    await cluster.settle()
    assert cluster.phase("w") == "Error"
    assert cluster.status("w")["message"] == f"{words}volume 'v' not found in workflow spec"
    assert cluster.status("w")["artifactGCStatus"] == {"notSpecified": True}


@pytest.mark.parametrize(("may_watch", "phase"), [(True, "Pending"), (False, "Running")])
@simulated
async def test_a_namespaced_controller_follows_the_namespaces_limit_if_it_may(
    cluster, may_watch, phase
):
    if not may_watch:
        cluster.network.choose_fault = lambda call: "403" if call.plural == "namespaces" else ""
    metadata = {"name": NAMESPACE, "labels": {keys.PARALLELISM_LIMIT: "1"}}
    cluster.objects.create("namespaces", "", {"metadata": metadata})
    cluster.start_replica(managed_namespace=NAMESPACE)
    for name in ("first", "second"):
        await asyncio.sleep(5)
        cluster.submit(name, single(step("for=100")))
    await asyncio.sleep(20)
    assert cluster.phase("second") == phase
    assert not [line for line in cluster.log if line.levelname == "WARNING"]
