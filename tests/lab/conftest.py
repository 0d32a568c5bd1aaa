import json
import secrets

import pytest

from tests.support.lab.cluster import Namespace, kubectl, skip_outside_the_lab
from tests.support.lab.proxy import FaultProxy
from tests.support.lab.replicas import Replicas
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster


@pytest.fixture(autouse=True)
def _only_in_the_lab():
    skip_outside_the_lab()


@pytest.fixture
def namespace(_only_in_the_lab):
    """A new namespace, whose workflows the deployed controller runs."""
    name = f"test-{secrets.token_hex(4)}"
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}},
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "default", "namespace": name},
        },
    ]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    kubectl("apply", "--server-side", "-f", "-", stdin=listed)
    yield Namespace(name)
    kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


@pytest.fixture
async def client(_only_in_the_lab):
    async with KubeClient(HttpTransport(find_cluster())) as client:
        yield client


@pytest.fixture
def proxy(_only_in_the_lab, tmp_path):
    with FaultProxy(tmp_path / "kubeconfig") as proxy:
        yield proxy


@pytest.fixture
def replicas(namespace, tmp_path):
    """Controllers of the test's own. They have an instance ID, so the deployed one keeps out."""
    replicas = Replicas(namespace, tmp_path)
    yield replicas
    replicas.close()
