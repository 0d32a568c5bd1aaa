"""The executor's resource templates, against a real API server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.artifacts import STORAGE, secrets
from tests.support.executor import template
from tests.support.lab.cluster import config_map, wait_for
from tiphys.executor.steps import run_step
from tiphys.ports.task import Task
from tiphys.spec.types.base import ObjectMeta

pytestmark = pytest.mark.lab
NAMES = [{"jsonPath": "{.items[*].metadata.name}"}]


@pytest.fixture
def run(namespace):
    def run(action, manifest=None, *flags, sources=(), inputs=None, owner=None, **fields):
        resource = {"action": action, "flags": [*flags, "-n", namespace.name], **fields}
        if manifest is not None:
            resource["manifest"] = manifest if isinstance(manifest, str) else json.dumps(manifest)
        parameters = [{"name": f"p{n}", "valueFrom": each} for n, each in enumerate(sources)]
        step = template(resource=resource, inputs=inputs or {}, outputs={"parameters": parameters})
        workflow, kubeconfig = owner or ObjectMeta(), os.environ["KUBECONFIG"]
        task = Task(workflow=workflow, template=step, kubeconfig=kubeconfig, in_cluster=True)
        outcome = run_step(task, STORAGE, secrets)
        if outcome.phase != "Succeeded":
            return outcome.message
        return [each.value for each in outcome.outputs.parameters] if outcome.outputs else []

    return run


def test_every_action(run, namespace):
    value = [{"jsonPath": "{.data.a}"}]
    both = [*value, {"jqFilter": ".data"}]
    assert run("create", config_map("c", a="1"), sources=both) == ["1", '{"a":"1"}']
    assert "already exists" in run("create", config_map("c"))
    assert run("apply", config_map("c", a="2"), sources=value) == ["2"]
    assert run("replace", config_map("c", a="3"), sources=value) == ["3"]
    assert run("patch", config_map("c", a="4"), sources=value) == ["4"]
    assert run("patch", "data: {a: '5'}", "cm", "c", mergeStrategy="merge", sources=value) == ["5"]
    change = "- {op: replace, path: /data/a, value: '6'}"
    assert run("patch", change, "cm", "c", mergeStrategy="json", sources=value) == ["6"]
    assert run("get", None, "cm/c", sources=value) == ["6"]
    assert run("delete", None, "cm", "--field-selector", "metadata.name=c") == []
    assert run("delete", config_map("c")) == []
    absent = [value[0] | {"default": "none"}]
    assert run("get", None, "cm/c", "--ignore-not-found", sources=absent) == ["none"]


def test_conditions_follow_the_object(run, namespace):
    conditions = {"successCondition": "data.a > 1", "failureCondition": "data.a == bad"}
    sources = [{"jsonPath": "{.data.a}"}]
    with ThreadPoolExecutor() as pool:
        good, bad = (
            pool.submit(run, "create", config_map(name, a="1"), sources=sources, **conditions)
            for name in ("good", "bad")
        )
        wait_for(lambda: {"good", "bad"} <= set(run("get", None, "cm", sources=NAMES)[0].split()))
        run("patch", config_map("good", a="2"))
        run("patch", config_map("bad", a="bad"))
    assert good.result() == ["2"]
    assert bad.result() == "failure condition 'data.a=bad' evaluated true"


def test_a_manifest_from_an_artifact_gets_its_owner(run, namespace):
    metadata = {"name": "owner", "labels": {"workflows.argoproj.io/completed": "true"}}
    workflow = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": metadata}
    uid = [{"jsonPath": "{.metadata.uid}"}]
    (owner,) = run("create", workflow | {"spec": {}}, sources=uid, successCondition="metadata.uid")
    text = "\n---\n".join(
        f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {n}}}}}" for n in "ab"
    )
    owners = run(
        "create",
        manifestFrom={"artifact": {"name": "m"}},
        inputs={"artifacts": [{"name": "m", "path": "/tmp/m.yaml", "raw": {"data": text}}]},
        setOwnerReference=True,
        owner=ObjectMeta(name="owner", uid=owner),
        sources=[{"jsonPath": "{.items[*].metadata.ownerReferences[0].uid}"}],
    )
    assert owners == [f"{owner} {owner}"]


def test_a_flag_may_name_an_input_artifact(run):
    file = {"name": "m", "path": "/in/m.json", "raw": {"data": json.dumps(config_map("c"))}}
    name = [{"jsonPath": "{.metadata.name}"}]
    assert run("create", None, "-f", "/in/m.json", inputs={"artifacts": [file]}, sources=name) == [
        "c"
    ]
