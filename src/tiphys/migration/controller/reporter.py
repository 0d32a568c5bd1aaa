"""Doing for our pods, once Argo runs their workflows, what Argo's executor does for its own.

Argo follows a pod's phase by itself. But it takes outputs only from a WorkflowTaskResult, and it
stops a step only through its executor. Every replica does this work, so all of it bears repeating.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from tiphys.base.errors import AlreadyExists, NotFound, Unavailable
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.kube.client.apis import PODS, WORKFLOW_TASK_RESULTS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_pages
from tiphys.kube.client.watch import watch
from tiphys.kube.election.leadership import Leadership
from tiphys.kube.runner.cache import CachedPod, recognise
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.release import Releaser
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.store import KubeStore
from tiphys.kube.store.workflow_writer import Packing
from tiphys.pods import course, record
from tiphys.pods.for_argo import held_pods, task_result
from tiphys.pods.observed import read_pod
from tiphys.pods.outputs import task_result_name
from tiphys.pods.own_containers import Installation
from tiphys.pods.report import final_report
from tiphys.ports.listener import Listener
from tiphys.ports.runner import StepReport
from tiphys.spec import keys
from tiphys.spec.deletion import is_going
from tiphys.spec.selectors import within_instance
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node, Phase
from tiphys.spec.types.values import Outputs

_HIDDEN = {keys.COMPLETED: "true"}  # Argo looks no more at a pod that has this label.
_SHOWN = {keys.COMPLETED: "false"}


class Reporter:
    def __init__(
        self, client: KubeClient, persistence: Persistence, namespace: str | None, instance_id: str
    ) -> None:
        self._client, self._namespace, self._instance_id = client, namespace, instance_id
        self._context = Context(client, Installation(image=""), Leadership(), time.time, None, None)
        self._releaser = Releaser(self._context)
        packing = Packing(offload=persistence.offload_for_argo)
        self._store = KubeStore(client, watched=namespace, packing=packing)
        self._pods = defaultdict[Key, dict[str, CachedPod]](dict)  # By workflow, then by UID.
        self._claimed: set[str] = set()
        clock = asyncio.get_running_loop().time
        self._queue = WorkQueue(
            "Reporting to Argo on", self._report_on, Listener(), clock, workers=8
        )

    async def claim_all(self) -> None:
        """This must precede Argo's first look, or it would go on without the outputs."""
        selector = held_pods(self._instance_id)
        async for page in list_pages(self._client, PODS, self._namespace, selector=selector):
            pods = filter(None, (recognise(read_pod(item)) for item in page.items or ()))
            await asyncio.gather(*map(self._claim, pods))

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._queue.run())
                tasks.create_task(self._follow_pods())
                selector = within_instance(f"{keys.COMPLETED}!=true", self._instance_id)
                async for change in self._store.watch(Workflow, selector=selector):
                    key = (change.metadata.namespace, change.metadata.name) if change else None
                    if key is not None and key in self._pods:
                        self._queue.add(key)
        finally:
            await self._context.end()

    async def _follow_pods(self) -> None:
        selector = within_instance(record.STATE, self._instance_id)
        async for event in watch(self._client, PODS, self._namespace, selector=selector):
            if event is None:
                continue
            pod = event.metadata
            key = (pod.namespace, pod.labels.get(keys.WORKFLOW, ""))
            if not event.deleted and (cached := recognise(read_pod(event.body))):
                self._pods[key][pod.uid] = cached
                self._queue.add(key)
            else:
                self._claimed.discard(pod.uid)
                if self._pods[key].pop(pod.uid, None) and not self._pods[key]:
                    del self._pods[key]

    async def _report_on(self, key: Key) -> None:
        pods, workflow = list(self._pods.get(key, {}).values()), None
        with suppress(NotFound):
            workflow = await self._store.get(Workflow, *key) if pods else None
        for cached in pods:
            is_owner = workflow is not None and workflow.metadata.uid == cached.owner[1]
            if workflow is None or not is_owner or is_going(workflow.metadata):
                await self._releaser.discard(cached)
            elif workflow.status.offload_node_status_version:
                raise Unavailable("its nodes are offloaded, but not in `persistence`")
            elif node := workflow.status.nodes.get(
                cached.metadata.annotations.get(keys.NODE_ID, "")
            ):
                await self._report_on_pod(cached, node)
            else:  # It is a worker, or a retry has removed its node.
                await self._releaser.give_to_argo(cached.metadata, {})

    async def _report_on_pod(self, cached: CachedPod, node: Node) -> None:
        pod, described = cached.pod, cached.record
        give = partial(self._releaser.give_to_argo, pod.metadata)
        state = pod.metadata.labels[record.STATE]
        if state == record.DOOMED:
            await self._context.delete_pod(pod.metadata)
        elif state == record.KEPT:
            # Argo's `podGC` must see it, but Argo then takes the node's phase from it again.
            await give(_SHOWN if node.phase == pod.status.phase else {})
        elif described.by_argo:
            await give({})
        elif course.is_over(pod, described):
            await self._finish(cached, node)
        elif pod.metadata.deletion_grace_period_seconds == 0:
            await self._complete(cached, None)
            await give({})
        elif node.phase == Phase.SUCCEEDED:  # A daemon. Its death must not look like a failure.
            await self._context.patch_pod(pod.metadata, {"labels": _HIDDEN})
            await self._complete(cached, None)
            await self._releaser.release(cached, succeeded=True)
        else:
            await self._claim(cached)
            if node.phase in FINISHED:
                await self._releaser.end(cached, record.ENDED_STOP)
            elif course.must_be_ended(pod, described):
                await self._releaser.end(cached, record.ENDED_LEFTOVERS)

    async def _finish(self, cached: CachedPod, node: Node) -> None:
        pod, stored = cached.pod, None
        if name := task_result_name(pod, cached.record):
            stored = await self._context.read_result(pod.metadata.namespace, name)
        report = final_report(pod, cached.record, node.id, stored)
        # It exited with 0, but its outputs could not be read, for example.
        ends = (each.state.terminated for each in pod.status.container_statuses)
        will_fail = pod.status.phase == Phase.FAILED or any(end and end.exit_code for end in ends)
        if report.phase != Phase.SUCCEEDED and not will_fail:
            await self._context.patch_pod(pod.metadata, {"labels": _HIDDEN})
            await self._releaser.end(cached, record.ENDED_LEFTOVERS)
            change = partial(_fail_node, report)
            await self._store.edit(Workflow, pod.metadata.namespace, cached.owner[0], change)
        await self._complete(cached, report.outputs)
        await self._releaser.give_to_argo(pod.metadata, {})

    async def _claim(self, cached: CachedPod) -> None:
        pod = cached.metadata
        if cached.record.launched and pod.uid not in self._claimed:
            with suppress(AlreadyExists):
                result = task_result(pod, None, is_complete=False)
                await self._client.create(WORKFLOW_TASK_RESULTS, pod.namespace, result)
            self._claimed.add(pod.uid)

    async def _complete(self, cached: CachedPod, outputs: Outputs | None) -> None:
        if cached.record.launched:
            await self._claim(cached)
            result = task_result(cached.metadata, outputs, is_complete=True)
            namespace, name = cached.metadata.namespace, result["metadata"]["name"]
            with suppress(NotFound):  # Argo deletes them when the workflow ends.
                await self._client.patch(WORKFLOW_TASK_RESULTS, namespace, name, result)


def _fail_node(report: StepReport, workflow: Workflow) -> None:
    if node := workflow.status.nodes.get(report.node_id):
        node.phase, node.message, node.cause = report.phase, report.message, report.cause
        node.finished_at, node.task_result_synced = report.finished_at, None
