"""Following the controller's ConfigMap, so that a change applies without a restart."""

import asyncio
import logging
import time
from collections.abc import Callable

from tiphys.base.errors import NotFound, PortError
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.listener import Listener
from tiphys.ports.store import Store
from tiphys.spec.config.reading import read_config
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import from_object
from tiphys.spec.ttl import parse_ttl
from tiphys.spec.types.kinds import ConfigMap

log = logging.getLogger(__name__)


async def follow_config(
    store: Store, namespace: str, name: str, apply: Callable[[Config], None]
) -> None:
    """Call `apply` with the settings, and again whenever they differ. It may refuse by raising.

    If the first ConfigMap is invalid, nothing is applied until it is mended: the defaults would
    drop its instance ID and its restrictions.
    """
    follower = _Follower(store, apply)
    reading = WorkQueue(
        "Reading", follower.read, Listener(), time.time, workers=1, longest_retry=10
    )
    reading.add((namespace, name))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(reading.run())
        async for change in store.watch(ConfigMap):
            meta = change.metadata if change else None
            if meta is None or (meta.namespace, meta.name) == (namespace, name):
                reading.add((namespace, name))


class _Follower:
    def __init__(self, store: Store, apply: Callable[[Config], None]) -> None:
        self._store, self._apply = store, apply
        self._seen: dict[str, str] | None = None
        self._in_force: Config | None = None

    async def read(self, key: Key) -> None:
        title = f"ConfigMap {'/'.join(key)}"
        try:
            config_map, state = await self._store.get(ConfigMap, *key), "is empty"
        except NotFound:
            config_map, state = ConfigMap(), "does not exist"
        if config_map.data == self._seen:
            return
        try:
            config = read_config(config_map)
            check_archiving(config)
            if config != self._in_force:
                self._apply(config)
                self._in_force = config
                if config_map.data:
                    log.info("The settings of %s apply", title)
            if not config_map.data:
                log.info("%s %s, so the default settings apply", title, state)
        except (InvalidInput, PortError) as error:
            outcome = "the last good settings stay" if self._in_force else "nothing runs meanwhile"
            log.error("%s is invalid, and %s: %s", title, outcome, error)
        self._seen = config_map.data


def check_archiving(config: Config) -> None:
    persistence = config.persistence or {}
    try:
        parse_ttl(str(persistence.get("archiveTTL") or ""))
    except ExpressionError as error:
        raise InvalidInput(f"persistence.archiveTTL: {error}") from None
    try:
        from_object(persistence.get("archiveLabelSelector"))
    except (InvalidInput, AttributeError, TypeError) as error:
        raise InvalidInput(f"persistence.archiveLabelSelector: {error}") from None
