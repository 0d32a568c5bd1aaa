"""What Argo's own test installation holds, but for its Deployments."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from lab.api import Json
from lab.e2e import database, services
from lab.errors import LabError
from lab.layout import NODE_IP, Lab, locked

# The suite has this name compiled in.
HOME_NAMESPACE = "argo"
# No registry here knows an image's entrypoint.
ENTRYPOINTS = {
    "argoproj/argosay:v2": {"entrypoint": ["/argosay"]},
    "argoproj/argosay:v1": {"cmd": ["cowsay"]},
    "docker/whalesay": {"cmd": ["cowsay"]},
    "docker/whalesay:latest": {"cmd": ["cowsay"]},
    "alpine:3.23": {"cmd": ["sh"]},
    services.CLI_IMAGE: {"entrypoint": ["argo"]},
    services.PLUGIN_IMAGE: {"entrypoint": [services.PLUGIN_PROGRAM]},
}


@dataclass(frozen=True)
class Installation:
    namespace: str
    with_server: bool
    kubeconfig: Path
    variables: dict[str, dict[str, str]]
    """The variables of each of Argo's Deployments, by its name."""


def kubectl(*arguments: str, stdin: str | None = None) -> str:
    done = subprocess.run(["kubectl", *arguments], input=stdin, text=True, capture_output=True)
    if done.returncode:
        raise LabError(f"kubectl {' '.join(arguments)}: {done.stderr.strip()}")
    return done.stdout


def apply(namespace: str, objects: list[Json]) -> None:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    # To validate a list, kubectl would download the schemas of the full CRDs, which takes long.
    flags = ("--server-side", "--force-conflicts", "--validate=false")
    kubectl("apply", *flags, "-n", namespace, "-f", "-", stdin=listed)


def manifest(api_version: str, kind: str, name: str, **rest: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | rest


def open_crd(kind: str) -> Json:
    """One of Argo Events' kinds, which Argo's installation fetches from the internet."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"{plural}.argoproj.io"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def rendered(tree: Path, with_server: bool) -> list[Json]:
    """Argo's profile `minimal`. As in its CI, the tests of the server also have a database."""
    manifests = tree / "test/e2e/manifests"
    files = sorted(set(manifests.glob("minimal/*")) - {manifests / "minimal/kustomization.yaml"})
    components = [manifests / "components/base", manifests / "components/in-cluster-argo"]
    if with_server:
        components.append(tree / "manifests/components/postgres")
    with tempfile.TemporaryDirectory() as folder:
        kustomization = {
            "resources": [os.path.relpath(path, folder) for path in files],
            "components": [os.path.relpath(path, folder) for path in components],
            "namespace": HOME_NAMESPACE,
        }
        Path(folder, "kustomization.yaml").write_text(json.dumps(kustomization))
        text = kubectl("kustomize", "--load-restrictor=LoadRestrictionsNone", folder)
    return list(yaml.load_all(text, yaml.CSafeLoader))


def adapted(objects: list[Json], namespace: str) -> list[Json]:
    """The objects for the lab, where each Deployment is a process outside the cluster."""
    result = [manifest("v1", "Namespace", namespace)]
    for item in objects:
        kind, name = item["kind"], item["metadata"]["name"]
        if kind in ("Deployment", "Service", "CustomResourceDefinition"):
            continue
        item["metadata"].pop("namespace", None)
        if kind == "ClusterRoleBinding":
            item["metadata"]["name"] = f"{name}-{namespace}"
        for subject in item.get("subjects", ()):
            subject["namespace"] = namespace
        if (kind, name) == ("ConfigMap", "workflow-controller-configmap"):
            for key, text in item["data"].items():
                item["data"][key] = text.replace("database: postgres", f"database: {database.NAME}")
            item["data"]["images"] = yaml.dump(ENTRYPOINTS)
            if namespace != HOME_NAMESPACE:  # The port of the metrics is taken.
                item["data"]["metricsConfig"] = "enabled: false\n"
        result.append(item)
    for name, port in services.PORTS.items():
        endpoint = {"addresses": [{"ip": NODE_IP}], "ports": [{"port": port}]}
        result.append(manifest("v1", "Service", name, spec={"ports": [{"port": port}]}))
        result.append(manifest("v1", "Endpoints", name, subsets=[endpoint]))
    return result


def variables_of(deployment: Json, namespace: str) -> dict[str, str]:
    given = deployment["spec"]["template"]["spec"]["containers"][0].get("env", ())
    variables = {item["name"]: item["value"] for item in given if "value" in item}
    return variables | {"ARGO_NAMESPACE": namespace, "ARGO_MANAGED_NAMESPACE": namespace}


def write_kubeconfig(lab: Lab, namespace: str, path: Path) -> None:
    config = json.loads(lab.kubeconfig.read_bytes())
    config["contexts"][0]["context"]["namespace"] = namespace
    config["users"].append({"name": "fake_token_user", "user": {"token": "none"}})  # TestTokenArg
    path.write_text(json.dumps(config))


def install(lab: Lab, tree: Path, namespace: str, with_server: bool) -> Installation:
    """Prepare the lab, unless an earlier command has, and then the namespace."""
    if kubectl("-n", namespace, "get", "deployments", "-o", "name"):
        raise LabError(f"the namespace {namespace} has Deployments; use a new lab")
    folder = lab.data / "argo-e2e"
    profile = folder / ("with-server.json" if with_server else "minimal.json")
    with locked(lab.data):
        # It is kept, since rendering the full CRDs takes ten seconds.
        objects = (
            json.loads(profile.read_bytes()) if profile.exists() else rendered(tree, with_server)
        )
        if not folder.exists():
            services.start(tree)
            crds = [item for item in objects if item["kind"] == "CustomResourceDefinition"]
            apply(namespace, [*crds, open_crd("Sensor"), open_crd("EventSource")])
            folder.mkdir()
        profile.write_text(json.dumps(objects))
    if with_server:
        database.create()
    apply(namespace, adapted(objects, namespace))
    kubeconfig = folder / f"{namespace}.kubeconfig"
    write_kubeconfig(lab, namespace, kubeconfig)
    variables = {
        item["metadata"]["name"]: variables_of(item, namespace)
        for item in objects
        if item["kind"] == "Deployment"
    }
    return Installation(namespace, with_server, kubeconfig, variables)
