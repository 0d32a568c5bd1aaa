"""One replica: it follows its settings, stands for election, and works while it leads."""

import asyncio
import json
import logging
import math
import os
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import structs

from tiphys.app.controller.leader import LeaderWork, Scope
from tiphys.app.controller.settings import ControllerSettings
from tiphys.base.backoff import persist
from tiphys.base.errors import PortError
from tiphys.controller.config_watch import follow_config
from tiphys.controller.observability.health import Health
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.settings import (
    MetricsSettings,
    Page,
    read_metrics_settings,
    read_telemetry_settings,
)
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import Call, KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.client.rate_limit import RateLimit
from tiphys.kube.election.lease import Election, Term, lease_name
from tiphys.kube.election.thread import stand_for_election
from tiphys.kube.namespace_limits import follow_namespace_limits
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.store import KubeStore
from tiphys.migration.controller.hand_back import HandBack
from tiphys.migration.controller.switch import Role, Switch
from tiphys.spec.config.settings import Config
from tiphys.spec.config.variables import with_variables

if TYPE_CHECKING:
    from tiphys.base.tracer import Tracer

log = logging.getLogger(__name__)

PAUSE_AFTER_FAULT_SECONDS = 5
IN_CLUSTER = "KUBERNETES_SERVICE_HOST" in os.environ


class Replica:
    def __init__(
        self,
        settings: ControllerSettings,
        metrics: Metrics,
        health: Health,
        serve_metrics: Callable[[MetricsSettings, Page], None],
        tracer: "Tracer | None" = None,
    ) -> None:
        self._access = find_cluster(settings.kubeconfig, settings.context, settings.overrides)
        self._settings = structs.replace(
            settings, namespace=settings.namespace or self._access.namespace
        )
        self._metrics = metrics
        self._tracer = tracer
        self._health = health
        self._serve_metrics = serve_metrics
        self._client = KubeClient(
            HttpTransport(self._access),
            rate_limit=RateLimit(settings.qps, settings.burst) if settings.qps else None,
            observe=self._observe,
            is_bounded=True,
        )
        self._own_store = KubeStore(self._client, watched=self._settings.namespace)
        self._persistence = Persistence(self._own_store, self._settings.namespace)
        self._config = Config()
        self._namespace_limits: dict[str, int] = {}
        self._scope = Scope()
        self._scope_is_new = asyncio.Event()
        self._is_configured = False
        self._work: LeaderWork | None = None

    def calls_in_flight(self) -> int:
        return self._client.in_flight

    async def run(self) -> None:
        namespace, name = self._settings.namespace, self._settings.configmap
        try:
            async with self._client, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._health.beat())
                await self._find_executor_image()
                tasks.create_task(follow_config(self._own_store, namespace, name, self._apply))
                tasks.create_task(
                    follow_namespace_limits(
                        self._client, self._apply_limits, is_namespaced=self._settings.namespaced
                    )
                )
                await self._scope_is_new.wait()
                while True:
                    self._scope_is_new.clear()
                    await _first_of(self._serve(self._scope), self._scope_is_new.wait())
        finally:
            await self._persistence.close()

    async def _find_executor_image(self) -> None:
        """Helpers must be of the controller's own version, so by default they run its image."""
        settings = self._settings
        if settings.executor_image:
            return
        if not IN_CLUSTER:
            log.warning("Without --executor-image, only steps that have no outputs can run")
            return
        pod_name = os.environ.get("LEADER_ELECTION_IDENTITY") or socket.gethostname()
        read = partial(self._client.get, PODS, self._access.namespace, pod_name)
        try:
            containers = json.loads(await persist(read, self._client.random))["spec"]["containers"]
        except PortError as error:
            raise PortError(
                f"cannot read our own image, so give --executor-image: {error}"
            ) from None
        # A service mesh may have put its own container first.
        own = next((c for c in containers if c["name"].endswith("controller")), containers[0])
        policy = settings.executor_image_pull_policy or own["imagePullPolicy"]
        self._settings = structs.replace(
            settings, executor_image=own["image"], executor_image_pull_policy=policy
        )

    def _apply(self, config: Config) -> None:
        """Take new settings, or raise PortError for those that cannot be used."""
        instance_id = self._settings.instance_id or config.instance_id
        if self._scope.instance_id and not instance_id:
            # A deleted ConfigMap must not set us to work on another controller's workflows.
            instance_id = self._scope.instance_id
            log.warning("instanceID is no longer set. It stays %r until a restart", instance_id)
        config = with_variables(structs.replace(config, instance_id=instance_id), os.environ)
        metrics_settings = read_metrics_settings(config.metrics_config)
        telemetry = read_telemetry_settings(config.telemetry_config, metrics_settings)
        self._persistence.configure(config.persistence, instance_id)
        self._serve_metrics(metrics_settings, telemetry)
        self._config = config
        for name, why in config.without_effect().items():
            log.warning("The setting %s has no effect: %s", name, why)
        scope = Scope(instance_id, self._managed_namespace(config), config.synchronization)
        if scope != self._scope or not self._is_configured:
            self._scope, self._is_configured = scope, True
            self._scope_is_new.set()
        elif self._work is not None:
            self._work.configure(self._full_config())

    def _apply_limits(self, limits: dict[str, int]) -> None:
        self._namespace_limits = limits
        if self._work is not None:
            self._work.configure(self._full_config())

    def _full_config(self) -> Config:
        limits = self._config.namespace_limits | self._namespace_limits
        return structs.replace(self._config, namespace_limits=limits)

    def _managed_namespace(self, config: Config) -> str | None:
        if self._settings.namespaced:
            return self._settings.managed_namespace or self._settings.namespace
        return config.namespace or self._scope.namespace

    async def _serve(self, scope: Scope) -> None:
        switch = Switch(self._client, self._settings.namespace, scope.instance_id)
        argo = HandBack(self._client, switch, self._persistence, scope.namespace)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(switch.follow())
            while True:
                if await switch.wait_for(*Role) is Role.STAND_BY:
                    await _first_of(argo.stand_by(), switch.wait_for(Role.LEAD, Role.HAND_BACK))
                else:
                    await _first_of(self._stand(scope, argo), switch.wait_for(Role.STAND_BY))

    async def _stand(self, scope: Scope, argo: HandBack) -> None:
        async with self._terms(scope) as terms:
            while True:
                term = await terms.get()
                try:
                    await _first_of(self._lead(scope, term, argo), term.wait_until_over())
                finally:
                    term.stood_down = True
                log.warning("The lease was lost. Standing by")

    async def _lead(self, scope: Scope, term: Term, argo: HandBack) -> None:
        where = {"instance_id": scope.instance_id, "managed_namespace": scope.namespace or "*"}
        log.info("Leading", extra={"id": self._settings.identity, **where})
        while True:
            await argo.wait_until_we_may_lead()
            self._metrics.set_leader(True)
            try:
                self._work = LeaderWork(
                    self._client,
                    self._settings,
                    scope,
                    self._full_config(),
                    term,
                    self._persistence,
                    self._metrics,
                    self._tracer,
                )
                working = self._work.run(argo.since_argo_led())
                await _first_of(working, argo.wait_until_due(self._work.runner))
                await argo.complete()
                continue
            except Exception as error:
                # All state is stored, so starting over here is as good as a restart, and quicker.
                log.exception("The controller failed, and will start over")
                self._metrics.fault(None, error)
            finally:
                self._work = None
                self._metrics.set_leader(False)
            await asyncio.sleep(PAUSE_AFTER_FAULT_SECONDS)

    @asynccontextmanager
    async def _terms(self, scope: Scope) -> AsyncIterator[asyncio.Queue[Term]]:
        settings = self._settings
        if settings.election is None:
            only = Term(time.monotonic)
            only.valid_until = math.inf
            terms: asyncio.Queue[Term] = asyncio.Queue()
            terms.put_nowait(only)
            yield terms
            return
        lease = lease_name(scope.instance_id)
        log.info("Standing for election", extra={"lease": f"{settings.namespace}/{lease}"})

        def make(client: KubeClient, elected: Callable[[Term], None]) -> Election:
            return Election(
                client,
                settings.namespace,
                lease,
                settings.identity,
                elected,
                timing=settings.election,
                identities_are_pods=IN_CLUSTER,
            )

        failed = self._health.mark_broken
        async with stand_for_election(self._access, make, failed, self._observe) as terms:
            yield terms

    def _observe(self, call: Call) -> None:
        labels = {"kind": call.plural, "verb": call.verb, "status_code": str(call.status)}
        self._metrics.count("k8s_request_total", **labels)
        self._metrics.observe("k8s_request_duration", call.seconds, **labels)
        self._metrics.observe("client_rate_limiter_latency", call.waited)


async def _first_of(*coroutines: Coroutine[Any, Any, object]) -> None:
    """Run them until one ends, then cancel the others and wait until they have stopped."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
