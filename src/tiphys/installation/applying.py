"""Putting manifests on a cluster, and waiting for what follows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.installation import manifests
from tiphys.installation.deployment import read_deployment
from tiphys.installation.manifests import Scope, api_of, title_of
from tiphys.installation.programs import find_programs
from tiphys.kube.client.client import KubeClient
from tiphys.spec.types.base import KubeObject

_POLL_SECONDS = 1


async def read_like(client: KubeClient, manifest: KubeObject) -> KubeObject | None:
    """The stored object of that kind and name."""
    metadata = manifest["metadata"]
    with suppress(NotFound):
        body = await client.get(api_of(manifest), metadata.get("namespace", ""), metadata["name"])
        return dict(msgspec.json.decode(body))
    return None


async def apply(client: KubeClient, manifest: KubeObject, *, dry_run: bool = False) -> None:
    metadata = manifest["metadata"]
    if "subjects" in manifest and (stored := await read_like(client, manifest)):
        theirs = {each.get("namespace") for each in stored.get("subjects", ())}
        if others := theirs - {each["namespace"] for each in manifest["subjects"]}:
            raise PortError(
                f"{title_of(manifest)} belongs to the Tiphys in the namespace {others.pop()}. "
                "Install a second one with Helm, under another release name"
            )
    place = (metadata.get("namespace", ""), metadata["name"])
    await client.apply(api_of(manifest), *place, manifest, dry_run=dry_run)


async def install(
    client: KubeClient, scope: Scope, objects: list[KubeObject], tell: Callable[[str], None]
) -> None:
    """CRDs and namespaces that exist are left as they are."""
    for program in await find_programs(client, scope.namespace):
        deployment = program.deployment
        is_this = (deployment.namespace, deployment.name) == (scope.namespace, manifests.CONTROLLER)
        if is_this and program.scope != scope:
            raise PortError(
                f"{deployment} runs other workflows than this would. Delete it first, or install "
                "a second one with Helm, under another release name"
            )
        is_rival = program.role == "controller" and program.scope.overlaps(scope) and not is_this
        if is_rival and deployment.replicas:
            remedy = "`tiphys migrate switch` replaces it" if program.is_argo else "Remove it first"
            raise PortError(
                f"{deployment} already runs these workflows. {remedy}, or give --instanceid"
            )
    for manifest in objects:
        if manifest["kind"] in (manifests.CRD, "Namespace") and await read_like(client, manifest):
            tell(f"{title_of(manifest)} is left as it is")
        else:
            await apply(client, manifest)
            tell(f"{title_of(manifest)} is applied")


async def why_not_ready(client: KubeClient, namespace: str, names: list[str]) -> str:
    for name in names:
        deployment = await read_deployment(client, namespace, name)
        if deployment is None:
            return f"Deployment {namespace}/{name} to exist"
        if why := await deployment.why_not_ready(client):
            return why
    return ""


async def wait_until_done(
    waiting_for: Callable[[], Awaitable[str]], seconds: float | None, tell: Callable[[str], None]
) -> None:
    """`waiting_for` gives what is still awaited, or nothing. Each change of it is told."""
    told = ""
    try:
        async with asyncio.timeout(seconds):
            while True:
                try:
                    what = await waiting_for()
                except Unavailable as error:
                    what = f"the API server ({error})"
                if not what:
                    return
                if what != told:
                    tell(f"Waiting for {(told := what)}")
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise PortError(f"gave up waiting for {told}. Run the command again to go on") from None
