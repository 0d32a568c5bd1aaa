"""What `tiphys doctor` looks at on a cluster, before it runs a workflow there."""

import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Literal

from msgspec import Struct

from tiphys.base.errors import Forbidden, NotFound
from tiphys.installation import manifests
from tiphys.installation.deployment import is_held_by, read_lease
from tiphys.installation.programs import Program
from tiphys.installation.rights import missing_rights
from tiphys.installation.settings import check_settings
from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import KubeClient
from tiphys.kube.election.lease import lease_name
from tiphys.operations.written import listed

_STALE_LEASE_SECONDS = 120  # Far more than a lease lasts, since our clock may differ.


class Finding(Struct, frozen=True):
    verdict: Literal["ok", "note", "warning", "error"]
    text: str


async def examine(
    client: KubeClient, controller: Program, programs: list[Program]
) -> AsyncIterator[Finding]:
    scope = controller.scope
    yield await _crds(client, scope.managed_namespace or scope.namespace)
    servers = [p for p in programs if p.role == "server" and not p.is_argo and p.scope == scope]
    for program in (controller, *servers):
        deployment = program.deployment
        if why := await deployment.why_not_ready(client):
            yield Finding(
                "error",
                f"Still waiting for {why}"
                if deployment.replicas
                else f"{deployment} is scaled to 0",
            )
        else:
            yield Finding(
                "ok", f"{deployment} is ready, with the image {program.container['image']}"
            )
        yield await _rights(client, program)
    problems = check_settings(controller.config_map)[1]
    for problem in problems:
        yield Finding(problem.severity, f"The settings: {problem.describe()}")
    if not problems:
        yield Finding("ok", "The settings are valid")
    if controller.deployment.elects:
        yield await _leader(client, controller)
    for other in programs:
        is_rival = (
            other.role == "controller" and other is not controller and other.deployment.replicas
        )
        if is_rival and other.scope.overlaps(scope):
            is_apart = other.scope.namespace != scope.namespace or not other.deployment.elects
            text = f"{other.deployment} is up, and is meant for the same workflows"
            yield Finding("error" if is_apart else "warning", text)


async def _crds(client: KubeClient, namespace: str) -> Finding:
    missing = []
    for crd in manifests.crds():
        spec = crd["spec"]
        api = Api(f"{spec['group']}/v1alpha1", spec["names"]["plural"], spec["scope"] != "Cluster")
        try:
            await client.list_page(api, namespace, limit=1, metadata_only=True)
        except Forbidden:
            continue
        except NotFound:
            missing.append(api.plural)
    if missing:
        return Finding("error", f"There is no CRD for {listed(missing)}. `tiphys install` has them")
    return Finding("ok", "The CRDs are installed")


async def _rights(client: KubeClient, program: Program) -> Finding:
    account = f"The account {program.account}"
    try:
        missing = await missing_rights(client, program)
    except Forbidden as error:
        return Finding("warning", f"{account} cannot be checked: {error}")
    if missing:
        return Finding("error", f"{account} may not {listed(missing, most=8)}")
    return Finding("ok", f"{account} has its rights")


async def _leader(client: KubeClient, controller: Program) -> Finding:
    scope = controller.scope
    lease = await read_lease(client, scope.namespace, lease_name(scope.instance_id))
    spec = lease["spec"] if lease else {}
    renewed = datetime.fromisoformat(spec.get("renewTime") or "1970-01-01T00:00:00Z").timestamp()
    if not spec.get("holderIdentity") or time.time() - renewed > _STALE_LEASE_SECONDS:
        return Finding("error", f"No replica leads. The log of {controller.deployment} says why")
    if not is_held_by(lease, controller.deployment):
        return Finding("error", f"{spec['holderIdentity']} leads, and Tiphys only stands by")
    return Finding("ok", f"{spec['holderIdentity']} leads")
