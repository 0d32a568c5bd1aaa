"""The changes that a switch makes to a cluster. Each can be shown, tried and made."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from tiphys.base.errors import Conflict, NotFound
from tiphys.installation.applying import apply, read_like
from tiphys.installation.deployment import NO_ELECTION
from tiphys.installation.manifests import api_of, title_of
from tiphys.kube.client.client import KubeClient
from tiphys.spec import keys
from tiphys.spec.types.base import KubeObject

# What was there before is noted on the object itself, in the write that replaces it.
REPLICAS_BEFORE = keys.OWN + "replicas-before"
SELECTOR_BEFORE = keys.OWN + "selector-before"
_SERVERS_NOTES = ("deployment.kubernetes.io/", "kubectl.kubernetes.io/")


class Change(Protocol):
    def describe(self) -> str: ...

    def manifest(self) -> KubeObject:
        """The object as it should be, for a user who applies it by other means."""

    async def make(self, client: KubeClient, *, dry_run: bool = False) -> None: ...


class Apply(Struct, frozen=True):
    wanted: KubeObject

    def describe(self) -> str:
        return f"apply {title_of(self.wanted)}"

    def manifest(self) -> KubeObject:
        return self.wanted

    async def make(self, client: KubeClient, *, dry_run: bool = False) -> None:
        await apply(client, self.wanted, dry_run=dry_run)


class Edit(Struct, frozen=True):
    stored: KubeObject
    what: str
    alter: Callable[[KubeObject], None]

    def describe(self) -> str:
        return f"{self.what}: {title_of(self.stored)}"

    def manifest(self) -> KubeObject:
        self.alter(altered := copy.deepcopy(self.stored))
        metadata = altered["metadata"]
        kept = {key: metadata[key] for key in ("name", "namespace", "labels") if key in metadata}
        notes = metadata.get("annotations", {})
        kept["annotations"] = {k: v for k, v in notes.items() if not k.startswith(_SERVERS_NOTES)}
        if altered["spec"].get("clusterIP") != "None":  # The cluster chose the address.
            altered["spec"] = {k: v for k, v in altered["spec"].items() if "clusterIP" not in k}
        return {key: altered[key] for key in ("apiVersion", "kind")} | {
            "metadata": kept,
            "spec": altered["spec"],
        }

    async def make(self, client: KubeClient, *, dry_run: bool = False) -> None:
        metadata = self.stored["metadata"]
        place = (api_of(self.stored), metadata["namespace"], metadata["name"])
        while True:
            if (present := await read_like(client, self.stored)) is None:
                raise NotFound(f"{title_of(self.stored)} has been deleted")
            self.alter(present)
            with suppress(Conflict):
                await client.replace(*place, present, dry_run=dry_run)
                return


def scale_down(deployment: KubeObject) -> None:
    if replicas := deployment["spec"].get("replicas", 1):
        _notes(deployment)[REPLICAS_BEFORE] = str(replicas)
        deployment["spec"]["replicas"] = 0


def scale_up(deployment: KubeObject) -> None:
    before = _notes(deployment).pop(REPLICAS_BEFORE, "")
    spec = deployment["spec"]
    spec["replicas"] = spec.get("replicas") or (int(before) if before.isdecimal() else 1)


def turn_election_on(container_name: str, deployment: KubeObject) -> None:
    containers = deployment["spec"]["template"]["spec"]["containers"]
    container = next(each for each in containers if each["name"] == container_name)
    variables = {each["name"]: each for each in container.get("env", ())}
    variables[NO_ELECTION] = {"name": NO_ELECTION, "value": "false"}
    identity = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    variables["LEADER_ELECTION_IDENTITY"] = {"name": "LEADER_ELECTION_IDENTITY"} | identity
    container["env"] = list(variables.values())


def point_at(selector: dict[str, str], service: KubeObject) -> None:
    before = ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
    _notes(service).setdefault(SELECTOR_BEFORE, before)
    service["spec"]["selector"] = selector


def point_back(service: KubeObject) -> None:
    if before := _notes(service).pop(SELECTOR_BEFORE, ""):
        service["spec"]["selector"] = dict(pair.split("=", 1) for pair in before.split(","))


def _notes(manifest: KubeObject) -> dict[str, str]:
    notes: dict[str, str] = manifest["metadata"].setdefault("annotations", {})
    return notes
