"""How long the server takes over a page of 50 among 6,000 workflows of 100 nodes.

From the project's root, on one machine:  python -m benchmarks.server [NODES]
In the lab, under `lab/kubelab exec --`:  python -m lab.backlog 6000
                                          python -m benchmarks.server --kube backlog
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.server.harness import MachineServer, Server, wait_for
from tiphys.local.store.store import SqliteStore
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, WorkflowStatus

WORKFLOWS = 6000
ROUNDS = 20
SUMMARIES = {"fields": "metadata,items.metadata,items.spec,items.status.phase"}  # As the UI asks.
QUERIES = {
    "newest": {},
    "the last page": {"listOptions__continue": WORKFLOWS - 50},
    "a label that none has": {"listOptions__labelSelector": "team=none"},
    "part of a name": {"listOptions__fieldSelector": "metadata.name=77", "nameFilter": "Contains"},
    "with nodes": {"fields": ""},
    "500 with nodes": {"fields": "", "listOptions__limit": 500},
}


async def fill(home, size):
    store = SqliteStore(home)
    nodes = {f"n{n}": Node(id=f"n{n}", name=f"n{n}", type="Pod") for n in range(size)}
    status = WorkflowStatus(phase="Succeeded", finished_at="2026-01-01T00:00:00Z", nodes=nodes)
    for n in range(WORKFLOWS):
        metadata = ObjectMeta(name=f"old-{n}", namespace="default")
        metadata.labels, metadata.annotations = {keys.COMPLETED: "true"}, {keys.EXPIRES_AT: "never"}
        await store.create(Workflow(metadata=metadata, status=status))
    store.close()


def usage(server):
    """The server's seconds of CPU so far, and its resident megabytes."""
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(server):
    wait_for(lambda: server.request("GET", "/readyz").ok, 600)
    count = len(server.names(**SUMMARIES))
    print(f"{count} workflows; so far {usage(server)[0]:.1f} s of CPU, {usage(server)[1]:.0f} MiB")
    for title, query in QUERIES.items():
        times, before = [], usage(server)[0]
        for _ in range(ROUNDS):
            began = time.perf_counter()
            server.names(**{"listOptions__limit": 50} | SUMMARIES | query)
            times.append(time.perf_counter() - began)
        cpu = (usage(server)[0] - before) / ROUNDS
        print(f"  {title:<24}{statistics.median(times) * 1000:6.1f} ms, CPU {cpu * 1000:.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:2] == ["--kube"]:
            flags = ["--kube", "--namespaced", "-n", sys.argv[2], "--auth-mode=server"]
            server = Server(Path(folder), *flags, "--secure=false", namespace=sys.argv[2])
        else:
            asyncio.run(fill(Path(folder, "home"), int(sys.argv[1]) if sys.argv[1:] else 100))
            server = MachineServer(Path(folder))
        try:
            measure(server)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
