"""The backend for `--kube`: straight to the API server, with the user's own credentials."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from tiphys.kube.claims import has_claim
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.runner.logs import PodLogs
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.store import KubeStore
from tiphys.kube.store.workflow_writer import Packing
from tiphys.service.backend import Backend
from tiphys.service.options import Options
from tiphys.service.service import Service
from tiphys.spec.config.reading import read_config
from tiphys.spec.config.settings import CONFIG_MAP_NAME, Config
from tiphys.spec.types.kinds import ConfigMap

# "NAMESPACE" or "NAMESPACE/NAME" of the controller's ConfigMap. It is opt-in, since most users may
# not read it, and cannot reach the database that it names.
CONTROLLER_CONFIG = "TIPHYS_CONTROLLER_CONFIG"


def open_client(options: Options) -> KubeClient:
    access = find_cluster(options.kubeconfig, options.context, options.overrides)
    return KubeClient(HttpTransport(access))


@asynccontextmanager
async def open_kube_backend(options: Options) -> AsyncIterator[Backend]:
    access = find_cluster(options.kubeconfig, options.context, options.overrides)
    namespace = options.namespace or access.namespace
    home, _, name = os.environ.get(CONTROLLER_CONFIG, "").partition("/")
    async with KubeClient(HttpTransport(access)) as client:
        config = Config()
        if home:
            config = read_config(
                await KubeStore(client).get(ConfigMap, home, name or CONFIG_MAP_NAME)
            )
        instance_id = options.instance_id or config.instance_id
        persistence = Persistence(KubeStore(client), home)
        persistence.configure(config.persistence, instance_id)
        packing = Packing(offload=persistence.offload)
        try:
            yield Service(
                KubeStore(client, watched=namespace, packing=packing, patient=False),
                PodLogs(client),
                namespace=namespace,
                instance_id=instance_id,
                has_claim=partial(has_claim, client),
                archive=persistence.archive(),
                defaults=config.default_spec,
            )
        finally:
            await persistence.close()
