"""Starting the catalog's workflows, letting them end, and reading how they did."""

import json
import time
import urllib.request
from pathlib import Path

import yaml

from lab.api import Json
from lab.e2e.installation import apply, kubectl, manifest
from lab.switch.hold import Hold
from lab.switch.installation import HOME, NAMESPACE
from lab.waiting import wait_for

CATALOG = Path(__file__).with_name("workflows.yaml").read_text()
KINDS = list(yaml.safe_load(CATALOG)["workflows"])
_AT_ONCE = 7  # More pods than this starting together leave the controllers no processor.


def kind_of(name: str) -> str:
    return name.partition("-")[0]


def listed(kind: str, *flags: str) -> list[Json]:
    items: list[Json] = json.loads(kubectl("-n", NAMESPACE, "get", kind, "-ojson", *flags))["items"]
    return items


def ask(route: str, body: Json | None = None) -> Json:
    """Through Argo's Service, whichever server is behind it."""
    address = kubectl("-n", HOME, "get", "service", "argo-server", "-o=jsonpath={.spec.clusterIP}")
    data, method = (None, "GET") if body is None else (json.dumps(body).encode(), "PUT")
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(
        f"http://{address}:2746/api/v1/{route}", data, headers, method=method
    )
    with urllib.request.urlopen(request, timeout=60) as answer:
        return dict(json.load(answer))


def batches(names: list[str]) -> list[list[str]]:
    return [names[start : start + _AT_ONCE] for start in range(0, len(names), _AT_ONCE)]


def submit(names: list[str], hold: Hold) -> None:
    catalog = yaml.safe_load(CATALOG.replace("$HOLD", hold.url))
    limits = json.dumps({"data": dict.fromkeys(names, "1")})
    kubectl("-n", NAMESPACE, "patch", "configmap", "limits", "--type=merge", "-p", limits)
    for batch in batches(names):
        specs = {name: catalog["workflows"][kind_of(name)] for name in batch}
        objects = [
            manifest("argoproj.io/v1alpha1", "Workflow", name, spec=_whole(spec, catalog))
            for name, spec in specs.items()
        ]
        apply(NAMESPACE, objects)
        wait_for(f"{batch} to be held", lambda batch=batch: all(map(hold.steps_of, batch)))


def _whole(spec: Json, catalog: Json) -> Json:
    grace = {"podSpecPatch": "terminationGracePeriodSeconds: 10"}
    return spec | grace | {"entrypoint": "main", "templates": spec["templates"] + catalog["common"]}


def finish(names: list[str], hold: Hold) -> dict[str, Json]:
    """Let them all end, and return what must be the same of each."""

    def unfinished() -> set[str]:
        every = [each["metadata"] for each in listed("workflows")]
        return {
            each["name"]
            for each in every
            if each.get("labels", {}).get("workflows.argoproj.io/completed") != "true"
            or each.get("finalizers")
        }

    for batch in batches(names):
        hold.release(batch)
        for name in batch:
            if verb := {"gate": "resume", "terminated": "terminate"}.get(kind_of(name)):
                ask(f"workflows/{NAMESPACE}/{name}/{verb}", {})
        time.sleep(3)
    wait_for(f"{names} to end", lambda: not unfinished().intersection(names))
    return {
        name: _outcome_of(name, ask(f"workflows/{NAMESPACE}/{name}")["status"]) for name in names
    }


def _outcome_of(name: str, status: Json) -> Json:
    outcome = {"the workflow": status["phase"]}
    for node in status["nodes"].values():
        outputs = node.get("outputs", {})
        values = [
            outputs.get("result"),
            outputs.get("exitCode") if "memoizationStatus" not in node else None,
            {each["name"]: each.get("value") for each in outputs.get("parameters", ())},
            {each["name"]: each.get("deleted", False) for each in outputs.get("artifacts", ())},
        ]
        # What such a step leaves is a matter of chance.
        is_cut_short = "podIP" in node or kind_of(name) in ("terminated", "unread")
        shown = [node["type"], node["phase"], *([] if is_cut_short else values)]
        outcome[f"node {node['name'].removeprefix(name)}"] = shown
    return outcome
