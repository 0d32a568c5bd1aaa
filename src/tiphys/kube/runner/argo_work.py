"""What Argo's controller had under way for one workflow: its pods, and the steps in its agent."""

import logging

import msgspec
from msgspec import Struct

from tiphys.base.errors import NotFound, PortError
from tiphys.kube.client.apis import PODS, WORKFLOW_TASK_SETS, WORKFLOWS, Api
from tiphys.kube.client.client import UNTRACKED
from tiphys.kube.client.listing import list_pages
from tiphys.kube.runner.context import Context
from tiphys.pods import of_argo, record, verdict
from tiphys.pods.manifest import COMPONENT, collection_of
from tiphys.pods.observed import Pod, TaskResult, read_pod
from tiphys.ports.runner import StepReport
from tiphys.spec import keys
from tiphys.spec.causes import other_cause
from tiphys.spec.names import node_id
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.cause import NO_CAUSE
from tiphys.spec.types.status import COMPLETED, Phase
from tiphys.spec.types.workflow_spec import PodGC, WorkflowSpec

log = logging.getLogger(__name__)


class _Spec(Struct):
    pod_gc: PodGC | None = msgspec.field(default=None, name="podGC")
    tasks: dict[str, msgspec.Raw] = {}


class _WorkflowStatus(Struct, rename="camel"):
    stored_workflow_template_spec: _Spec | None = None


class _Workflow(Struct):
    spec: _Spec
    status: _WorkflowStatus = msgspec.field(default_factory=_WorkflowStatus)


class _TaskSetStatus(Struct):
    nodes: dict[str, TaskResult] = {}


class _TaskSet(Struct):
    spec: _Spec
    status: _TaskSetStatus = msgspec.field(default_factory=_TaskSetStatus)


class ArgoWork:
    def __init__(self, context: Context, workflow: ObjectMeta, run: int) -> None:
        self._context, self._run = context, run
        self._workflow = ObjectMeta(
            name=workflow.name, namespace=workflow.namespace, uid=workflow.uid
        )
        self.is_taken_over = keys.is_taken_over(workflow.annotations, run)
        self._is_our_retry = workflow.annotations.get(keys.REOPENED_RUN) == str(run)
        self._settings: _Spec | None = None

    def is_under_way(self, pod: Pod) -> bool:
        """Argo had yet to store its result. Any other with a new step's name is from before."""
        may_be_stale = not self.is_taken_over and (self._is_our_retry or pod.is_deleting)
        return pod.metadata.labels.get(keys.COMPLETED) == "false" and not may_be_stale

    async def adopt(self, pod: Pod | None) -> Pod | None:
        """Give a pod of Argo's all that ours have, and return it. Any other is returned as is."""
        if pod is None or not of_argo.is_step(pod.metadata, self._workflow):
            return pod
        context, metadata = self._context, pod.metadata
        if (body := await self._read(PODS, metadata.name)) is None:
            return None
        collection = collection_of(await self._pod_gc(), context.config)
        described = msgspec.json.encode(of_argo.record_for(body, self._run, collection)).decode()
        changes: KubeObject = UNTRACKED | {
            "labels": {record.STATE: record.HELD},
            "annotations": {record.RECORD: described},
        }
        if not read_pod(body).is_deleting:  # The API server would refuse a new finalizer.
            changes["finalizers"] = [record.FINALIZER]
        await context.patch_pod(metadata, changes)
        return await context.read_pod(metadata.namespace, metadata.name)

    async def agent_report(self, node: str) -> StepReport | None:
        """How an http or plugin step is doing in Argo's agent. None if no agent was given it."""
        workflow = self._workflow
        if not self.is_taken_over or not (body := await self._read(WORKFLOW_TASK_SETS)):
            return None
        task_set = msgspec.json.decode(body, type=_TaskSet)
        result = task_set.status.nodes.get(node, TaskResult())
        if result.phase in COMPLETED:
            cause = other_cause(result.message) if result.message else NO_CAUSE
            return verdict.Verdict(result.phase, cause).report(node, outputs=result.outputs)
        if node not in task_set.spec.tasks:
            return None
        name = f"{node_id(workflow.name, 'agent')}-agent"
        if (agent := await self._context.read_pod(workflow.namespace, name)) is None:
            return None
        if agent.has_ended:
            why = f'agent pod failed with reason:"{agent.status.message}"'
            return verdict.errored(why).report(node)
        return verdict.Verdict(Phase.RUNNING).report(node)

    async def clean_up(self, settings: WorkflowSpec) -> None:
        """Delete the agent. The pods adopted here are then released, and so ended and collected."""
        if not self.is_taken_over:
            return
        context, workflow = self._context, self._workflow
        selector = f"{keys.WORKFLOW}={workflow.name},!{record.STATE}"
        try:
            pages = list_pages(context.client, PODS, workflow.namespace, selector=selector)
            for pod in [read_pod(item) async for page in pages for item in page.items or ()]:
                if _is_agent(pod.metadata, workflow):
                    await context.delete_pod(pod.metadata)
                elif settings.pod_gc or pod.metadata.labels.get(keys.COMPLETED) != "true":
                    await self.adopt(pod)
        except PortError as error:
            place = (workflow.namespace, workflow.name)
            log.warning("The pods that Argo made for %s/%s stay until it goes: %s", *place, error)

    async def _pod_gc(self) -> PodGC | None:
        if self._settings is None and (body := await self._read(WORKFLOWS)):
            workflow = msgspec.json.decode(body, type=_Workflow)
            self._settings = workflow.status.stored_workflow_template_spec or workflow.spec
        return self._settings.pod_gc if self._settings else None

    async def _read(self, api: Api, name: str = "") -> bytes | None:
        context, workflow = self._context, self._workflow
        try:
            return await context.call(
                lambda: context.client.get(api, workflow.namespace, name or workflow.name)
            )
        except NotFound:
            return None


def _is_agent(pod: ObjectMeta, workflow: ObjectMeta) -> bool:
    is_owned = record.owner_of(pod)[1] == workflow.uid
    return (
        is_owned and pod.labels.get(COMPONENT) == "agent" and record.RECORD not in pod.annotations
    )
