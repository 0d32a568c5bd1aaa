"""Parts of steps that run as real pods, and of their nodes."""

RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1234,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
REPOSITORY_LOGIN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "my-minio-cred"},
    "stringData": {"accesskey": "admin", "secretkey": "password"},
}


def parameter(path, **source):
    return {"parameters": [{"name": "p", "valueFrom": {"path": path, **source}}]}


def value_of(node):
    return node["outputs"]["parameters"][0]["value"]


def verdict(node):
    return f"{node['phase']}: {node.get('message', '')}"
