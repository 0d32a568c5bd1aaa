"""What the leader does. It is all made anew for each term, from what is stored."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from tiphys.app.controller.settings import ControllerSettings
from tiphys.base.errors import NotFound, PortError
from tiphys.controller.controller import Controller
from tiphys.controller.housekeeping.loop import run_housekeeping
from tiphys.controller.locks.memory_table import MemoryLockTable, SplitLockTable
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.phase_log import PhaseLog
from tiphys.controller.observability.traces import Traces
from tiphys.controller.settings import SharedSettings
from tiphys.kube.client.apis import WORKFLOWS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.election.leadership import Leadership
from tiphys.kube.events import EventRecorder
from tiphys.kube.runner.runner import PodRunner
from tiphys.kube.runner.traces import PodTraces
from tiphys.kube.store.controller_store import ControllerStore
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.stored_form import offloaded_version
from tiphys.listeners.combined import Listeners
from tiphys.migration.controller.tables import keep_argos_archive_copied
from tiphys.ports.listener import Listener
from tiphys.ports.locks import LockTable
from tiphys.spec.config.settings import Config

if TYPE_CHECKING:
    from tiphys.base.tracer import Tracer

log = logging.getLogger(__name__)

PRUNE_SECONDS = 300


class Scope(msgspec.Struct, frozen=True):
    """The settings that the work cannot take while it runs. It starts over when they change."""

    instance_id: str = ""
    namespace: str | None = None
    synchronization: dict[str, Any] | None = None


class LeaderWork:
    def __init__(
        self,
        client: KubeClient,
        settings: ControllerSettings,
        scope: Scope,
        config: Config,
        leadership: Leadership,
        persistence: Persistence,
        metrics: Metrics,
        tracer: "Tracer | None" = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._client = client
        self._settings = settings
        self._scope = scope
        self._own_namespace = settings.namespace
        self._persistence = persistence
        self._metrics = metrics
        self._clock = clock
        self._store = ControllerStore(
            client,
            namespace=scope.namespace,
            instance_id=scope.instance_id,
            packing=msgspec.structs.replace(settings.packing, offload=persistence.offload),
            clock=clock,
        )
        of_workflows: list[Listener] = [PhaseLog(clock)]  # Housekeeping logs for itself.
        pod_traces = None
        if tracer is not None:
            of_workflows.append(traces := Traces(tracer, clock))
            pod_traces = PodTraces(tracer, traces.span_of_node, clock)
        self.runner = PodRunner(
            client,
            namespace=scope.namespace,
            instance_id=scope.instance_id,
            image=settings.executor_image,
            image_pull_policy=settings.executor_image_pull_policy,
            leadership=leadership,
            controller_namespace=settings.namespace,
            meter=metrics,
            traces=pod_traces,
            clock=clock,
            executor_plugins=settings.executor_plugins,
            workflow_plugins=settings.workflow_level_executor_plugins,
            progress_interval=settings.progress_interval,
        )
        self.runner.configure(config)
        self._configs = SharedSettings(config)
        self._events = EventRecorder(client, lambda: self._configs.config, clock=clock)
        self._listener = Listeners(metrics, self._events)
        self._controller = Controller(
            self._store,
            self.runner,
            self._configs,
            locks=self._open_locks,
            listener=Listeners(self._listener, *of_workflows),
            namespace=scope.namespace,
            own_namespace=settings.namespace,
            former_leader_may_act=leadership.former_leader_may_act,
            random=client.random,
            clock=clock,
        )

    def configure(self, config: Config) -> None:
        self._configs.replace(config)
        self.runner.configure(config)

    async def run(self, unwatched_seconds: float = 0) -> None:
        """Ticks of the last `unwatched_seconds` are run as though we had seen them come."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.runner.run())
            tasks.create_task(self._controller.run())
            tasks.create_task(
                run_housekeeping(
                    self._store,
                    self.runner,
                    self._configs,
                    namespace=self._scope.namespace,
                    own_namespace=self._own_namespace,
                    archive=self._persistence.archive,
                    listener=self._listener,
                    clock=self._clock,
                    workers=self._settings.workers,
                    ticks_since=self._clock() - unwatched_seconds,
                    share=self._metrics.new_workflow_counts().see,
                )
            )
            tasks.create_task(self._events.run())
            tasks.create_task(self._prune_offloaded_nodes())
            tasks.create_task(keep_argos_archive_copied(self._persistence))

    def _open_locks(self) -> LockTable:
        if not self._scope.synchronization:
            return MemoryLockTable(self._listener)
        from tiphys.sql.database import secrets_in
        from tiphys.sql.locks.locks import open_server_locks

        secrets = secrets_in(self._store, self._settings.namespace)
        return SplitLockTable(
            open_server_locks(self._scope.synchronization, secrets), self._listener
        )

    async def _prune_offloaded_nodes(self) -> None:
        while True:
            await asyncio.sleep(PRUNE_SECONDS)
            try:
                if tables := self._persistence.tables:
                    await tables.prune(self._offloaded_version)
            except PortError as error:
                log.warning("Cannot remove old offloaded nodes: %s", error)

    async def _offloaded_version(self, namespace: str, name: str, uid: str) -> str:
        with suppress(NotFound):
            return offloaded_version(await self._client.get(WORKFLOWS, namespace, name), uid)
        return ""
