"""Asking the API server what a program's account may do."""

import asyncio
from itertools import product

import msgspec

from tiphys.installation import manifests
from tiphys.installation.programs import Program
from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import KubeClient

_REVIEWS = Api("authorization.k8s.io/v1", "subjectaccessreviews", namespaced=False)


async def may(
    client: KubeClient, program: Program, verb: str, group: str, resource: str, namespace: str
) -> bool:
    """An empty namespace stands for all."""
    home, (plural, _, part) = program.deployment.namespace, resource.partition("/")
    wish = {"verb": verb, "group": group, "resource": plural, "subresource": part}
    spec = {
        "user": f"system:serviceaccount:{home}:{program.account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}"],
        "resourceAttributes": wish | {"namespace": namespace},
    }
    answer = await client.create(_REVIEWS, "", {"spec": spec})
    return bool(msgspec.json.decode(answer)["status"]["allowed"])


async def missing_rights(client: KubeClient, program: Program) -> list[str]:
    """Those that our manifests would give a controller or a server of ours, and that it lacks."""
    name = f"tiphys-{program.role}"
    wishes = [
        (verb, group, resource, role["metadata"].get("namespace", ""))
        for role in manifests.render(program.scope)
        if "rules" in role and role["metadata"]["name"] in (name, f"{name}-home")
        for rule in role["rules"]
        if "resourceNames" not in rule
        for verb, group, resource in product(rule["verbs"], rule["apiGroups"], rule["resources"])
    ]
    answers = await asyncio.gather(*(may(client, program, *wish) for wish in wishes))
    return [
        f"{verb} {resource} in {namespace or 'every namespace'}"
        for (verb, _, resource, namespace), is_allowed in zip(wishes, answers, strict=True)
        if not is_allowed
    ]
