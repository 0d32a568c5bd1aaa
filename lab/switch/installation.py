"""Argo, installed from its own manifests, with a database and an artifact repository."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from lab.api import Json
from lab.e2e import database, services
from lab.e2e.installation import apply, kubectl, manifest
from lab.errors import LabError
from lab.layout import NODE_IP, PROJECT

HOME, NAMESPACE = "argo", "switch"
_PROGRAMS = {
    "workflow-controller": "workflow-controller",
    "argocli": "argo",
    "argoexec": "argoexec",
}
_ROLES = ("executor/emissary/executor-role", "agent-role", "artifactgc-role")
_LOGIN = {
    "userNameSecret": {"name": "db", "key": "user"},
    "passwordSecret": {"name": "db", "key": "password"},
}
_PERSISTENCE = {
    "archive": True,
    "archiveLabelSelector": {
        "matchExpressions": [{"key": "unarchived", "operator": "DoesNotExist"}]
    },
    "nodeStatusOffLoad": True,
    "postgresql": {
        "host": NODE_IP,
        "port": 5432,
        "database": database.NAME,
        "tableName": "argo_workflows",
    }
    | _LOGIN,
}
_MAX_WORKFLOW_SIZE = "16000"  # So that the workflow `offloaded` is.


def install_argo(tree: Path, *, elects: bool) -> None:
    if kubectl("get", "deployments", "--all-namespaces", "-o", "name"):
        raise LabError("the lab has Deployments; use a new one")
    version = subprocess.check_output(
        [tree / "dist/argo", "version", "--short"], text=True
    ).split()[1]
    for image, program in _PROGRAMS.items():
        user = "0" if image == "argoexec" else "8737"
        added = (f"--add={tree}/dist/{program}:/bin/{program}", f"--entrypoint={program}")
        services.image(
            f"quay.io/argoproj/{image}:{version}", "--base=busybox", *added, f"--user={user}"
        )
    subprocess.run([PROJECT / "lab/start-s3"], check=True)
    services.on_node(services.POSTGRES)
    database.create()
    login = manifest("v1", "Secret", "db", stringData={"user": "postgres", "password": "password"})
    apply(HOME, [login])
    settings = json.dumps({"data": {"persistence": yaml.dump(_PERSISTENCE)}})
    kubectl(
        "-n",
        HOME,
        "patch",
        "configmap",
        "workflow-controller-configmap",
        "--type=merge",
        "-p",
        settings,
    )
    objects = [each for each in _rendered(tree) if each["kind"] != "ConfigMap"]
    for each in objects:
        if each["kind"] == "Deployment":
            _adapt(each["spec"]["template"]["spec"]["containers"][0], version, elects)
    apply(HOME, [each for each in objects if each["kind"] == "CustomResourceDefinition"])
    apply(HOME, [each for each in objects if each["kind"] != "CustomResourceDefinition"])
    _prepare_namespace(tree)
    rights = ("--verb=create,get,update", "--resource=configmaps")
    kubectl("-n", HOME, "create", "role", "memoizer", *rights)
    binding = ("--role=memoizer", f"--serviceaccount={HOME}:argo")
    kubectl("-n", HOME, "create", "rolebinding", "memoizer", *binding)
    kubectl("-n", HOME, "rollout", "status", "deployments", "--timeout=300s")


def _rendered(tree: Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        install = os.path.relpath(tree / "manifests/cluster-install", folder)
        Path(folder, "kustomization.yaml").write_text(
            json.dumps({"resources": [install], "namespace": HOME})
        )
        return list(yaml.load_all(kubectl("kustomize", folder), yaml.CSafeLoader))


def _adapt(container: Json, version: str, elects: bool) -> None:
    container["image"] = container["image"].replace(":latest", f":{version}")
    variables = {"MAX_WORKFLOW_SIZE": _MAX_WORKFLOW_SIZE} | services.NO_METADATA_LOOKUP
    if container["name"] == "argo-server":
        container["args"] += ["--auth-mode", "server", "--secure=false"]
        container["readinessProbe"] = {"httpGet": {"port": 2746}, "periodSeconds": 2}
    else:
        # At its default of 20 requests a second, Argo itself keeps new steps waiting.
        tuned = ("--qps", "200", "--burst", "300")
        container["args"] = ["--executor-image", f"quay.io/argoproj/argoexec:{version}", *tuned]
        variables["DEFAULT_REQUEUE_TIME"] = "2s"
        variables |= {} if elects else {"LEADER_ELECTION_DISABLE": "true"}
    container["env"] += [{"name": name, "value": value} for name, value in variables.items()]


def _prepare_namespace(tree: Path) -> None:
    folder = tree / "manifests/quick-start/base"
    keys = {"accesskey": "admin", "secretkey": "password"}
    objects = [
        manifest("v1", "Namespace", NAMESPACE),
        manifest("v1", "ServiceAccount", "default"),
        manifest("v1", "ConfigMap", "limits"),
        manifest("v1", "Secret", "my-minio-cred", stringData=keys),
        yaml.safe_load((folder / "default.service-account-token-secret.yaml").read_text()),
    ]
    for role in (yaml.safe_load((folder / f"{name}.yaml").read_text()) for name in _ROLES):
        name = role["metadata"]["name"]
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": NAMESPACE}],
        }
        objects += [role, manifest(role["apiVersion"], "RoleBinding", name, **binding)]
    apply(NAMESPACE, objects)
