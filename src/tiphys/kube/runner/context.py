"""What the parts of the pod runner share: the client, the settings, and calls on single pods."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import msgspec
from cachetools import TTLCache

from tiphys.base.backoff import persist
from tiphys.base.errors import Conflict, NotFound, PortError, Unavailable
from tiphys.base.log_throttle import LogThrottle
from tiphys.kube.client.apis import PODS, WORKFLOW_TASK_RESULTS, WORKFLOWS
from tiphys.kube.client.client import STRATEGIC_PATCH, KubeClient
from tiphys.kube.client.errors import Invalid
from tiphys.kube.client.rate_limit import RateLimit
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.election.leadership import LATE_WRITE_SECONDS, Leadership
from tiphys.kube.runner.cache import PodCache, PodKey
from tiphys.kube.runner.lanes import LastCaller
from tiphys.kube.runner.traces import PodTraces
from tiphys.pods.observed import Pod, TaskResult, read_pod
from tiphys.pods.own_containers import Installation
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import KubeObject, ObjectMeta

T = TypeVar("T")
log = logging.getLogger(__name__)

_REFUSAL_SECONDS = 300


class Meter(Protocol):
    """Takes Argo's names of the metrics about pods."""

    def count(self, metric: str, /, **labels: str) -> None: ...

    def add(self, metric: str, amount: float, /, **labels: str) -> None: ...

    def observe(self, metric: str, value: float, /, **labels: str) -> None: ...


class Context:
    def __init__(
        self,
        client: KubeClient,
        installation: Installation,
        leadership: Leadership,
        clock: Callable[[], float],
        meter: Meter | None,
        traces: PodTraces | None,
    ) -> None:
        self.client = client
        self.installation = installation
        self.leadership = leadership
        self.clock = clock
        self.meter = meter
        self.traces = traces
        self.config = Config()
        self.cache = PodCache()
        self.rate_limit: RateLimit | None = None
        self.why_no_new_pods = self.why_no_workers = ""
        # By namespace, why workers cannot be reached there. Rights may be granted later.
        self.unattachable = TTLCache[str, str](1000, _REFUSAL_SECONDS, clock)
        self.last_caller = LastCaller()
        self._log_throttle = LogThrottle(clock)
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_ended = False
        self._unanswered: dict[PodKey, asyncio.TimerHandle] = {}

    def configure(self, config: Config) -> None:
        if config.resource_rate_limit != self.config.resource_rate_limit:
            self.rate_limit = _rate_limit(config.resource_rate_limit or {})
        self.config = config

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run it until it ends or the runner does. Its failure touches nothing else."""
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        if self._has_ended:
            task.cancel()
        return task

    async def end(self) -> None:
        self._has_ended = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            log.error("The pod runner met a fault of its own", exc_info=error)

    def complain(self, failed_to: str, namespace: str, name: str, error: PortError) -> None:
        """Log a fault that the next sweep of the pods may meet again."""
        if self._log_throttle.is_due(failed_to, namespace, name, str(error)):
            log.warning(
                "Cannot %s %s/%s, and will try again: %s", failed_to, namespace, name, error
            )

    def require_lease(self) -> None:
        if not self.leadership.is_held():
            raise Unavailable("this replica may no longer be the leader")

    def note_unanswered_create(self, pod: PodKey) -> None:
        self.leadership.note_unanswered_create()
        if earlier := self._unanswered.get(pod):
            earlier.cancel()
        loop = asyncio.get_running_loop()
        self._unanswered[pod] = loop.call_later(LATE_WRITE_SECONDS, self._unanswered.pop, pod)

    def may_be_created_late(self, pod: PodKey) -> bool:
        """If so its name must stay taken, or its step would run again."""
        return pod in self._unanswered or self.leadership.former_leader_may_act()

    async def call(self, request: Callable[[], Awaitable[T]]) -> T:
        """Make a call that is safe to repeat, until it has a lasting answer."""
        return await persist(request, self.client.random)

    async def read_pod(self, namespace: str, name: str) -> Pod | None:
        """The pod as it is now. Only this can say that there is none."""
        try:
            return read_pod(await self.call(lambda: self.client.get(PODS, namespace, name)))
        except NotFound:
            return None

    async def read_workflow(self, namespace: str, name: str) -> ObjectMeta | None:
        try:
            return read_metadata(
                await self.call(
                    lambda: self.client.get(WORKFLOWS, namespace, name, metadata_only=True)
                )
            )
        except NotFound:
            return None

    async def read_result(self, namespace: str, name: str) -> TaskResult | None:
        try:
            body = await self.call(lambda: self.client.get(WORKFLOW_TASK_RESULTS, namespace, name))
            return msgspec.json.decode(body, type=TaskResult)
        except (NotFound, msgspec.DecodeError):
            return None

    async def patch_pod(
        self, pod: ObjectMeta, metadata: KubeObject, spec: KubeObject | None = None
    ) -> bytes | None:
        """Patch that very pod, and return its new metadata, or None if it is gone."""
        body = {"metadata": metadata | {"uid": pod.uid}} | ({"spec": spec} if spec else {})
        try:
            return await self.call(
                lambda: self.client.patch(
                    PODS, pod.namespace, pod.name, body, kind=STRATEGIC_PATCH, metadata_only=True
                )
            )
        except NotFound:
            return None
        except (Conflict, Invalid):
            present = await self.read_pod(pod.namespace, pod.name)
            if present is None or present.metadata.uid != pod.uid:
                return None
            raise

    async def delete_pod(self, pod: ObjectMeta, grace_seconds: int | None = None) -> None:
        async def delete() -> None:
            await self.client.delete(
                PODS,
                pod.namespace,
                pod.name,
                uid=pod.uid,
                grace_seconds=grace_seconds,
                # A deposed leader must not free a name: a create of its own may be on its way.
                last_check=self.require_lease,
            )

        with suppress(NotFound, Conflict):  # It is gone, or its name is another's now.
            await self.call(delete)

    async def delete_result(self, namespace: str, name: str) -> None:
        with suppress(PortError):  # It goes with its pod in any case.
            await self.call(lambda: self.client.delete(WORKFLOW_TASK_RESULTS, namespace, name))


def _rate_limit(settings: dict[str, Any]) -> RateLimit | None:
    limit, burst = settings.get("limit"), settings.get("burst", 1)
    if isinstance(limit, int | float) and limit > 0 and isinstance(burst, int):
        return RateLimit(limit, burst)
    if settings:
        log.warning("resourceRateLimit is ignored: it needs a positive limit and a whole burst")
    return None
