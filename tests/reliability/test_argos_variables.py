"""The variables and flags of Argo's controller that change what a real replica does."""

import asyncio

import pytest

from tests.support.lab.replicas import total
from tests.support.simulator.workflows import fan_out, simulated, single, step
from tiphys.controller.housekeeping.workers import Workers


@simulated
async def test_pod_names_v1_names_pods_by_their_nodes(cluster, monkeypatch):
    monkeypatch.setenv("POD_NAMES", "v1")
    cluster.start_replica()
    cluster.submit("w", fan_out(1))
    await cluster.settle()
    assert cluster.life("w[0].s(0:0)").metadata["name"] == cluster.nodes("w")["s(0:0)"]["id"]


@pytest.mark.parametrize(("value", "phase"), [("true", "Succeeded"), ("false", "Failed")])
@simulated
async def test_disable_max_recursion_lets_templates_nest_deeper(cluster, monkeypatch, value, phase):
    def given(text):
        return {"parameters": [{"name": "n", "value": text}]}

    monkeypatch.setenv("DISABLE_MAX_RECURSION", value)
    again = {
        "name": "s",
        "template": "main",
        "arguments": given("{{=asInt(inputs.parameters.n) - 1}}"),
        "when": "{{inputs.parameters.n}} > 0",
    }
    cluster.start_replica()
    cluster.submit("w", single({"name": "main", "inputs": given("1100"), "steps": [[again]]}))
    await cluster.wait_for(lambda: cluster.phase("w") not in ("", "Running"))
    assert cluster.phase("w") == phase


@simulated
async def test_a_retry_avoids_hosts_by_the_label_that_is_named(cluster, monkeypatch):
    monkeypatch.setenv("RETRY_HOST_NAME_LABEL_KEY", "example.com/host")
    cluster.start_replica()
    elsewhere = {"limit": 1, "affinity": {"nodeAntiAffinity": {}}}
    cluster.submit("w", single(step("exit=1", retryStrategy=elsewhere)))
    await cluster.settle()
    (rule,) = cluster.life("w(1)").pod["spec"]["affinity"]["nodeAffinity"].values()
    assert rule["nodeSelectorTerms"][0]["matchExpressions"][0]["key"] == "example.com/host"


@pytest.mark.parametrize(("value", "patches"), [("false", 0), ("true", 1)])
@simulated
async def test_a_claims_protection_may_be_left_on(cluster, monkeypatch, value, patches):
    monkeypatch.setenv("ARGO_REMOVE_PVC_PROTECTION_FINALIZER", value)
    replica = cluster.start_replica()
    claims = [{"metadata": {"name": "work"}, "spec": {}}]
    cluster.submit("w", single(step(), volumeClaimTemplates=claims))
    await cluster.settle()
    text, calls = replica.metrics.render().decode(), {"kind": "persistentvolumeclaims"}
    assert total(text, "k8s_request_total", verb="Delete", **calls) == 1
    assert (total(text, "k8s_request_total", verb="Patch", **calls) or 0) == patches


@pytest.mark.parametrize(("workers", "do_wait"), [(1, True), (8, False)])
@simulated
async def test_expired_workflows_wait_for_a_worker(cluster, workers, do_wait):
    replica = cluster.start_replica(workers=Workers(ttl=workers))
    pause = {"name": "main", "suspend": {"duration": "5"}}
    for number in range(8):
        cluster.submit(f"w{number}", single(pause, ttlStrategy={"secondsAfterCompletion": 5}))
    await asyncio.sleep(60)
    assert not cluster.objects.stored["workflows"]
    text = replica.metrics.render().decode()
    assert (total(text, "queue_latency_sum", queue_name="workflow_ttl_queue") > 0) == do_wait


@pytest.mark.parametrize("value", ["true", "false"])
@simulated
async def test_estimates_can_be_skipped(cluster, monkeypatch, value):
    monkeypatch.setenv("SKIP_WORKFLOW_DURATION_ESTIMATION", value)
    cluster.put_template("t", single(step("for=30")))
    cluster.start_replica()
    for name in ("old", "new"):
        cluster.submit(name, {"workflowTemplateRef": {"name": "t"}})
        await cluster.settle()
    assert ("estimatedDuration" in cluster.status("new")) == (value == "false")


@pytest.mark.parametrize(("names", "phase"), [("", "Error"), ("volumes, priority", "Succeeded")])
@simulated
async def test_the_override_allowlist_lets_a_restricted_workflow_set_more(
    cluster, monkeypatch, names, phase
):
    monkeypatch.setenv("WORKFLOW_USER_OVERRIDE_ALLOWLIST", names)
    cluster.configure(workflowRestrictions={"templateReferencing": "Strict"})
    cluster.put_template("t", single(step()))
    cluster.start_replica()
    volumes = [{"name": "v", "emptyDir": {}}]
    cluster.submit("w", {"workflowTemplateRef": {"name": "t"}, "volumes": volumes})
    await cluster.wait_for(lambda: cluster.phase("w") not in ("", "Running"))
    assert cluster.phase("w") == phase
