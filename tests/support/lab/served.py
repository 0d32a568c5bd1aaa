"""A server on the lab, with a controller, a database and service accounts of its own."""

import json
import socket

from tests.support.lab.cluster import INSTANCE_ID, kubectl, wait_for
from tests.support.server.harness import Server

EVERYTHING = [
    {"apiGroups": ["argoproj.io"], "resources": ["*"], "verbs": ["*"]},
    {
        "apiGroups": [""],
        "resources": ["pods", "pods/log", "events", "configmaps", "secrets"],
        "verbs": ["*"],
    },
]
RBAC = "rbac.authorization.k8s.io"


def add_account(namespace, name, rules=EVERYTHING, annotations=None):
    """A service account with those rights in its namespace. Returns its Authorization."""
    metadata, token_name = {"name": name}, f"{name}.service-account-token"
    token = {"name": token_name, "annotations": {"kubernetes.io/service-account.name": name}}
    namespace.apply(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": metadata | {"annotations": annotations},
        },
        {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace.name}],
        },
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": token,
            "type": "kubernetes.io/service-account-token",
        },
    )
    namespace.wait_for_right(name, "get", "workflows")
    template = "go-template={{with .data}}{{.token | base64decode}}{{end}}"
    return "Bearer " + wait_for(
        lambda: namespace.kubectl("get", "secret", token_name, "-o", template)
    )


def allow_cluster_templates(namespace, account):
    name, everything = namespace.name, "--verb=*"
    kubectl(
        "create", "clusterrole", name, everything, "--resource=clusterworkflowtemplates.argoproj.io"
    )
    subject = f"--serviceaccount={name}:{account}"
    kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", subject)
    namespace.wait_for_right(account, "get", "clusterworkflowtemplates")


def define_kind(kind):
    """A CRD of Argo Events that takes any content, as its own do, unless the cluster has one."""
    plural = f"{kind.lower()}s"
    name = f"{plural}.argoproj.io"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    if not kubectl("get", "crd", name, "--ignore-not-found"):
        text = json.dumps(crd | {"metadata": {"name": name}, "spec": spec})
        kubectl("apply", "--server-side", "-f", "-", stdin=text)
    kubectl("wait", "--for=condition=Established", f"crd/{name}")


class ArgoServer(Server):
    """Argo's own, for our client. It reads the ConfigMap `argo`."""

    def __init__(self, folder, namespace, program="argo"):
        self.namespace, self.token = namespace.name, ""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url = f"http://{self.address}"
        flags = ["--namespaced", "-n", namespace.name, "--configmap=argo", "--auth-mode=server"]
        port = f"--port={self.address.split(':')[1]}"
        self._launch(folder, [program, "server", "--secure=false", port, *flags], {})
        wait_for(lambda: self.process.poll() is not None or self.logged("started successfully"))
        assert self.process.poll() is None, self.lines()

    def stop(self):
        self.process.kill()  # Argo 4.0's does not end on SIGTERM.
        return super().stop()


class ClusterServer(Server):
    """It serves one namespace, and that namespace's instance ID."""

    def __init__(self, folder, namespace, *flags, token="", **environment):
        self.place = namespace
        scope = ["--kube", "--namespaced", "-n", namespace.name]
        scope += ["--instanceid", namespace.instance_id] if namespace.instance_id else []
        super().__init__(
            folder, *scope, *flags, namespace=namespace.name, token=token, **environment
        )

    def apply(self, *objects):
        for each in objects:
            if self.place.instance_id and each["kind"] == "WorkflowEventBinding":
                each["metadata"]["labels"] = {INSTANCE_ID: self.place.instance_id}
        self.place.apply(*objects)

    def add_account(self, name):
        return add_account(self.place, name)
