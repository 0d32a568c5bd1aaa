"""Driving the lab as a user does, with kubectl, argo and tiphys."""

import json
import os
import subprocess
import time

import pytest
import yaml

INSTANCE_ID = "workflows.argoproj.io/controller-instanceid"
FINISHED = ("Succeeded", "Failed", "Error")


def skip_outside_the_lab():
    # Otherwise KUBECONFIG could be anybody's real cluster.
    if "KUBELAB_DIR" not in os.environ or not os.environ.get("KUBECONFIG", "").startswith(
        os.environ["KUBELAB_DIR"]
    ):
        pytest.skip("needs the lab: run tests/lab/run")


def call(*command, stdin=None, status=0):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=200)
    assert result.returncode == status, f"{command}:\n{result.stdout}\n{result.stderr}"
    return result.stdout if status == 0 else result.stdout + result.stderr


def kubectl(*arguments, **options):
    return call("kubectl", *arguments, **options)


def wait_for(probe, seconds=150):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting for {probe}"
        time.sleep(0.25)
    return value


def shell(name, script, **fields):
    container = {"image": "busybox", "command": ["sh", "-c", script]}
    return {"name": name, "container": container, **fields}


def steps(*names, name="main"):
    return {"name": name, "steps": [[{"name": each, "template": each}] for each in names]}


def workflow(name, *templates, **spec):
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"name": name},
        "spec": {"entrypoint": templates[0]["name"], "templates": list(templates), **spec},
    }


def instant(name, **spec):
    """A workflow that needs no pod."""
    return workflow(name, {"name": "main", "suspend": {"duration": "0"}}, **spec)


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


class Namespace:
    def __init__(self, name):
        self.name = name
        self.instance_id = ""

    def kubectl(self, *arguments, **options):
        return kubectl("-n", self.name, *arguments, **options)

    def argo(self, *arguments, manifest=None, **options):
        return self._cli(["argo"], arguments, manifest, options)

    def tiphys(self, *arguments, manifest=None, **options):
        return self._cli(["tiphys", "--kube"], arguments, manifest, options)

    def _cli(self, program, arguments, manifest, options):
        scope = ["-n", self.name] + (["--instanceid", self.instance_id] if self.instance_id else [])
        if manifest is not None:
            arguments, options = (*arguments, "-"), options | {"stdin": yaml.safe_dump(manifest)}
        return call(*program, *arguments, *scope, **options)

    def apply(self, *objects):
        for each in objects:
            if self.instance_id and each["kind"] in ("Workflow", "CronWorkflow"):
                each["metadata"].setdefault("labels", {}).setdefault(INSTANCE_ID, self.instance_id)
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--server-side", "--validate=false", "-f", "-", stdin=listed)

    def wait_for_right(self, account, verb, resource):
        """The API server learns of a new binding through a watch, which lags when it is busy."""
        user = f"--as=system:serviceaccount:{self.name}:{account}"
        question = ["kubectl", "-n", self.name, "auth", "can-i", "--quiet", verb, resource, user]
        wait_for(lambda: subprocess.run(question, capture_output=True).returncode == 0)

    def get(self, name, kind="workflow"):
        return json.loads(self.kubectl("get", kind, name, "-o", "json"))

    def all(self, kind):
        return json.loads(self.kubectl("get", kind, "-o", "json"))["items"]

    def status(self, name):
        return self.get(name).get("status") or {}

    def nodes(self, name):
        return {node["displayName"]: node for node in self.status(name).get("nodes", {}).values()}

    def wait_for_node(self, name, node, phase):
        wait_for(lambda: self.nodes(name).get(node, {}).get("phase") == phase)

    def wait_for_end(self, name):
        wait_for(lambda: self.status(name).get("phase") in FINISHED)
        return self.status(name)


def poison():
    def node(name, child):
        return {"id": name, "name": name, "type": "Steps", "phase": "Running", "children": [child]}

    loop = {"cyclic": node("cyclic", "other"), "other": node("other", "cyclic")}
    return [
        instant("list-for-text") | {"spec": {"entrypoint": ["main"]}},
        instant("empty") | {"spec": {}},
        instant("bad-status") | {"status": {"nodes": "none"}},
        instant("bad-time") | {"status": {"phase": "Running", "startedAt": "noon"}},
        instant("bad-label", workflowMetadata={"labels": {"a": "not a label!"}}),
        instant("cyclic") | {"status": {"phase": "Running", "nodes": loop}},
        instant("unlabelled") | {"status": {"phase": "Succeeded"}},
    ]
