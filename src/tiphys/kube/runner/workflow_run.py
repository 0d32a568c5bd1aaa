"""What the steps of one run of one workflow share."""

from collections.abc import Callable

from msgspec import Struct

from tiphys.kube.runner.argo_work import ArgoWork
from tiphys.kube.runner.cache import CachedPod, recognise
from tiphys.kube.runner.claims import SharedObjects
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.creating import Creator
from tiphys.kube.runner.lanes import Lane
from tiphys.kube.runner.quota import QuotaQueue
from tiphys.kube.runner.release import Releaser
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.reuse import read_placements
from tiphys.spec.types.base import ObjectMeta


class Services(Struct, frozen=True):
    """What the runner does for all workflows."""

    context: Context
    creator: Creator
    releaser: Releaser
    quota: QuotaQueue
    notice: Callable[[CachedPod], None]  # Follow the pod's progress and events, if it has any.


class WorkflowRun:
    def __init__(
        self,
        services: Services,
        workflow: ObjectMeta,
        number: int,
        deliver: Callable[[StepReport], None],
    ) -> None:
        self.context, self.creator = services.context, services.creator
        self.releaser, self.quota, self.notice = services.releaser, services.quota, services.notice
        self.workflow = ObjectMeta(
            name=workflow.name, namespace=workflow.namespace, uid=workflow.uid
        )
        self.number = number
        stored = read_placements(workflow.annotations)
        self.placements = stored if stored is not None and stored.run == number else None
        self.shared = SharedObjects(self.context, self.workflow)
        self.argo = ArgoWork(self.context, workflow, number)
        self.starts = Lane(self.context.last_caller, workflow.uid)
        self.releases = Lane(self.context.last_caller, workflow.uid)
        self.is_closed = False
        self._deliver = deliver

    def deliver(self, report: StepReport) -> None:
        if not self.is_closed:
            self._deliver(report)

    async def has_begun(self, step: Step) -> bool:
        """It has a pod of its own, or Argo's agent has it."""
        pod = await self.context.read_pod(self.workflow.namespace, step.name)
        cached = recognise(pod) if pod else None
        if pod is not None and (self.owns(cached) if cached else self.argo.is_under_way(pod)):
            return True
        return await self.argo.agent_report(step.node_id) is not None

    def owns(self, cached: CachedPod) -> bool:
        return cached.owner[1] == self.workflow.uid and cached.record.run == self.number
