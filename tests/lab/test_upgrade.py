"""The released controller, with its own launcher and executor, is replaced in mid-run."""

import json
import subprocess

import pytest

from tests.support.lab.cluster import config_map, kubectl, shell, wait_for, workflow
from tests.support.lab.replicas import QUICK_ELECTION
from tests.support.lab.steps import REPOSITORY_LOGIN, parameter, value_of
from tests.support.project import PROJECT
from tests.support.release import RELEASE, unpack_release

pytestmark = [pytest.mark.lab, pytest.mark.timeout(600)]

OLD_IMAGE = f"tiphys:{RELEASE}"
SETTINGS = "workflow-controller-configmap"
LOCK = {"mutexes": [{"name": "turn"}]}
ARTIFACT = {"artifacts": [{"name": "a", "path": "/tmp/a"}]}
NOTE = {"path": "open", "fieldRef": {"fieldPath": "metadata.annotations['open']"}}


def held(name, script, **fields):
    """It goes on once its pod has the annotation `open`."""
    step = shell(name, f"until [ -s /gate/open ]; do sleep 0.2; done; {script}", **fields)
    step["container"]["volumeMounts"] = [{"name": "gate", "mountPath": "/gate"}]
    return step


def in_flight():
    saves = parameter("/tmp/p") | ARTIFACT
    joins = "echo $(cat /tmp/a) {{inputs.parameters.given}} >/tmp/p"
    takes = ARTIFACT | {"parameters": [{"name": "given"}]}
    templates = [
        shell("daemon", "sleep 900", daemon=True),
        shell("before", "echo 1 | tee /tmp/p >/tmp/a", outputs=saves),
        held("between", "echo 2 >/tmp/p", outputs=parameter("/tmp/p")),
        held("across", "echo 3 | tee /tmp/p >/tmp/a; echo 4", outputs=saves),
        held("flaky", "[ {{retries}} = 1 ]", retryStrategy={"limit": 1}),
        {"name": "gate", "suspend": {}},
        shell("after", joins, inputs=takes, outputs=parameter("/tmp/p")),
    ]
    tasks = [{"name": each["name"], "template": each["name"]} for each in templates]
    values = [f"{{{{tasks.{name}.outputs.parameters.p}}}}" for name in ("before", "between")]
    given = " ".join([*values, "{{tasks.across.outputs.result}} {{tasks.daemon.ip}}"])
    tasks[-1] |= {
        "dependencies": [each["name"] for each in templates[:-1]],
        "arguments": {
            "parameters": [{"name": "given", "value": given}],
            "artifacts": [{"name": "a", "from": "{{tasks.across.outputs.artifacts.a}}"}],
        },
    }
    return workflow(
        "w",
        {"name": "main", "dag": {"tasks": tasks}},
        *templates,
        volumes=[{"name": "gate", "downwardAPI": {"items": [NOTE]}}],
        synchronization=LOCK,
    )


def pods_of(namespace, template):
    return [p for p in namespace.all("pods") if p["metadata"]["name"].startswith(f"w-{template}-")]


def let_go(namespace, template):
    names = [each["metadata"]["name"] for each in pods_of(namespace, template)]
    namespace.kubectl("annotate", "--overwrite", "pods", *names, "open=yes")


def test_an_upgrade_in_mid_run_loses_no_step_output_lock_or_gate(namespace, replicas, tmp_path):
    tree = unpack_release(tmp_path)
    subprocess.run(["tests/lab/image", OLD_IMAGE, tree], cwd=PROJECT, check=True)
    settings = json.loads(kubectl("-n", "argo", "get", "configmap", SETTINGS, "-o", "json"))
    namespace.apply(config_map(SETTINGS, **settings["data"]))
    old_code = {"PYTHONPATH": str(tree / "src")}
    old = replicas.start(f"--executor-image={OLD_IMAGE}", **old_code, **QUICK_ELECTION)
    namespace.apply(REPOSITORY_LOGIN, in_flight())
    namespace.wait_for_node("w", "before", "Succeeded")
    for name in ("daemon", "between", "across", "flaky(0)", "gate"):
        namespace.wait_for_node("w", name, "Running")
    namespace.apply(workflow("next", shell("main", "true"), synchronization=LOCK))
    wait_for(lambda: "Waiting for" in namespace.status("next").get("message", ""))
    assert pods_of(namespace, "across")[0]["spec"]["containers"][-1]["image"] == OLD_IMAGE
    assert "cause" not in namespace.status("next")  # Today's controller would have written one.
    begun = {each["metadata"]["uid"] for each in namespace.all("pods")}

    assert old.stop() == 0
    let_go(namespace, "between")
    wait_for(lambda: pods_of(namespace, "between")[0]["status"]["phase"] == "Succeeded")
    replicas.start(**QUICK_ELECTION)
    namespace.wait_for_node("w", "between", "Succeeded")
    let_go(namespace, "across")
    let_go(namespace, "flaky")
    namespace.wait_for_node("w", "flaky(1)", "Running")
    let_go(namespace, "flaky")
    assert namespace.nodes("w")["gate"]["phase"] == "Running"
    assert namespace.status("next")["phase"] == "Pending"
    namespace.argo("resume", "w")

    assert [namespace.wait_for_end(name)["phase"] for name in ("w", "next")] == ["Succeeded"] * 2
    nodes = namespace.nodes("w")
    assert value_of(nodes["after"]) == f"3 1 2 4 {nodes['daemon']['podIP']}"
    pods = {each["metadata"]["uid"] for each in namespace.all("pods")}
    assert begun < pods
    assert len(pods - begun) == 3  # The second attempt, the last step and the next workflow's.
