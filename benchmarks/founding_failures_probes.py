"""F4: liveness probes while a thousand workflows wait for a semaphore among poison objects."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from tests.support.lab.cluster import INSTANCE_ID, config_map, instant, poison, wait_for, workflow
from tests.support.lab.replicas import fetch
from tiphys.kube.client.apis import WORKFLOWS
from tiphys.kube.client.listing import list_pages
from tiphys.kube.store.stored_form import read_summary


def _probe(address, stop):
    """It has a process of its own, so that the proxy's work is not counted. A non-200 raises."""
    seconds = []
    while not stop.wait(0.02):
        began = time.monotonic()
        fetch(address)
        seconds.append(time.monotonic() - began)
    return sorted(seconds)


async def probes(client, namespace, replicas, proxy, waiters):
    lock = {"semaphores": [{"configMapKeyRef": {"name": "limits", "key": "one"}}]}
    holder = workflow("holder", {"name": "main", "suspend": {}}, synchronization=lock)
    namespace.apply(config_map("limits", one="1"), holder)
    replica = replicas.start(kubeconfig=proxy.kubeconfig)
    namespace.wait_for_node("holder", "holder", "Running")
    address = f"http://127.0.0.1:{replica.logged('Starting')[0]['health_port']}/healthz"

    async def statuses():
        pages = list_pages(client, WORKFLOWS, namespace.name)
        return [read_summary(item).status async for page in pages for item in page.items]

    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager, ProcessPoolExecutor(1, spawning) as pool:
        stop = manager.Event()
        pool.submit(fetch, address).result()
        probing = pool.submit(_probe, address, stop)
        try:
            namespace.apply(*poison())
            for number in range(waiters):
                waiter = instant(f"waiter-{number}", synchronization=lock)
                waiter["metadata"]["labels"] = {INSTANCE_ID: namespace.instance_id}
                await client.create(WORKFLOWS, namespace.name, waiter, metadata_only=True)
            wait_for(lambda: replica.metric("locks_pending") == waiters)
            await asyncio.sleep(10)
            found = await statuses()
        finally:
            stop.set()
        seconds = probing.result()

    known = len(proxy.requests)
    for _ in range(1000):
        replica.health()
    others = [
        r for r in proxy.requests[known:] if "watch" not in r.query and "leases" not in r.path
    ]
    waiting = sum(s.phase == "Pending" and "Waiting for" in s.message for s in found)
    ended = sum(s.phase in ("Succeeded", "Failed", "Error") for s in found)
    spread = (
        f"median {seconds[len(seconds) // 2] * 1000:.0f} ms, slowest {seconds[-1] * 1000:.0f} ms"
    )
    return [
        ("workflows that are Pending with the reason", waiting, waiting == waiters),
        ("poison objects that have ended", ended, ended == len(poison())),
        (f"{len(seconds)} probes meanwhile, all 200", spread, seconds[-1] < 0.1),
        ("API calls during 1,000 more, but for the lease and watches", len(others), not others),
    ]
