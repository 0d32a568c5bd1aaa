"""Reading a Deployment, be it Argo's or ours."""

import re
from contextlib import suppress

import msgspec

from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import DEPLOYMENTS, LEASES, PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_objects
from tiphys.pods.observed import Pod
from tiphys.pods.report import why_pending
from tiphys.spec.selectors import from_object
from tiphys.spec.types.base import KubeObject

NO_ELECTION = "LEADER_ELECTION_DISABLE"
_LONGEST_POD_PREFIX = 58  # Kubernetes cuts a generated name there.
# By the keys of the labels and annotations that each sets, or its name as a manager of fields.
_GITOPS = {
    "Argo CD": r"argocd\.argoproj\.io/(instance|tracking-id)|argocd-(application-)?controller",
    "Flux": r"(kustomize|helm)\.toolkit\.fluxcd\.io/name|(kustomize|helm)-controller",
    "Fleet": r"objectset\.rio\.cattle\.io/",
    "Config Sync": r"configmanagement\.gke\.io/managed",
}


class Deployment:
    def __init__(self, manifest: KubeObject) -> None:
        self.manifest = manifest
        self.name: str = manifest["metadata"]["name"]
        self.namespace: str = manifest["metadata"]["namespace"]
        self.annotations: dict[str, str] = manifest["metadata"].get("annotations", {})
        self.replicas: int = manifest["spec"].get("replicas", 1)
        self.pod: KubeObject = manifest["spec"]["template"]["spec"]
        self.pod_metadata: KubeObject = manifest["spec"]["template"].get("metadata", {})

    def __str__(self) -> str:
        return f"Deployment {self.namespace}/{self.name}"

    @property
    def is_ready(self) -> bool:
        """Some pod of its present template is ready, and none of an earlier one is left."""
        status, generation = (
            self.manifest.get("status", {}),
            self.manifest["metadata"]["generation"],
        )
        is_updated = status.get("updatedReplicas") == status.get("replicas")
        is_seen = status.get("observedGeneration") == generation
        return is_seen and is_updated and bool(status.get("readyReplicas"))

    @property
    def elects(self) -> bool:
        variables = (
            each for container in self.pod["containers"] for each in container.get("env", ())
        )
        return {"name": NO_ELECTION, "value": "true"} not in variables

    @property
    def gitops_tool(self) -> str:
        """The one that would undo a change that we made."""
        metadata = self.manifest["metadata"]
        marks = [*metadata.get("labels", ()), *self.annotations]
        marks += [each["manager"] for each in metadata.get("managedFields", ())]
        found = (tool for mark in marks for tool, signs in _GITOPS.items() if re.match(signs, mark))
        return next(found, "")

    async def why_not_ready(self, client: KubeClient) -> str:
        """Empty if it is ready."""
        if self.is_ready:
            return ""
        conditions = self.manifest.get("status", {}).get("conditions", ())
        reasons = [each["message"] for each in conditions if each["type"] == "ReplicaFailure"]
        for pod in await self.live_pods(client):
            reasons.append(why_pending(msgspec.convert(pod, Pod)).message)
        reason = next(filter(None, reasons), "")
        return f"{self} to be ready" + (f" ({reason})" if reason else "")

    async def live_pods(self, client: KubeClient) -> list[KubeObject]:
        """Those that are terminating count, since their processes may still act."""
        selector = str(from_object(self.manifest["spec"]["selector"]))
        pods = list_objects(client, PODS, self.namespace, selector=selector)
        return [pod async for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]


async def read_deployment(client: KubeClient, namespace: str, name: str) -> Deployment | None:
    with suppress(NotFound):
        return Deployment(msgspec.json.decode(await client.get(DEPLOYMENTS, namespace, name)))
    return None


async def read_lease(client: KubeClient, namespace: str, name: str) -> KubeObject | None:
    with suppress(NotFound):
        lease: KubeObject = msgspec.json.decode(await client.get(LEASES, namespace, name))
        return lease
    return None


def is_held_by(lease: KubeObject | None, deployment: Deployment) -> bool:
    """A holder is named after its pod, and a pod after its Deployment."""
    holder = (lease or {}).get("spec", {}).get("holderIdentity") or ""
    return holder.startswith(f"{deployment.name}-"[:_LONGEST_POD_PREFIX])
