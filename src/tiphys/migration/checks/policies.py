"""Checks of rights and policies, by requests that the API server judges and does not carry out."""

import time
from collections.abc import AsyncIterator, Iterator

import msgspec

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.installation.programs import Program
from tiphys.kube.client.apis import PODS, Api
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.errors import QuotaExceeded
from tiphys.kube.client.listing import list_objects
from tiphys.migration.changes import Change
from tiphys.migration.checks.findings import error, warning
from tiphys.migration.sides import Sides
from tiphys.pods import record
from tiphys.pods.build import MAIN
from tiphys.pods.manifest import step_manifest
from tiphys.pods.own_containers import Installation
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import Problem
from tiphys.spec.selectors import from_object
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.decoding import decode

_NETWORK_POLICIES = Api("networking.k8s.io/v1", "networkpolicies")
_PROBE = "tiphys-check"
_LOCKED_DOWN = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_OF_POD = (
    "serviceAccountName",
    "securityContext",
    "imagePullSecrets",
    "nodeSelector",
    "tolerations",
)
_SHAPES: dict[str, KubeObject] = {
    "a plain step": {},
    "a step with artifacts": {
        "inputs": {"artifacts": [{"name": "in", "path": "/tmp/in", "raw": {"data": "x"}}]},
        "outputs": {"artifacts": [{"name": "out", "path": "/tmp/out"}]},
        "archiveLocation": {"s3": {"key": _PROBE}},
    },
}


async def check_changes(client: KubeClient, changes: list[Change]) -> AsyncIterator[Problem]:
    for change in changes:
        try:
            await change.make(client, dry_run=True)
        except NotFound:
            continue  # A binding is judged by its role, which an earlier change will have made.
        except Unavailable:
            raise
        except PortError as fault:
            remedy = "Run it as a user who may, or exempt Tiphys from that policy."
            yield error("The switch", f"cannot {change.describe()}: {fault}", remedy)


async def check_own_pod(client: KubeClient, ours: Program, argo: Program) -> AsyncIterator[Problem]:
    """A Deployment is admitted even where its pods are not."""
    deployment = ours.deployment
    spec = deployment.pod | {"serviceAccountName": argo.account}  # Ours may not exist yet.
    if why := await _denial(client, deployment.namespace, deployment.pod_metadata, spec):
        remedy = "Exempt it from that policy, or install Tiphys with Helm and values that pass."
        yield error(deployment, f"its pods would be denied: {why}", remedy)


async def check_step_pods(
    client: KubeClient, namespace: str, config: Config, image: str
) -> AsyncIterator[Problem]:
    """Our pods are made around the container of a step that Argo ran there, if there is one."""
    place = f"Namespace {namespace}"
    labels, main, settings = await _sample(client, namespace, image)
    bare = settings | {"containers": [main], "restartPolicy": "Never"}
    if why := await _denial(client, namespace, {"labels": labels | {keys.WORKFLOW: _PROBE}}, bare):
        message = f"even a bare pod is denied, so nothing is known of ours: {why}"
        if "cannot create resource" in why:
            yield error(place, message, "Run the check as a user who may create pods there.")
        else:
            yield warning(place, message, "Try a workflow there under an instance ID.")
        return
    for shape, fields in _SHAPES.items():
        template = {"name": "step", "container": main, "metadata": {"labels": labels}} | fields
        step = Step(
            name=_PROBE,
            node_id=_PROBE,
            node_name=_PROBE,
            workflow=ObjectMeta(name=_PROBE, namespace=namespace, uid=_PROBE),
            template=decode(template, Template, strict=False),
            settings=decode(settings, WorkflowSpec, strict=False),
        )
        pod = step_manifest(
            step, config, Installation(image=image), run=1, now=time.time(), images={}
        ).pod
        metadata = {key: pod["metadata"][key] for key in ("labels", "annotations", "finalizers")}
        if why := await _denial(client, namespace, metadata, pod["spec"]):
            remedy = (
                f"Have the policy allow it. The helpers run {image}, and the setting `executor` "
                "gives them a securityContext and resources."
            )
            yield error(place, f"the pod of {shape} would be denied: {why}", remedy)


async def check_network(
    client: KubeClient, sides: Sides, ours: list[Program]
) -> AsyncIterator[Problem]:
    policies = [p async for p in list_objects(client, _NETWORK_POLICIES, sides.scope.namespace)]
    for program in ours:
        if argo := sides.argo.get(program.role):
            for problem in _left_out(policies, argo, program):
                yield problem


def _left_out(policies: list[KubeObject], argo: Program, ours: Program) -> Iterator[Problem]:
    def selecting(program: Program, direction: str) -> dict[str, KubeObject]:
        labels = program.deployment.pod_metadata.get("labels", {})
        return {
            each["metadata"]["name"]: each["spec"]
            for each in policies
            if direction in each["spec"]["policyTypes"]
            and from_object(each["spec"].get("podSelector") or {}).matches(labels)
        }

    for direction in ("Egress", "Ingress"):
        over_ours, over_argo = selecting(ours, direction), selecting(argo, direction)
        own_rules = any(
            over_ours[name].get(direction.lower()) for name in over_ours.keys() - over_argo
        )
        for name in sorted(over_argo.keys() - over_ours) if not own_rules else ():
            place = f"NetworkPolicy {argo.deployment.namespace}/{name}"
            remedy = f"Copy it for the pods of {ours.deployment}."
            if over_ours and over_argo[name].get(direction.lower()):
                yield error(
                    place, f"it allows {direction} for Argo's {argo.role}, and not ours", remedy
                )
            elif not over_ours:
                yield warning(
                    place, f"it limits {direction} for Argo's {argo.role}, and not ours", remedy
                )


async def _sample(
    client: KubeClient, namespace: str, image: str
) -> tuple[dict[str, str], KubeObject, KubeObject]:
    """The labels, the main container and the pod's own fields."""
    selector = f"{keys.WORKFLOW},!{record.STATE}"
    page = await client.list_page(PODS, namespace, selector=selector, limit=20)
    for pod in (msgspec.json.decode(item) for item in page.items or ()):
        for each in (c for c in pod["spec"]["containers"] if c["name"] == MAIN):
            main = {
                key: each[key]
                for key in ("name", "image", "resources", "securityContext")
                if key in each
            }
            labels = {
                k: v for k, v in pod["metadata"]["labels"].items() if not k.startswith(keys.ARGO)
            }
            fields = {key: pod["spec"][key] for key in _OF_POD if key in pod["spec"]}
            return labels, main | {"command": ["true"]}, fields
    return (
        {},
        {"name": MAIN, "image": image, "command": ["true"], "securityContext": _LOCKED_DOWN},
        {},
    )


async def _denial(
    client: KubeClient, namespace: str, metadata: KubeObject, spec: KubeObject
) -> str:
    pod = {"metadata": metadata | {"generateName": f"{_PROBE}-"}, "spec": spec}
    try:
        await client.create(PODS, namespace, pod, dry_run=True, metadata_only=True)
    except QuotaExceeded as fault:
        # Quotas are looked at last. A step waits for room, but Argo's pods keep theirs from us.
        return "" if keys.WORKFLOW in metadata["labels"] else str(fault)
    except PortError as fault:
        return str(fault)
    return ""
