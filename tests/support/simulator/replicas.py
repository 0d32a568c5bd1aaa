"""Real replicas of the controller, with the model for a cluster and no thread for the election."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from random import Random
from types import SimpleNamespace
from unittest import mock

from tests.support import virtual_time
from tests.support.simulator import processes
from tiphys.app.controller import replica as controller_replica
from tiphys.app.controller.leader import LeaderWork
from tiphys.app.controller.settings import ControllerSettings
from tiphys.controller.observability.metrics import Metrics
from tiphys.kube.client.client import KubeClient
from tiphys.kube.election.lease import Election, Timing
from tiphys.kube.store.workflow_writer import Packing
from tiphys.spec.config.settings import CONFIG_MAP_NAME

OWN_NAMESPACE = "argo"


class Replica(processes.Process):
    def __init__(
        self,
        network,
        identity,
        *,
        elects=True,
        skew=0,
        tracer=None,
        managed_namespace="",
        **settings,
    ):
        super().__init__(identity)
        self.network = network
        self.random = Random(network.random.random())
        self.clock = lambda: virtual_time.clock() + skew
        self.metrics = Metrics(self.clock)
        self.term = None
        self._tracer = tracer
        self._settings = ControllerSettings(
            configmap=CONFIG_MAP_NAME,
            executor_image="tiphys",
            executor_image_pull_policy="",
            namespaced=bool(managed_namespace),
            managed_namespace=managed_namespace,
            instance_id="",
            executor_plugins=False,
            workflow_level_executor_plugins=False,
            qps=0,
            burst=0,
            health_port=0,
            metrics_port=None,
            namespace=OWN_NAMESPACE,
            kubeconfig="",
            context="",
            identity=identity,
            election=Timing() if elects else None,
            packing=Packing(),
            **settings,
        )
        self.main = self.start(self._run())

    @property
    def leads(self):
        if self.is_dead or self.is_paused:
            return False
        return self._settings.election is None or (self.term is not None and self.term.is_held())

    async def _run(self):
        health = SimpleNamespace(beat=asyncio.Event().wait, mark_broken=None)
        replica = controller_replica.Replica(
            self._settings, self.metrics, health, lambda *_: None, self._tracer
        )
        await replica.run()


def in_the_model():
    """While this is entered, a replica gets its network, chance and clocks from its process."""
    here = processes.current.get
    return mock.patch.multiple(
        controller_replica,
        IN_CLUSTER=True,
        find_cluster=lambda *_: None,
        HttpTransport=lambda _: here().network,
        KubeClient=lambda *given, **options: KubeClient(*given, **options, random=here().random),
        LeaderWork=lambda *given: LeaderWork(*given, clock=here().clock),
        Election=partial(Election, clock=lambda: asyncio.get_running_loop().time()),
        stand_for_election=_stand_for_election,
    )


@asynccontextmanager
async def _stand_for_election(access, make, failed, observe):
    replica, terms = processes.current.get(), asyncio.Queue()

    def elected(term):
        replica.term = term
        terms.put_nowait(term)

    election = make(
        KubeClient(replica.network, attempts=1, random=replica.random, observe=observe), elected
    )
    running = asyncio.create_task(election.run())
    try:
        yield terms
    finally:
        running.cancel()
        await election.resign()
