"""The logs of all pods that have some labels, such as those of a Deployment, as one stream."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Any, TypeAlias

import msgspec

from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.transport import Request
from tiphys.kube.client.watch import Event, watch
from tiphys.service.queued import Put, queued
from tiphys.spec.types.base import ObjectMeta

Line: TypeAlias = tuple[ObjectMeta, int, str]  # With its pod, and its container's restarts so far.


def labelled_logs(
    client: KubeClient, namespace: str, selector: str, options: Mapping[str, str]
) -> AsyncGenerator[Line, None]:
    """`options` are Kubernetes' own. Under `follow`, new pods and restarted containers join in."""

    async def copy(pod: ObjectMeta, status: dict[str, Any], put: Put[Line]) -> None:
        path = PODS.path(pod.namespace, pod.name, "log")
        request = Request("GET", path, {**options, "container": status["name"]})
        with suppress(NotFound):  # The pod has just gone.
            async with aclosing(client.lines(request, "Get", PODS)) as lines:
                async for line in lines:
                    await put((pod, status.get("restartCount", 0), line.decode(errors="replace")))

    async def copy_all(put: Put[Line]) -> None:
        begun: dict[str, str] = {}  # By a pod's UID, the ID of the container that is read.
        changes = watch(client, PODS, namespace or None, selector=selector, patient=False)
        async with asyncio.TaskGroup() as tasks, aclosing(changes):
            async for change in changes:
                if change is None:
                    if "follow" not in options:
                        return
                elif change.deleted:
                    begun.pop(change.metadata.uid, None)
                elif status := _status_with_log(change, options):
                    pod = change.metadata
                    if begun.get(pod.uid) != status["containerID"]:
                        begun[pod.uid] = status["containerID"]
                        tasks.create_task(copy(pod, status, put))

    return queued(copy_all)


def _status_with_log(change: Event, options: Mapping[str, str]) -> dict[str, Any] | None:
    """That of the container that is asked for, or else the first, once it has the log."""
    pod = msgspec.json.decode(change.body)
    name = options.get("container") or pod["spec"]["containers"][0]["name"]
    for part in ("initContainerStatuses", "containerStatuses"):
        for status in pod["status"].get(part, ()):
            has_log = status.get("lastState" if "previous" in options else "containerID")
            if status["name"] == name and has_log:
                return dict(status)
    return None
