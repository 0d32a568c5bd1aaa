"""Whether a finished workflow's volume claim is still there."""

from tiphys.base.errors import Forbidden, NotFound
from tiphys.kube.client.apis import PERSISTENT_VOLUME_CLAIMS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import read_metadata
from tiphys.spec.types.base import ObjectMeta


async def has_claim(client: KubeClient, workflow: ObjectMeta, name: str) -> bool:
    """For a user who may not look, it counts as being there."""
    try:
        claim = read_metadata(await client.get(PERSISTENT_VOLUME_CLAIMS, workflow.namespace, name))
    except NotFound:
        return False
    except Forbidden:
        return True
    return not claim.deletion_timestamp
