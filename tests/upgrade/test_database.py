"""Today's controller takes over from the released one, on PostgreSQL and MySQL.

The controllers, the commands and the databases are real. The cluster is the simulator's model.
"""

import base64
import json
import urllib.request
from random import Random

import pytest

from tests.support.cli import in_turn, manifest, until
from tests.support.lab.proxy import FaultProxy
from tests.support.simulator.api_server import ApiServer
from tests.support.simulator.kubelet import Behaviour, Kubelet
from tests.support.simulator.network import Network
from tiphys.spec import keys

GATE = {"name": "gate", "suspend": {}}
APPROVE = ("--node-field-selector", "displayName=gate")
ITEMS = 70


class Cluster:
    def __init__(self):
        self.started = []  # The names of the nodes whose pods have run.
        self.is_mended = False

    def connect(self):
        server = ApiServer()
        kubelet = Kubelet(server.objects, Random(0), lambda note: None)
        kubelet.behave = self._behave
        self.objects = server.objects
        return Network(server, Random(0))

    def _behave(self, pod):
        name = pod["metadata"]["annotations"][keys.NODE_NAME]
        self.started.append(name)
        return Behaviour(0, int(name.endswith(".flaky") and not self.is_mended), name)

    def stored(self, name):
        return self.objects.stored["workflows"]["default", name]

    def phase(self, name):
        return self.stored(name).get("status", {}).get("phase")

    def is_archived(self, name):
        return self.stored(name)["metadata"]["labels"].get(keys.ARCHIVING_STATUS) == "Archived"


@pytest.fixture
def cluster(tmp_path, site, old, new):
    model = Cluster()
    secret = {key: base64.b64encode(value.encode()).decode() for key, value in site.secret.items()}
    settings = {
        "persistence": json.dumps(site.settings | {"archive": True, "nodeStatusOffLoad": True}),
        "synchronization": json.dumps(site.settings | {"controllerName": "ours"}),
    }
    with FaultProxy(tmp_path / "kubeconfig", model.connect) as front:
        server = json.loads(front.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        for kind, name, data in (
            ("Secret", "database", secret),
            ("ConfigMap", "workflow-controller-configmap", settings),
        ):
            body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data}
            address = f"{server}/api/v1/namespaces/default/{kind.lower()}s"
            urllib.request.urlopen(address, json.dumps(body).encode()).close()
        for shell in (old, new):
            shell.environment |= {
                "KUBECONFIG": str(front.kubeconfig),
                "TIPHYS_KUBE": "true",
                "TIPHYS_CONTROLLER_CONFIG": "default",
                "LEADER_ELECTION_DISABLE": "true",
                "ALWAYS_OFFLOAD_NODE_STATUS": "true",
            }
        yield model


def start_controller(cli):
    flags = ["--namespaced", "--namespace=default", "--executor-image=tiphys"]
    return cli.start("controller", *flags, "--health-port=0", "--metrics-port=0", stderr=None)


def step(name):
    outputs = {"parameters": [{"name": "p", "valueFrom": {"path": "/p"}}]}
    return {"name": name, "container": {"image": "x", "command": ["run"]}, "outputs": outputs}


def failing(name):
    return manifest(in_turn("first", "flaky"), step("first"), step("flaky"), name=name)


def wide(name, **spec):
    main = in_turn("first", "item", "gate", "last")
    main["steps"][1][0]["withSequence"] = {"count": str(ITEMS)}
    item = {"name": "item", "suspend": {"duration": "0"}}
    return manifest(main, step("first"), item, GATE, step("last"), name=name, **spec)


def test_archived_and_offloaded_workflows_and_locks_carry_on(cluster, site, old, new):
    mutex = {"mutexes": [{"name": "m", "database": True}]}
    semaphore = {"semaphores": [{"database": {"key": "slots"}}]}
    released = start_controller(old)
    old("submit", old.write(failing("kept"), failing("gone"), wide("wide", synchronization=mutex)))
    until(lambda: cluster.phase("wide") and old.phases("wide").get("gate") == "Running")
    site.execute("INSERT INTO sync_limit (name, sizelimit) VALUES ('default/slots', 1)")
    old(
        "submit", old.write(manifest(in_turn("gate"), GATE, name="slot", synchronization=semaphore))
    )
    until(lambda: old.phases("slot").get("gate") == "Running")
    old("submit", old.write(manifest(step("only"), name="waiter", synchronization=mutex)))
    until(lambda: cluster.phase("waiter") == "Pending")
    until(lambda: cluster.is_archived("kept") and cluster.is_archived("gone"))
    old("delete", "gone")
    released.kill()
    released.wait()

    names = old("list", "-o", "name").stdout
    assert sorted(names.split()) == ["kept", "slot", "waiter", "wide"]
    assert cluster.stored("wide")["status"]["offloadNodeStatusVersion"]
    before = {name: old.get(name) for name in [*names.split(), "gone"]}
    assert new("list", "-o", "name").stdout == names
    assert {name: new.get(name) for name in before} == before
    assert sorted(new("archive", "list", "-o", "name").stdout.split()) == ["gone", "kept"]

    cluster.is_mended, cluster.started = True, []
    start_controller(new)
    new("submit", new.write(manifest(step("only"), name="late", synchronization=semaphore)))
    assert "flaky failed with exit code 1" in new("why", "kept").stdout
    assert "gate" in new("why", "wide").stdout
    new("retry", "kept")
    (copy,) = new("archive", "resubmit", "gone", "--memoized", "-o", "name").stdout.split()
    new("archive", "retry", "gone")
    new("wait", "kept", "gone", copy)
    until(lambda: cluster.phase("late") == "Pending")
    assert sorted(cluster.started) == sorted(f"{name}[1].flaky" for name in ("kept", "gone", copy))
    assert "default/wide" in new("why", "waiter").stdout

    cluster.started = []
    new("resume", "wide", "slot", *APPROVE)
    new("wait", "wide", "slot", "waiter", "late")
    assert sorted(cluster.started) == ["late", "waiter", "wide[3].last"]
    assert cluster.started.index("wide[3].last") < cluster.started.index("waiter")
    until(lambda: not site.execute("SELECT * FROM sync_state"))
    until(lambda: cluster.is_archived("wide"))
    nodes = json.loads(new("archive", "get", "wide", "-o", "json").stdout)["status"]["nodes"]
    finished = [n for n in before["wide"]["status"]["nodes"].values() if n["phase"] == "Succeeded"]
    assert len(finished) > ITEMS
    assert [nodes[node["id"]] for node in finished] == finished
