"""Switch from Argo's controller to Tiphys while workflows run, and compare how they end.

TREE is Argo's source, with argo, workflow-controller and argoexec in its folder dist.
If the lab is not up, it is started, and taken down at the end.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from lab.api import Json
from lab.e2e import entering, installation
from lab.e2e.installation import apply, kubectl, manifest
from lab.e2e.products import ARGO_PROGRAMS, argo, running, tiphys
from lab.errors import LabError, run
from lab.layout import HOME, Lab
from lab.switch.hold import Hold

NAMESPACE = "switch"
LOGS = HOME / "argo-switch"
CATALOG = Path(__file__).with_name("workflows.yaml").read_text()
KINDS = list(yaml.safe_load(CATALOG)["workflows"])
# Under those of Argo's tests, only ten workflows run at once and only ten are kept.
SETTINGS = {
    "executor": "imagePullPolicy: IfNotPresent\n",
    "namespaceParallelism": None,
    "retentionPolicy": None,
    "workflowDefaults": "spec: {podSpecPatch: 'terminationGracePeriodSeconds: 10'}\n",
}
TIMEOUT_SECONDS = 600
SETTLING_SECONDS = 5  # For a controller to store what it has seen, or to start what it must not.


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab/argo-switch", description=__doc__)
    add = parser.add_argument
    add("tree", metavar="TREE", type=lambda text: Path(text).resolve())
    add("--copies", type=int, default=5, help=f"of each of {len(KINDS)} workflows (default: 5)")
    add("--offload", action="store_true", help="have Argo keep every status in PostgreSQL")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser


def submit(names: list[str], hold: Hold) -> None:
    catalog = yaml.safe_load(CATALOG.replace("$HOLD", hold.url))
    limits = manifest("v1", "ConfigMap", "limits", data=dict.fromkeys(names, "1"))
    objects = [limits]
    for name in names:
        spec = catalog["workflows"][kind_of(name)]
        spec = spec | {"entrypoint": "main", "templates": spec["templates"] + catalog["common"]}
        objects.append(manifest("argoproj.io/v1alpha1", "Workflow", name, spec=spec))
    apply(NAMESPACE, objects)
    wait_for("every workflow to be held", lambda: all(map(hold.steps_of, names)))
    time.sleep(SETTLING_SECONDS)


def kind_of(name: str) -> str:
    return name.partition("-")[0]


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what}; the logs are in {LOGS}")
        time.sleep(1)


def listed(kind: str, *flags: str) -> list[Json]:
    items: list[Json] = json.loads(kubectl("-n", NAMESPACE, "get", kind, "-ojson", *flags))["items"]
    return items


def finish(names: list[str], hold: Hold, tree: Path) -> dict[str, Json]:
    """Let them all end, and return what must be the same of each."""
    hold.release(names)
    for kind, verb in (("gate", "resume"), ("terminated", "terminate")):
        run(tree / "dist/argo", "-n", NAMESPACE, verb, *(n for n in names if kind_of(n) == kind))
    unfinished = "--selector=workflows.argoproj.io/completed!=true"
    wait_for("every workflow to end", lambda: not listed("workflows", unfinished))
    return {name: outcome_of(name, status_of(name)) for name in names}


def status_of(name: str) -> Json:
    """kubectl would not show nodes that are offloaded."""
    command = ["tiphys", "--kube", "-n", NAMESPACE, "get", name, "-o", "json"]
    printed = subprocess.check_output(
        command, env=os.environ | {"TIPHYS_CONTROLLER_CONFIG": NAMESPACE}
    )
    status: Json = json.loads(printed)["status"]
    return status


def outcome_of(name: str, status: Json) -> Json:
    outcome = {"the workflow": status["phase"]}
    for node in status["nodes"].values():
        outputs = node.get("outputs", {})
        is_stopped = "podIP" in node or kind_of(name) == "terminated"  # Its outputs come by chance.
        outcome[f"node {node['name'].removeprefix(name)}"] = [node["type"], node["phase"]] + (
            []
            if is_stopped
            else [
                outputs.get("result"),
                outputs.get("exitCode"),
                {each["name"]: each.get("value") for each in outputs.get("parameters", ())},
                sorted(each["name"] for each in outputs.get("artifacts", ())),
            ]
        )
    return outcome


def leftovers() -> list[str]:
    return [
        pod["metadata"]["name"]
        for pod in listed("pods")
        if pod["metadata"].get("finalizers")
        or pod["status"]["phase"] in ("Pending", "Running")
        or kind_of(pod["metadata"]["name"]) == "failure"  # It has podGC.
    ]


def faults_of_switch(args: argparse.Namespace) -> Iterator[str]:
    LOGS.mkdir(exist_ok=True)
    lab, hold = Lab(Path(os.environ["KUBELAB_DIR"])), Hold()
    installed = installation.install(lab, args.tree, NAMESPACE, with_server=args.offload)
    patch = ("--type=merge", "--patch", json.dumps({"data": SETTINGS}))
    kubectl("-n", NAMESPACE, "patch", "configmap", "workflow-controller-configmap", *patch)
    installed, theirs, ours = replace(installed, with_server=False), argo(args.tree), tiphys()
    with running(theirs, installed, {}, LOGS):
        submit(KINDS, hold)
        expected = finish(KINDS, hold, args.tree)
    names = [f"{kind}-{copy}" for copy in range(args.copies) for kind in KINDS]
    offload = {"ALWAYS_OFFLOAD_NODE_STATUS": json.dumps(args.offload)}
    with running(theirs, installed, offload, LOGS):
        submit(names, hold)
    print(f"Argo has stopped, with {len(names)} workflows in mid-run.", flush=True)
    early = names[len(KINDS) : 2 * len(KINDS)]  # Their steps end while no controller runs.
    hold.release(early)
    began = time.monotonic()
    with running(ours, installed, {"LEADER_ELECTION_IDENTITY": "tiphys"}, LOGS, afresh=False):
        wait_for("Tiphys to adopt a pod", lambda: listed("pods", "--selector=tiphys.io/state"))
        print(f"Tiphys took over after {time.monotonic() - began:.0f} s.", flush=True)
        # Argo ran in no pod, so Tiphys cannot see that it is gone, and would put off `podGC`.
        kubectl("-n", NAMESPACE, "annotate", "leases", "--all", "tiphys.io/former-holders-")
        time.sleep(SETTLING_SECONDS)
        for name in names:
            if name not in early and hold.steps_of(name) > 1:
                yield f"{name} started a step that should have waited"
        for name, outcome in finish(names, hold, args.tree).items():
            wanted = expected[kind_of(name)]
            for part in sorted(outcome | wanted):
                if outcome.get(part) != wanted.get(part):
                    yield f"{name}: {part} is {outcome.get(part)}, and not {wanted.get(part)}"
        yield from (f"{step} ran {times} times" for step, times in hold.asked.items() if times > 1)
        wait_for("the last pods to end and be released", lambda: not leftovers())


def dispatch() -> int:
    args = parser().parse_args()
    entering.require_programs(args.tree, "argo", *ARGO_PROGRAMS)
    if not args.inside:
        return entering.enter_the_lab("lab.switch.command")
    faults = 0
    for fault in faults_of_switch(args):
        faults += 1
        print(fault, flush=True)
    print(f"{faults} differences from Argo's own runs")
    return bool(faults)


if __name__ == "__main__":
    entering.main("argo-switch", dispatch)
