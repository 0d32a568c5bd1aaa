"""How long a list of 500 workflows of 100 nodes takes over gRPC and REST, with their nodes.

From the project's root, on one machine:  python -m benchmarks.listing
In the lab, under `lab/kubelab exec --`:  python -m lab.backlog 500
                                          python -m benchmarks.listing --kube backlog [--argo FILE]

With Argo's binary, Argo's server lists the same workflows, in turns with ours.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec

from benchmarks.server import usage
from lab.backlog import completed
from tests.support.lab.cluster import Namespace, config_map
from tests.support.lab.served import ArgoServer
from tests.support.server.grpc_client import GrpcClient
from tests.support.server.harness import MachineServer, Server, wait_for
from tiphys.local.store.store import SqliteStore
from tiphys.server.grpc.schema import schema
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow

WORKFLOWS, NODES = 500, 100
ROUNDS = 7


async def fill(home):
    store = SqliteStore(home)
    for number in range(WORKFLOWS):
        workflow = msgspec.convert(completed(f"old-{number}", NODES), Workflow)
        workflow.metadata.namespace = "default"
        workflow.metadata.annotations = {keys.EXPIRES_AT: "never"}
        await store.create(workflow)
    store.close()


def over_grpc(server):
    with GrpcClient(server) as client:
        [data] = client.start("ListWorkflows")
    return data


def over_rest(server):
    return server.request("GET", "workflows/{ns}").content


def nodes_in(data, protocol):
    """For each workflow of a reply, how many nodes it has."""
    if protocol == "REST":
        return [len(item["status"].get("nodes", ())) for item in json.loads(data)["items"]]
    listed = schema().class_of("WorkflowList").FromString(data)
    items, status, nodes = (
        schema().messages[message].by_name[field].attribute
        for message, field in (
            ("WorkflowList", "items"),
            ("Workflow", "status"),
            ("WorkflowStatus", "nodes"),
        )
    )
    return [len(getattr(getattr(item, status), nodes)) for item in getattr(listed, items)]


def measure(servers):
    """A time runs to the reply's last byte, so it leaves out the client's decoding."""
    for server in servers.values():
        wait_for(lambda s=server: len(s.names(fields="items.metadata.name")) == WORKFLOWS, 600)
    print("| Server | Protocol | First | Median | The server's CPU | Its memory | Reply |")
    for protocol, fetch in (("gRPC", over_grpc), ("REST", over_rest)):
        times, cpu, sizes = ({title: [] for title in servers} for _ in range(3))
        for _ in range(ROUNDS):
            for title, server in servers.items():
                began, before = time.perf_counter(), usage(server)[0]
                data = fetch(server)
                times[title].append(time.perf_counter() - began)
                cpu[title].append(usage(server)[0] - before)
                sizes[title].append(len(data))
                counts = nodes_in(data, protocol)
                assert len(counts) == WORKFLOWS, f"{title} listed {len(counts)} workflows"
                assert min(counts) >= NODES, f"{title} left nodes out"
        for title, server in servers.items():
            cells = (
                f"{times[title][0]:.2f} s",
                f"{statistics.median(times[title]):.2f} s",
                f"{cpu[title][0]:.2f} s, then {statistics.median(cpu[title]):.2f} s",
                f"{usage(server)[1]:.0f} MiB",
                f"{sizes[title][0] / 2**20:.0f} MiB",
            )
            print(f"| {title} | {protocol} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--kube", metavar="NAMESPACE")
    parser.add_argument("--argo", metavar="FILE", help="Argo's binary. It needs --kube.")
    given = parser.parse_args()
    if given.argo and not given.kube:
        parser.error("Argo's server needs a cluster: give --kube")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if given.kube:
            flags = ["--kube", "--namespaced", "-n", given.kube, "--auth-mode=server"]
            servers = {"Tiphys": Server(folder, *flags, "--secure=false", namespace=given.kube)}
        else:
            asyncio.run(fill(folder / "home"))
            servers = {"Tiphys": MachineServer(folder)}
        stack.callback(servers["Tiphys"].stop)
        if given.argo:
            (namespace := Namespace(given.kube)).apply(config_map("argo"))
            servers["Argo"] = ArgoServer(folder, namespace, given.argo)
            stack.callback(servers["Argo"].stop)
        measure(servers)


if __name__ == "__main__":
    main()
