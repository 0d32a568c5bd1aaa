"""A test, the sandbox and the simulated cluster give a generated workflow the same nodes."""

import json
import os
from random import Random

import msgspec
import pytest

from tests.support.cli import Shell
from tests.support.engine.generated import Generator
from tests.support.simulator.cluster import simulate
from tests.support.simulator.scenario import make_timeless
from tiphys.kube.store.stored_form import read_object
from tiphys.spec.types.kinds import Workflow
from tiphys.testing import Fail, Succeed, run_workflow
from tiphys.testing._observers import OBSERVERS

SEEDS = range(int(os.environ.get("TIPHYS_DIFFERENTIAL_SEEDS", "25")))
MOST_TEMPLATES = 16
# The simulated kubelet reads the same arguments.
SCRIPT = 'echo "${1#out=}" | tee /tmp/o; exit "${2#exit=}"'
# The command outlasts a sidecar that ends by itself.
AFTER_SIDECAR = "until [ -e /shared/ended ]; do sleep .05; done; sleep 1; "
SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
# Where a second container goes, its exit code (None if it runs on), and its other fields.
COMPANIONS = (
    ("initContainers", 0, {}),
    ("initContainers", 4, {}),
    ("initContainers", 5, {"restartPolicy": "Always"}),
    ("sidecars", 0, {}),
    ("sidecars", 3, {}),
    ("sidecars", 137, {}),
    ("sidecars", None, {}),
)
FAULTS = (
    {"podSpecPatch": '{"containers": "{{inputs.parameters.i}}"}'},
    {"sidecars": [{"name": "s", "image": "x", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]},
)


def generate(seed):
    """The workflow, whose commands say what its steps do, and a test's script for the same."""
    random = Random(seed)
    while len((spec := Generator(random.random()).spec())["templates"]) > MOST_TEMPLATES:
        pass
    spec, script = json.loads(json.dumps(spec)), {}
    make_timeless(spec)
    for template in spec["templates"]:
        template.get("retryStrategy", {}).pop("backoff", None)  # The sandbox would wait it out.
        if "suspend" in template:
            template["suspend"]["duration"] = "0"
        if "container" not in template:
            continue
        code = random.choices((0, 1, 7), (10, 1, 1))[0]
        out = random.choice(("0", "1", "{{inputs.parameters.i}}"))
        command = ["sh", "-c", SCRIPT, "sh", f"out={out}", f"exit={code}"]
        template["container"] = {"image": "x", "command": command}
        template["outputs"] = {"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/o"}}]}
        written = {"result": out, "outputs": {"o": out}}
        behavior = Fail(code, **written) if code else Succeed(**written)
        if random.random() < 0.08:
            template |= random.choice(FAULTS)
        elif random.random() < 0.25:
            field, its_code, fields = random.choice(COMPANIONS)
            add_companion(template, field, its_code, fields)
            # A test scripts one exit: the one that comes first in Argo's order of blame.
            if its_code and (not code or (field == "initContainers" and not fields)):
                behavior = Fail(its_code, container="other", **written)
        script[template["name"]] = behavior
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}
    return head | {"metadata": {"name": f"w{seed}"}, "spec": spec}, script


def add_companion(template, field, code, fields):
    command = ["sleep", "1000"]
    if code is not None:
        command = ["sh", "-c", 'touch /shared/ended; exit "${1#exit=}"', "sh", f"exit={code}"]
    if code and (field == "sidecars" or fields):
        template["container"]["command"][2] = AFTER_SIDECAR + SCRIPT
    template[field] = [{"name": "other", "image": "x", "command": command} | SHARED | fields]
    template["container"] |= SHARED
    template["volumes"] = [{"name": "shared", "emptyDir": {}}]


def outline(workflow):
    """All but times, hosts and resources."""
    status = msgspec.to_builtins(workflow.status)
    kept = ("id", "type", "phase", "message", "cause", "templateName", "boundaryID")
    kept += ("inputs", "outputs")
    nodes = {
        node["name"]: {field: node.get(field) for field in kept}
        | {edges: sorted(node.get(edges, ())) for edges in ("children", "outboundNodes")}
        for node in status["nodes"].values()
    }
    return {"phase": status["phase"], "message": status.get("message"), **nodes}


def in_a_test(manifest, script):
    played = []
    OBSERVERS.append(played.append)
    try:
        run_workflow(manifest, steps=script)
    finally:
        OBSERVERS.remove(played.append)
    return played[0].workflow


def on_the_cluster(manifest, seed):
    async def play(cluster):
        name = manifest["metadata"]["name"]
        cluster.submit(name, manifest["spec"])
        cluster.start_replica(elects=False)
        await cluster.settle()
        return read_object(msgspec.json.encode(cluster.workflow(name)), Workflow)[0]

    return simulate(play, seed)


def in_the_sandbox(manifests, folder):
    """By name. One command runs them all, which saves a start for each."""
    shell = Shell(folder)
    file = shell.write(*manifests)
    printed = shell("run", file, "--runner", "sandbox", "-q", "-o", "json", status=1)
    workflows = msgspec.json.Decoder(Workflow).decode_lines(printed.stdout)
    return {each.metadata.name: each for each in workflows}


@pytest.mark.slow
def test_the_three_give_the_same_nodes(tmp_path):
    generated = {seed: generate(seed) for seed in SEEDS}
    sandboxed = in_the_sandbox([manifest for manifest, _ in generated.values()], tmp_path)
    phases, messages = set(), set()
    for seed, (manifest, script) in generated.items():
        tested = outline(in_a_test(manifest, script))
        assert outline(sandboxed[f"w{seed}"]) == tested, f"seed {seed} in the sandbox"
        assert outline(on_the_cluster(manifest, seed)) == tested, f"seed {seed} on the cluster"
        phases.add(tested["phase"])
        messages |= {node.message for node in sandboxed[f"w{seed}"].status.nodes.values()}
    blamed = {message for message in messages if message.startswith("other: ")}
    assert blamed == {"other: Error (exit code 3)", "other: Error (exit code 4)"}
    assert phases == {"Succeeded", "Failed", "Error"}
