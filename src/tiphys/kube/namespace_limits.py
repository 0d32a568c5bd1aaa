"""The label with which a namespace overrides `namespaceParallelism`."""

import logging
from collections.abc import Callable
from contextlib import aclosing

from tiphys.kube.client.apis import NAMESPACES
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import watch
from tiphys.spec import keys

log = logging.getLogger(__name__)


async def follow_namespace_limits(
    client: KubeClient, apply: Callable[[dict[str, int]], None]
) -> None:
    """Call `apply` with the limits by namespace whenever they change, until cancelled."""
    limits: dict[str, int] = {}
    stream = watch(client, NAMESPACES, None, selector=keys.PARALLELISM_LIMIT, metadata_only=True)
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
