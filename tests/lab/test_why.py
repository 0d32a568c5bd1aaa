"""`why` names what only a cluster can make a step wait for."""

import json

import pytest

from tests.support.lab.cluster import shell, steps, wait_for, workflow

pytestmark = pytest.mark.lab


def cause_once(namespace, kind, name="w"):
    def probe():
        (first, *_) = json.loads(namespace.tiphys("why", name, "-o", "json"))["causes"]
        return first if first["kind"] == kind else None

    return wait_for(probe)


def test_a_quota(namespace):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no-pods"}}
    namespace.apply(quota | {"spec": {"hard": {"pods": "0"}}})
    # Admission goes by the status, which not every cluster has a controller to fill in.
    status = json.dumps({"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}})
    namespace.kubectl("patch", "quota", "no-pods", "--subresource=status", "-p", status)
    namespace.apply(workflow("w", steps("work"), shell("work", "true")))
    cause = cause_once(namespace, "quota")
    assert cause["name"] == "work"
    assert "exceeded quota: no-pods" in cause["details"][0]


def test_an_image(namespace):
    work = shell("work", "true")
    work["container"] |= {"image": "absent:1", "imagePullPolicy": "Never"}
    namespace.apply(workflow("w", steps("work"), work))
    # The kubelet's first event gives only the reason. The pod's status then names the image.
    wait_for(lambda: "absent:1" in cause_once(namespace, "image")["details"][0])


def test_the_scheduler(namespace):
    namespace.apply(workflow("w", steps("work"), shell("work", "true", nodeSelector={"gpu": "x"})))
    assert "selector" in cause_once(namespace, "scheduler")["details"][0]


def test_a_failure_with_its_log_and_a_lock_with_its_holder(namespace):
    locked = {"synchronization": {"mutexes": [{"name": "m"}]}}
    namespace.apply(workflow("holder", steps("hold"), {"name": "hold", "suspend": {}, **locked}))
    namespace.wait_for_node("holder", "hold", "Running")
    namespace.apply(workflow("w", steps("work"), shell("work", "echo no disk; exit 3", **locked)))
    wait_for(
        lambda: (
            cause_once(namespace, "lock")["details"]
            == [f"Held by hold in {namespace.name}/holder."]
        )
    )
    namespace.tiphys("resume", "holder")
    namespace.wait_for_end("w")
    cause = cause_once(namespace, "failed")
    assert (cause["summary"], cause["log"]) == ("failed with exit code 3", ["no disk"])
