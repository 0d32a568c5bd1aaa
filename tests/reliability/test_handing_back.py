"""Tiphys stands by for Argo, and hands back to it. The tests play Argo's controller."""

import asyncio

from tests.support.argo_objects import ARGO
from tests.support.simulator.cluster import NAMESPACE
from tests.support.simulator.objects import Refusal
from tests.support.simulator.replicas import OWN_NAMESPACE
from tests.support.simulator.workflows import simulated, single, step
from tests.support.virtual_time import clock
from tiphys.migration.record import SwitchRecord
from tiphys.pods import record
from tiphys.spec.times import to_timestamp

DEPLOYMENT, LEASE = (OWN_NAMESPACE, "argo"), (OWN_NAMESPACE, "workflow-controller")
ARGO_POD = (OWN_NAMESPACE, "argo-1-a")
INSTANT = single({"name": "main", "suspend": {"duration": "0"}})


def install_argo(cluster, replicas, **container):
    spec = {
        "selector": {"matchLabels": {"app": "argo"}},
        "template": {"spec": {"containers": [container]}},
    }
    cluster.objects.create(
        "deployments", OWN_NAMESPACE, {"metadata": {"name": "argo"}, "spec": spec}
    )
    scale_argo(cluster, replicas)
    cluster.objects.create("configmaps", OWN_NAMESPACE, SwitchRecord("argo").manifest("", ""))


def scale_argo(cluster, replicas, *, is_ready=True):
    stored = cluster.objects.patch("deployments", DEPLOYMENT, {"spec": {"replicas": replicas}})
    status = {
        "observedGeneration": stored["metadata"]["generation"] + 1,
        "readyReplicas": replicas * is_ready,
    }
    cluster.objects.patch("deployments", DEPLOYMENT, {"status": status})


def switch_record(cluster):
    return cluster.objects.get("configmaps", (OWN_NAMESPACE, "tiphys-switch"))["data"]


def results(cluster):
    return {
        each["metadata"]["labels"][ARGO + "workflow"]: (
            each["metadata"]["labels"][ARGO + "report-outputs-completed"],
            each.get("outputs"),
        )
        for each in cluster.objects.all("workflowtaskresults")
    }


async def lead_with(cluster, **workflows):
    install_argo(cluster, 0)
    cluster.start_replica(), cluster.start_replica()
    for name, spec in workflows.items():
        cluster.submit(name, spec)
    await cluster.wait_for(
        lambda: all(cluster.phase(name, name) == "Running" for name in workflows)
    )
    assert switch_record(cluster)["state"] == "leading"


async def hand_back(cluster):
    scale_argo(cluster, 1)
    await cluster.wait_for(
        lambda: not cluster.objects.get("leases", LEASE)["spec"]["holderIdentity"], 10
    )
    assert switch_record(cluster)["state"] == "standing-by"


def as_argo(cluster, name, **changes):
    def change(workflow):
        for field, value in changes.items():
            setattr(workflow.status.nodes[name], field, value)

    cluster.edit(name, change)


@simulated
async def test_it_leads_only_once_argos_last_pod_is_gone_and_then_at_once(cluster):
    install_argo(cluster, 1)
    pod = {"metadata": {"name": ARGO_POD[1], "labels": {"app": "argo"}}, "spec": {}}
    cluster.objects.create("pods", OWN_NAMESPACE, pod)
    held = {"holderIdentity": ARGO_POD[1], "leaseDurationSeconds": 15}
    cluster.objects.create("leases", OWN_NAMESPACE, {"metadata": {"name": LEASE[1]}, "spec": held})
    cluster.start_replica()
    cluster.submit("w", INSTANT)
    await asyncio.sleep(60)  # Nobody renews the Lease, as when Argo's election is off.
    scale_argo(cluster, 0)
    await asyncio.sleep(60)
    assert (cluster.phase("w"), switch_record(cluster)["state"]) == ("", "standing-by")
    cluster.objects.delete("pods", ARGO_POD)
    await cluster.wait_for(lambda: cluster.phase("w") == "Succeeded", seconds=6)


@simulated
async def test_a_tick_that_comes_during_the_switch_is_run(cluster):
    install_argo(cluster, 1)
    cron = {"schedules": ["* * * * *"], "workflowSpec": INSTANT}
    notes = {"cronworkflows.argoproj.io/last-used-schedule": "* * * * *"}
    metadata = {"name": "c", "annotations": notes}
    cluster.objects.create("cronworkflows", NAMESPACE, {"metadata": metadata, "spec": cron})
    cluster.start_replica()
    await asyncio.sleep(120 - clock() % 60)
    tick = round(clock())
    scale_argo(cluster, 0)
    await asyncio.sleep(30)
    [run] = cluster.objects.all("workflows")
    assert run["metadata"]["annotations"][ARGO + "scheduled-time"] == to_timestamp(tick)


@simulated
async def test_argo_is_told_to_wait_for_outputs_and_then_gets_them(cluster):
    await lead_with(cluster, w=single(step("for=100", "out=42")))
    await hand_back(cluster)
    assert results(cluster) == {"w": ("false", None)}
    cluster.submit("new", INSTANT)
    await asyncio.sleep(110)
    is_complete, outputs = results(cluster)["w"]
    assert (is_complete, outputs["parameters"][0]["value"]) == ("true", "42")
    metadata = cluster.life("w").pod["metadata"]
    assert not metadata.get("finalizers")
    assert metadata["labels"] == {ARGO + "workflow": "w", ARGO + "completed": "false"}
    assert (cluster.phase("w"), cluster.phase("new")) == ("Running", "")


@simulated
async def test_a_step_that_ended_under_argo_keeps_its_outputs_if_tiphys_returns(cluster):
    await lead_with(cluster, w=single(step("for=30", "out=42")), long=single(step("for=200")))
    await hand_back(cluster)
    await asyncio.sleep(60)
    scale_argo(cluster, 0)
    await cluster.settle()
    assert cluster.nodes("w")["w"]["outputs"]["parameters"][0]["value"] == "42"
    assert cluster.phase("long") == "Succeeded"


@simulated
async def test_the_pods_that_argo_gives_up_are_stopped(cluster):
    await lead_with(cluster, stopped=single(step("for=9999")), daemon=single(step("for=9999")))
    await hand_back(cluster)
    as_argo(cluster, "stopped", phase="Failed")
    as_argo(cluster, "daemon", phase="Succeeded")
    await cluster.wait_for(lambda: not cluster.kubelet.unended(), seconds=10)
    await asyncio.sleep(2)
    assert [state for state, _ in results(cluster).values()] == ["true", "true"]
    # Argo would take the daemon's death for a failure.
    assert cluster.life("daemon").pod["metadata"]["labels"][ARGO + "completed"] == "true"
    assert not any(
        each.pod["metadata"].get("finalizers") for each in cluster.kubelet.lives.values()
    )


@simulated
async def test_a_step_that_exits_with_0_but_lost_its_outputs_does_not_succeed(cluster):
    await lead_with(cluster, w=single(step("for=9999")))
    await hand_back(cluster)
    cluster.life("w")._end_mains(0, "Completed", "a message that was cut short")
    await cluster.wait_for(lambda: results(cluster)["w"][0] == "true", seconds=5)
    assert cluster.phase("w", "w") == "Error"
    assert cluster.life("w").pod["metadata"]["labels"][ARGO + "completed"] == "true"


@simulated
async def test_work_goes_on_while_it_waits_for_argo_and_for_a_pod_that_argo_would_misjudge(cluster):
    meshed = step("for=200", sidecars=[{"name": "proxy", "image": "x"}])
    await lead_with(cluster, meshed=single(meshed))
    scale_argo(cluster, 1, is_ready=False)
    await asyncio.sleep(20)
    assert switch_record(cluster)["waitingFor"] == "Deployment argo/argo to be ready"
    scale_argo(cluster, 1)
    cluster.submit("short", single(step()))
    await asyncio.sleep(20)
    assert cluster.phase("short") == "Succeeded"
    assert switch_record(cluster)["waitingFor"].endswith("cannot judge: n/meshed")
    cluster.submit("second", single(meshed))
    await cluster.wait_for(lambda: cluster.phase("meshed") == "Succeeded")
    await asyncio.sleep(5)
    cluster.submit("late", single(meshed))
    await cluster.wait_for(lambda: switch_record(cluster)["state"] == "standing-by", seconds=60)
    assert cluster.phase("second") == "Succeeded"
    assert "Argo's controller" in cluster.nodes("late")["late"]["message"]
    assert len(cluster.kubelet.lives) == 3


@simulated
async def test_an_argo_with_no_election_is_not_kept_waiting(cluster):
    install_argo(cluster, 0, env=[{"name": "LEADER_ELECTION_DISABLE", "value": "true"}])
    cluster.start_replica()
    cluster.submit("w", single(step("for=200", sidecars=[{"name": "proxy", "image": "x"}])))
    await cluster.wait_for(lambda: cluster.phase("w", "w") == "Running")
    await hand_back(cluster)


@simulated
async def test_a_leader_that_is_lost_while_it_hands_back_is_made_up_for(cluster):
    await lead_with(cluster, w=single(step("for=200")))
    [leader] = cluster.leaders()
    leader.kill()
    scale_argo(cluster, 1)
    cluster.objects.patch("leases", LEASE, {"spec": {"holderIdentity": ARGO_POD[1]}})
    await cluster.wait_for(lambda: results(cluster) == {"w": ("false", None)}, seconds=3)
    await cluster.wait_for(lambda: switch_record(cluster)["state"] == "standing-by", seconds=3)


@simulated
async def test_it_does_not_hand_back_while_it_cannot_prepare_argo_and_says_why(cluster):
    def refuse(plural, _):
        if plural == "workflowtaskresults":
            raise Refusal(403, "Forbidden", "no such right")

    await lead_with(cluster, w=single(step("for=200")))
    cluster.objects.admit = refuse
    scale_argo(cluster, 1)
    await asyncio.sleep(30)
    assert cluster.leaders()
    assert switch_record(cluster)["waitingFor"] == "a fault to be mended: no such right"
    cluster.objects.admit = lambda *_: None
    await cluster.wait_for(lambda: switch_record(cluster)["state"] == "standing-by", seconds=15)


@simulated
async def test_the_pods_that_wait_for_pod_gc_become_argos_to_delete(cluster):
    templates = [
        {
            "name": "main",
            "steps": [[{"name": "a", "template": "step"}], [{"name": "b", "template": "gate"}]],
        },
        {"name": "gate", "suspend": {}},
        step(),
    ]
    spec = {
        "entrypoint": "main",
        "templates": templates,
        "podGC": {"strategy": "OnWorkflowCompletion"},
    }
    await lead_with(cluster, w=spec)
    await cluster.wait_for(lambda: cluster.phase("w", "b") == "Running")
    await hand_back(cluster)
    await asyncio.sleep(2)
    labels = cluster.life("w[0].a").pod["metadata"]["labels"]
    assert (labels[ARGO + "completed"], labels.get(record.STATE)) == ("false", None)
