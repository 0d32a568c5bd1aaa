"""The ConfigMaps and Secrets that a step refers to, read before its blocking work begins."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tiphys.base.errors import NotFound, PortError
from tiphys.pods.build import all_containers
from tiphys.ports.given import Reader
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.base import KeySelector, KubeObject
from tiphys.spec.types.kinds import ConfigMap, Secret

Kind = Literal["configmap", "secret"]


class Use(NamedTuple):
    kind: Kind
    name: str
    key: str | None  # None for all that it has.
    optional: bool = False


class Sources:
    def __init__(self) -> None:
        self._objects: dict[tuple[Kind, str], dict[str, bytes] | None] = {}

    async def read(self, store: Reader, namespace: str, wanted: Iterable[tuple[Kind, str]]) -> None:
        for kind, name in wanted:
            if (kind, name) not in self._objects:
                self._objects[kind, name] = await _read(store, namespace, kind, name)

    def serves(self, use: Use) -> bool:
        found = self._objects.get((use.kind, use.name))
        return use.optional or (found is not None and (use.key is None or use.key in found))

    def entries(self, kind: Kind, name: str, *, optional: bool = False) -> dict[str, bytes]:
        found = self._objects.get((kind, name))
        if found is None and not optional:
            # A pod would wait for it. Here nobody is likely to make it meanwhile.
            raise PortError(f'{kind} "{name}" not found; give it in tiphys.yaml, or as a manifest')
        return found or {}

    def value(self, kind: Kind, name: str, key: str, *, optional: bool = False) -> bytes | None:
        value = self.entries(kind, name, optional=optional).get(key)
        if value is None and not optional:
            raise PortError(f'couldn\'t find key {key} in {kind} "{name}"')
        return value

    def files(self, kind: Kind, source: KubeObject) -> list[tuple[str, bytes, int | None]]:
        """The path, content and mode of each file that a volume's source names."""
        name, optional = name_in(source), bool(source.get("optional"))
        entries = self.entries(kind, name, optional=optional)
        return [
            (item.get("path") or "", data, item.get("mode"))
            for item in source.get("items") or [{"key": key, "path": key} for key in entries]
            if (data := self.value(kind, name, item.get("key") or "", optional=optional))
            is not None
        ]

    def secret(self, selector: KeySelector) -> bytes:
        return self.value("secret", selector.name, selector.key, optional=selector.optional) or b""


def wanted_by_artifacts(*values: object) -> list[tuple[Kind, str]]:
    return [("secret", selector.name) for selector in secrets_of(*values)]


def wanted_by_pod(pod: KubeObject) -> Iterator[tuple[Kind, str]]:
    return ((use.kind, use.name) for use in uses_by_pod(pod))


def uses_by_pod(pod: KubeObject) -> Iterator[Use]:
    for container in all_containers(pod):
        for source in container.get("envFrom") or ():
            yield from _named(source, "configMapRef", "secretRef")
        for variable in container["env"]:
            if source := variable.get("valueFrom"):
                yield from _named(source, "configMapKeyRef", "secretKeyRef")
    for kind, source in volume_sources(pod):
        for item in source.get("items") or [{}]:
            yield Use(kind, name_in(source), item.get("key"), bool(source.get("optional")))


def volume_sources(pod: KubeObject) -> Iterator[tuple[Kind, KubeObject]]:
    for volume in pod["volumes"]:
        for source in (volume.get("projected") or {}).get("sources") or [volume]:
            if reference := source.get("configMap"):
                yield "configmap", reference
            if reference := source.get("secret"):
                yield "secret", reference


def name_in(reference: KubeObject) -> str:
    return str(reference.get("name") or reference.get("secretName") or "")


def _named(source: KubeObject, config_map: str, secret: str) -> Iterator[Use]:
    fields: dict[Kind, str] = {"configmap": config_map, "secret": secret}
    for kind, field in fields.items():
        if found := source.get(field):
            yield Use(kind, name_in(found), found.get("key"), bool(found.get("optional")))


async def _read(store: Reader, namespace: str, kind: Kind, name: str) -> dict[str, bytes] | None:
    try:
        if kind == "secret":
            return (await store.get(Secret, namespace, name)).data
        found = await store.get(ConfigMap, namespace, name)
    except NotFound:
        return None
    return {key: text.encode() for key, text in found.data.items()} | found.binary_data
