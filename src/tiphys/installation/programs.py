"""Finding the controllers and servers on a cluster, Argo's and ours, and what they are told."""

from contextlib import suppress
from typing import Literal

import msgspec

from tiphys.base.errors import Forbidden, NotFound
from tiphys.installation.deployment import Deployment
from tiphys.installation.manifests import Scope
from tiphys.kube.client.apis import CONFIG_MAPS, DEPLOYMENTS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_objects
from tiphys.spec.config.settings import CONFIG_MAP_NAME
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import ConfigMap
from tiphys.spec.yaml.reading import parse_yaml

Role = Literal["controller", "server"]
_TRUE = ("1", "t", "true")


class Program:
    """A controller or a server: one container of a Deployment."""

    def __init__(self, deployment: Deployment, container: KubeObject, role: Role) -> None:
        self.deployment, self.container, self.role = deployment, container, role
        words = [*container.get("command", ()), *container.get("args", ())]
        self.is_argo = "tiphys" not in _names(container)
        self.flags = _group_flags(words)
        self.variables: dict[str, str] = {}  # But for those that come from Secrets.
        self.config_map = ConfigMap()

    def flag(self, name: str) -> list[str]:
        """Each value that it is given, by the flag or else by its variable."""
        given = [each for each in self.flags if each[0].partition("=")[0] == f"--{name}"]
        values = [words[0].partition("=")[2] or (*words[1:], "true")[0] for words in given]
        variable = self.variables.get(f"ARGO_{name.upper().replace('-', '_')}")
        return values or ([variable] if variable else [])

    def last(self, name: str, default: str = "") -> str:
        return (default, *self.flag(name))[-1]

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.last(name, str(default)).lower() in _TRUE

    @property
    def scope(self) -> Scope:
        own = self.deployment.namespace
        managed = self.last("managed-namespace") or own if self.is_on("namespaced") else ""
        return Scope(own, managed, self.last("instanceid") or self.setting("instanceID"))

    @property
    def account(self) -> str:
        return str(self.deployment.pod.get("serviceAccountName", "default"))

    def setting(self, name: str) -> str:
        """It is read by itself, so that a mistake in another setting does not hide it."""
        data = self.config_map.data
        with suppress(InvalidInput, AttributeError):
            is_whole = "config" in data
            value = (
                parse_yaml(data["config"]).get(name) if is_whole else parse_yaml(data.get(name, ""))
            )
            return "" if value is None else str(value)
        return ""

    async def read_references(self, client: KubeClient) -> None:
        async def read(name: str) -> ConfigMap:
            with suppress(NotFound):
                body = await client.get(CONFIG_MAPS, self.deployment.namespace, name)
                return msgspec.json.decode(body, type=ConfigMap)
            return ConfigMap()

        for source in self.container.get("envFrom", ()):
            if reference := source.get("configMapRef"):
                data = (await read(reference["name"])).data
                self.variables |= {source.get("prefix", "") + key: data[key] for key in data}
        for variable in self.container.get("env", ()):
            source = variable.get("valueFrom", {})
            if reference := source.get("configMapKeyRef"):
                value = (await read(reference["name"])).data.get(reference["key"], "")
            elif source.get("fieldRef", {}).get("fieldPath") == "metadata.namespace":
                value = self.deployment.namespace
            else:
                value = variable.get("value", "")
            self.variables[variable["name"]] = value
        for name, value in self.variables.items():
            self.flags = [
                [word.replace(f"$({name})", value) for word in each] for each in self.flags
            ]
        self.config_map = await read(self.last("configmap", CONFIG_MAP_NAME))


async def find_programs(client: KubeClient, namespace: str) -> list[Program]:
    """Those of every namespace, or of that one if the user may see no more."""
    try:
        manifests = [each async for each in list_objects(client, DEPLOYMENTS, None)]
    except Forbidden:
        manifests = [each async for each in list_objects(client, DEPLOYMENTS, namespace)]
    kind = {"apiVersion": DEPLOYMENTS.version, "kind": "Deployment"}
    programs = programs_in([kind | each for each in manifests])
    for program in programs:
        await program.read_references(client)
    return programs


def programs_in(objects: list[KubeObject]) -> list[Program]:
    return [
        Program(Deployment(each), container, role)
        for each in objects
        if each["kind"] == "Deployment"
        for container in each["spec"]["template"]["spec"]["containers"]
        if (role := _role_of(container))
    ]


def _names(container: KubeObject) -> set[str]:
    """Those of its image and of its command, without their paths."""
    image = container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[0]
    return {image, *(word.rpartition("/")[2] for word in container.get("command", ())[:1])}


def _role_of(container: KubeObject) -> Role | None:
    names, words = _names(container), [*container.get("command", ()), *container.get("args", ())]
    if "workflow-controller" in names or ("tiphys" in names and "controller" in words):
        return "controller"
    return "server" if names & {"argocli", "argo", "tiphys"} and "server" in words else None


def _group_flags(words: list[str]) -> list[list[str]]:
    """Each flag, with its value if that is a word of its own."""
    flags: list[list[str]] = []
    for word in words:
        if word.startswith("-"):
            flags.append([word])
        elif flags and (word != "server" or flags[-1] == ["--auth-mode"]):  # The verb may follow.
            flags[-1].append(word)
    return flags
