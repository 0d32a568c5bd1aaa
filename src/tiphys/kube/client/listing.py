"""Walking a whole collection in pages."""

from collections.abc import AsyncIterator

import msgspec

from tiphys.base.errors import Throttled, Unavailable
from tiphys.kube.client.apis import WORKFLOWS, Api
from tiphys.kube.client.client import KubeClient, RawList
from tiphys.spec.types.base import KubeObject

PAGE_SIZE = 500
ANY_VERSION = "0"  # Whatever the server's cache has now, which may be old.


async def version_to_list_at(client: KubeClient, api: Api, namespace: str | None) -> str:
    """What a list should be no older than, to be current and quick. Empty for a small collection.

    A list with no version makes many servers read and filter all of etcd. One that is not older
    than the present version comes from their cache, a thousand times faster, and is no staler. But
    the cache of a quiet collection can take seconds to learn that it is up to date.
    """
    first = (await client.list_page(api, namespace, limit=1, metadata_only=True)).metadata
    is_small = not first.next or (first.remaining_item_count or PAGE_SIZE) < PAGE_SIZE
    return "" if is_small else first.resource_version


async def list_pages(
    client: KubeClient,
    api: Api,
    namespace: str | None,
    *,
    selector: str = "",
    fields: str = "",
    metadata_only: bool = False,
    limit: int = PAGE_SIZE,
) -> AsyncIterator[RawList]:
    """Every page of one current snapshot. Raises Expired if the snapshot ages out on the way."""
    may_be_slow = selector or api == WORKFLOWS
    version = await version_to_list_at(client, api, namespace) if may_be_slow else ""
    after = ""
    while True:
        try:
            page = await client.list_page(
                api,
                namespace,
                selector=selector,
                fields=fields,
                limit=limit,
                after=after,
                not_older_than=version,
                metadata_only=metadata_only,
            )
        except Unavailable as error:
            if limit == 1 or isinstance(error, Throttled):
                raise
            # A page that is too large for some proxy or timeout would fail the same way for ever.
            limit = max(limit // 8, 1)
            continue
        yield page
        if not (after := page.metadata.next):
            return


async def list_objects(
    client: KubeClient, api: Api, namespace: str | None, *, selector: str = "", fields: str = ""
) -> AsyncIterator[KubeObject]:
    async for page in list_pages(client, api, namespace, selector=selector, fields=fields):
        for item in page.items or ():
            yield msgspec.json.decode(item)
