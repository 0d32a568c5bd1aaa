"""The label with which a namespace overrides `namespaceParallelism`."""

import logging
from collections.abc import Callable
from contextlib import aclosing

from tiphys.base.errors import PortError
from tiphys.kube.client.apis import NAMESPACES
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import watch
from tiphys.spec import keys

log = logging.getLogger(__name__)


async def follow_namespace_limits(
    client: KubeClient, apply: Callable[[dict[str, int]], None], *, is_namespaced: bool
) -> None:
    """Call `apply` with the limits by namespace whenever they change, until cancelled."""
    try:
        await _follow(client, apply, patient=not is_namespaced)
    except PortError as error:  # A namespaced installation seldom has the right.
        log.info("Namespaces cannot be watched, so %s has no effect", keys.PARALLELISM_LIMIT)
        log.debug("The watch of namespaces was refused: %s", error)


async def _follow(
    client: KubeClient, apply: Callable[[dict[str, int]], None], *, patient: bool
) -> None:
    limits: dict[str, int] = {}
    stream = watch(
        client,
        NAMESPACES,
        None,
        selector=keys.PARALLELISM_LIMIT,
        metadata_only=True,
        patient=patient,
    )
    async with aclosing(stream) as events:
        async for event in events:
            if event is None:
                continue
            name, text = event.metadata.name, event.metadata.labels.get(keys.PARALLELISM_LIMIT, "")
            if event.deleted:
                limits.pop(name, None)
            elif text.isdecimal():
                limits[name] = int(text)
            else:
                log.warning("The parallelism-limit of namespace %s is not a number", name)
            apply(dict(limits))
