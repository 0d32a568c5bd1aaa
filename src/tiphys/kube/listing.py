"""Walking a whole collection in pages."""

from collections.abc import AsyncIterator

from tiphys.kube.apis import Api
from tiphys.kube.client import KubeClient, RawList
from tiphys.ports.errors import Throttled, Unavailable

PAGE_SIZE = 500


async def present_version(client: KubeClient, api: Api, namespace: str | None) -> str:
    """The version of a collection now.

    A list with no version makes many servers read and filter all of etcd. One that is not older
    than this version comes from their cache, a thousand times faster, and is no staler.
    """
    page = await client.list_page(api, namespace, limit=1, metadata_only=True)
    return page.metadata.resource_version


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
    version = await present_version(client, api, namespace) if selector else ""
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
