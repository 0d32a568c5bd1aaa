"""Provoke a founding failure at full size on the lab's API server, and print what was measured.

    lab/kubelab exec -- .venv/bin/python -m benchmarks.founding_failures f3

It exits with 1 if a figure misses its target. `tests/lab/run` first installs what it needs.
"""

import argparse
import asyncio
import contextlib
import os
import secrets
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from benchmarks.founding_failures_backlog import backlog
from benchmarks.founding_failures_memory import waves_of_pods, waves_of_workflows
from benchmarks.founding_failures_pod_gc import pod_gc
from benchmarks.founding_failures_probes import probes
from benchmarks.founding_failures_size import one_large_workflow
from benchmarks.founding_failures_workers import workers
from tests.support.lab.cluster import Namespace, kubectl
from tests.support.lab.proxy import FaultProxy
from tests.support.lab.replicas import Replicas
from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.client.listing import list_pages
from tiphys.kube.client.watch import read_metadata
from tiphys.pods import record

# These have no size and no figure, so the lab's tests are the whole of them.
TESTS = {
    "f1": "befalls_the_config_map",
    "f5": "every_replica_serves and default",
    "f32": "needs_the_database and five_minutes",
}
RUNS = {
    "f2": (backlog, 6000),
    "f3": (pod_gc, 40),
    "f3-real-node": (partial(pod_gc, on_real_node=True), 1),
    "f3-workers": (workers, 6),
    "f3b": (waves_of_pods, 12_000),
    "f4": (probes, 1000),
    "f18": (one_large_workflow, 10_000),
    "f34": (waves_of_workflows, 6000),
}


async def provoke(run, size):
    name = f"founding-{secrets.token_hex(3)}"
    kubectl("create", "namespace", name)
    namespace = Namespace(name)
    namespace.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
    folder = Path(tempfile.mkdtemp(prefix=name))
    print(f"The controllers' logs are in {folder}")
    replicas = Replicas(namespace, folder)
    with FaultProxy(folder / "kubeconfig") as proxy:
        async with KubeClient(HttpTransport(find_cluster())) as client:
            try:
                return await run(client, namespace, replicas, proxy, size)
            finally:
                replicas.stop()
                await clear(client, name)


async def clear(client, namespace):
    """After an interruption there are pods that no controller will release."""
    kubectl("delete", "namespace", namespace, "--wait=false")
    async for page in list_pages(
        client, PODS, namespace, selector=record.STATE, metadata_only=True
    ):
        for item in page.items or ():
            with contextlib.suppress(NotFound):
                patch = {"metadata": {"finalizers": None}}
                await client.patch(PODS, namespace, read_metadata(item).name, patch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("failure", choices=sorted(TESTS | RUNS))
    parser.add_argument("--size", type=int, help="how many workflows, or pods for f3b and f18")
    arguments = parser.parse_args()
    if not os.environ.get("KUBECONFIG", "").startswith(os.environ.get("KUBELAB_DIR") or "\0"):
        parser.error("run it under `kubelab exec`: it must never meet a real cluster")
    os.environ["PATH"] = (
        f"{Path(sys.executable).parent}:{Path('.tools/bin').resolve()}:{os.environ['PATH']}"
    )
    if arguments.failure in TESTS:
        return pytest.main(["tests/lab", "-k", TESTS[arguments.failure]])
    run, size = RUNS[arguments.failure]
    figures = asyncio.run(provoke(run, arguments.size or size))
    for title, value, is_met in figures:
        print(f"{'' if is_met else 'MISSED':6} {title}: {value}")
    return int(not all(is_met for _, _, is_met in figures))


if __name__ == "__main__":
    sys.exit(main())
