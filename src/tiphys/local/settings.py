"""The Settings of a home: those given to the run, or else its namespace's, or else `argo`'s."""

import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import lru_cache

from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.ports.given import Given
from tiphys.ports.store import Store
from tiphys.spec.config.settings import CONFIG_MAP_NAME, Config
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap
from tiphys.stores.given import NothingGiven

_log = logging.getLogger(__name__)

# Where Argo keeps the controller's ConfigMap. It serves each namespace that has none of its own.
_SHARED_NAMESPACE = "argo"
_DEFAULTS = Config()


def namespaces_of_settings(namespace: str) -> list[str]:
    """Where a workflow of that namespace looks for its settings, in order."""
    return list(dict.fromkeys((namespace, _SHARED_NAMESPACE)))


class HomeSettings:
    def __init__(self, store: Store, given: Given | None = None) -> None:
        self._store, self._given = store, given or NothingGiven()
        self._parsed: dict[str, tuple[str, Config]] = {}  # By namespace, with their version.

    async def of(self, subject: ObjectMeta) -> Config:
        """Raises InvalidInput if they are invalid, and this process has seen no better."""
        namespaces = namespaces_of_settings(subject.namespace)
        for namespace in namespaces:
            if own := await self._given.find(subject, ConfigMap, namespace, CONFIG_MAP_NAME):
                return _parse_given(namespace, tuple(own.data.items()))
        for namespace in namespaces:
            with suppress(NotFound):
                return self._parse(await self._store.get(ConfigMap, namespace, CONFIG_MAP_NAME))
        return _DEFAULTS

    async def in_use(self) -> list[Config]:
        stored = (await self._store.list(ConfigMap, limit=0)).items
        places = [each.metadata for each in stored if each.metadata.name == CONFIG_MAP_NAME]
        return [await self.of(ObjectMeta(namespace=place.namespace)) for place in places]

    def group_of(self, namespace: str) -> str:
        return namespace

    async def changes(self) -> AsyncIterator[None]:
        async for change in self._store.watch(ConfigMap):
            if change is None or change.metadata.name == CONFIG_MAP_NAME:
                yield

    def _parse(self, config_map: ConfigMap) -> Config:
        namespace, version = config_map.metadata.namespace, config_map.metadata.resource_version
        known = self._parsed.get(namespace)
        if known and known[0] == version:
            return known[1]
        from tiphys.spec.config.reading import read_config

        try:
            config = read_config(config_map)
        except InvalidInput as error:
            if known is None:
                raise
            title = f"{namespace}/{CONFIG_MAP_NAME}"
            _log.error("%s is invalid, and the last good one stays: %s", title, error)
            config = known[1]
        config = _confined(config, namespace)
        self._parsed[namespace] = version, config
        return config


@lru_cache(maxsize=64)  # They are asked for at every turn of a workflow.
def _parse_given(namespace: str, data: tuple[tuple[str, str], ...]) -> Config:
    from tiphys.spec.config.reading import read_config

    return _confined(read_config(ConfigMap(data=dict(data))), namespace)


def _confined(config: Config, namespace: str) -> Config:
    """A namespace's own `parallelism` counts its own workflows, and limits no others."""
    if config.parallelism <= 0 or namespace == _SHARED_NAMESPACE:
        return config
    limit = min(each for each in (config.parallelism, config.parallelism_in(namespace)) if each > 0)
    return structs.replace(config, parallelism=0, namespace_limits={namespace: limit})
