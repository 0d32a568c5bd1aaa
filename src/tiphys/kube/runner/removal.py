"""Waiting for the containers of a deleted workflow to end."""

import asyncio

from tiphys.kube.client.apis import PODS
from tiphys.kube.client.listing import list_pages
from tiphys.kube.runner.context import Context
from tiphys.pods import record
from tiphys.pods.observed import Pod, read_pod
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

_POLL_SECONDS = 2
_REPORT_SECONDS = (
    10  # For a kubelet to say that it has killed a pod. One on a lost node never does.
)


async def wait_for_pods_to_end(context: Context, workflow: ObjectMeta) -> None:
    """They are listed, since a pod that has been let go is no longer watched."""
    now = asyncio.get_running_loop().time
    began = now()
    while any(
        now() < began + pod.spec.termination_grace_period_seconds + _REPORT_SECONDS
        for pod in await _unended(context, workflow)
    ):
        await asyncio.sleep(_POLL_SECONDS)


async def _unended(context: Context, workflow: ObjectMeta) -> list[Pod]:
    pages = list_pages(
        context.client,
        PODS,
        workflow.namespace,
        selector=f"{keys.WORKFLOW}={workflow.name}",
        fields="status.phase!=Succeeded,status.phase!=Failed",
    )
    pods = [read_pod(item) async for page in pages for item in page.items or ()]
    return [pod for pod in pods if record.owner_of(pod.metadata)[1] == workflow.uid]
