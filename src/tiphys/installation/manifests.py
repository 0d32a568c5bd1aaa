"""The manifests of an installation, made from the kustomizations that the package carries.

Users may have no kustomize, so the little of it that those use is done here.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from tiphys.kube.client.apis import Api
from tiphys.spec.types.base import KubeObject

CONTROLLER, SERVER = "tiphys-controller", "tiphys-server"
CRD = "CustomResourceDefinition"
_DEPLOY = Path(__file__).with_name("deploy")
_CLUSTER_WIDE = (CRD, "Namespace", "ClusterRole", "ClusterRoleBinding", "FlowSchema")


class Scope(Struct, frozen=True):
    """Which workflows a controller runs."""

    namespace: str  # Its own.
    managed_namespace: str = ""  # Empty for all of them.
    instance_id: str = ""

    def overlaps(self, other: "Scope") -> bool:
        managed = {self.managed_namespace, other.managed_namespace}
        return self.instance_id == other.instance_id and ("" in managed or len(managed) == 1)


def crds() -> list[KubeObject]:
    return _build(_DEPLOY / "crds", [])


def namespace_object(name: str) -> KubeObject:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def render(scope: Scope, image: str = "", components: Iterable[str] = ()) -> list[KubeObject]:
    """All but the CRDs and the namespace, with the Deployments last."""
    objects = _build(_DEPLOY / ("namespaced" if scope.managed_namespace else "cluster"), [])
    for name in components:
        _build(_DEPLOY / "components" / name, objects)
    for each in objects:
        _place(each, scope)
        if each["kind"] == "Deployment":
            [container] = each["spec"]["template"]["spec"]["containers"]
            container["image"] = image or container["image"]
            if scope.managed_namespace not in ("", scope.namespace):
                container["args"].append(f"--managed-namespace={scope.managed_namespace}")
            if scope.instance_id:
                container["args"].append(f"--instanceid={scope.instance_id}")
    return sorted(objects, key=lambda each: each["kind"] == "Deployment")


def find(objects: list[KubeObject], kind: str, name: str) -> KubeObject:
    return next(
        each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)
    )


def api_of(manifest: KubeObject) -> Api:
    kind = manifest["kind"]
    return Api(manifest["apiVersion"], f"{kind.lower()}s", kind not in _CLUSTER_WIDE)


def title_of(manifest: KubeObject) -> str:
    metadata = manifest["metadata"]
    return f"{manifest['kind']} {metadata.get('namespace', '')}/{metadata['name']}".replace(
        " /", " "
    )


def _place(manifest: KubeObject, scope: Scope) -> None:
    metadata = manifest["metadata"]
    if api_of(manifest).namespaced:
        is_for_workflows = "Role" in manifest["kind"] and metadata["name"] in (CONTROLLER, SERVER)
        metadata["namespace"] = scope.managed_namespace if is_for_workflows else scope.namespace
    for subject in manifest.get("subjects", ()):
        subject["namespace"] = scope.namespace
    if manifest["kind"] == "FlowSchema":
        manifest["spec"]["rules"][0]["subjects"][0]["serviceAccount"]["namespace"] = scope.namespace


def _build(path: Path, objects: list[KubeObject]) -> list[KubeObject]:
    if path.is_file():
        # Through JSON, so that what an anchor repeats is no longer one object.
        documents = list(yaml.safe_load_all(path.read_bytes()))
        return list(json.loads(json.dumps(documents)))
    kustomization = yaml.safe_load((path / "kustomization.yaml").read_bytes())
    for name in kustomization.get("resources", ()):
        objects += _build(path / name, [])
    for patch in kustomization.get("patches", ()):
        for each in objects:
            fields = {"kind": each["kind"], "name": each["metadata"]["name"]}
            if all(re.fullmatch(wanted, fields[key]) for key, wanted in patch["target"].items()):
                _patch(each, yaml.safe_load(patch["patch"]))
    return objects


def _patch(manifest: KubeObject, operations: list[dict[str, Any]]) -> None:
    for operation in operations:
        *way, last = operation["path"].split("/")[1:]
        parent: Any = manifest
        for key in way:
            parent = parent[int(key) if key.isdigit() else key]
        if last == "-":
            parent.append(operation["value"])
        else:
            parent[last] = operation["value"]
