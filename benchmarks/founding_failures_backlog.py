"""F2: a controller starts among thousands of completed workflows, and a command clears them."""

import asyncio
import os
import pty
import re
import signal
import subprocess
import time
from contextlib import aclosing, suppress

from tests.support.lab.cluster import INSTANCE_ID, shell, wait_for, workflow
from tiphys.kube.client.apis import PODS, WORKFLOWS
from tiphys.kube.client.listing import list_pages
from tiphys.kube.client.watch import watch
from tiphys.spec import keys

NODES = 100
CUT_AT = 16 * 2**20  # A list of them all is twenty times this.
_TIMES = {"startedAt": "2020-01-01T00:00:00Z", "finishedAt": "2020-01-01T01:00:00Z"}


def completed(name, instance_id):
    """As Argo leaves it, so that the controller must read it to learn whether it has a TTL."""
    nodes = {}
    for number in range(NODES):
        values = {"parameters": [{"name": "file", "value": f"s3://data/{name}/{number:030}.csv"}]}
        nodes[f"{name}-{number}"] = _TIMES | {
            "id": f"{name}-{number}",
            "name": f"{name}[0].step({number}:{number})",
            "displayName": f"step({number}:{number})",
            "type": "Pod",
            "phase": "Succeeded",
            "templateName": "step",
            "templateScope": f"local/{name}",
            "boundaryID": name,
            "hostNodeName": "node",
            "progress": "1/1",
            "resourcesDuration": {"cpu": 5, "memory": 50},
            "inputs": values,
            "outputs": values | {"exitCode": "0"},
        }
    labels = {keys.COMPLETED: "true", keys.PHASE: "Succeeded", INSTANCE_ID: instance_id}
    return workflow(name, shell("step", "true")) | {
        "metadata": {"name": name, "labels": labels},
        "status": _TIMES | {"phase": "Succeeded", "nodes": nodes},
    }


async def backlog(client, namespace, replicas, proxy, size):
    numbers = iter(range(size))

    async def fill():
        for number in numbers:
            body = completed(f"old-{number}", namespace.instance_id)
            await client.create(WORKFLOWS, namespace.name, body, metadata_only=True)

    await asyncio.gather(*(fill() for _ in range(4)))
    print(f"{size} completed workflows are stored", flush=True)
    namespace.apply(workflow("new", shell("step", "true")))
    proxy.cut_at = CUT_AT

    began = time.monotonic()
    starting = asyncio.create_task(asyncio.to_thread(replicas.start, kubeconfig=proxy.kubeconfig))
    async with asyncio.timeout(300), aclosing(watch(client, PODS, namespace.name)) as events:
        while await anext(events) is None:
            pass
    seconds, replica = time.monotonic() - began, await starting
    await asyncio.to_thread(
        wait_for, lambda: (replica.metric("gauge", phase="Succeeded") or 0) >= size
    )
    known = 0
    while known < (
        known := sum("/workflows" in r.path and "watch" not in r.query for r in proxy.requests)
    ):
        await asyncio.sleep(10)  # Until it has read all that it wants to.

    began = time.monotonic()
    scope = ["-n", namespace.name, "--instanceid", namespace.instance_id]
    command = ["tiphys", "--kube", "delete", "--older", "2d", *scope]
    first = await asyncio.to_thread(_on_a_terminal, command, proxy.kubeconfig, size // 10)
    second = await asyncio.to_thread(_on_a_terminal, command, proxy.kubeconfig, None)
    clearing = time.monotonic() - began
    pages = list_pages(client, WORKFLOWS, namespace.name, metadata_only=True)
    left = sum([len(page.items or ()) async for page in pages])
    lists = [r for r in proxy.requests if r.method == "GET" and r.path.endswith("/workflows")]
    unpaged = sum(not {"limit", "watch"} & r.query.keys() for r in lists)
    peak = replica.megabytes("VmHWM")
    has_bar = all(re.search(r"Deleting.*\d+/\d+", shown) for shown in (first, second))
    return [
        ("from the controller's start to a new workflow's pod", f"{seconds:.1f} s", seconds < 5),
        ("the controller's peak memory", f"{peak:.0f} MB", peak < 200),
        ("lists without a limit", unpaged, not unpaged),
        ("`delete --older`, interrupted once", f"{left - 1} left in {clearing:.0f} s", left == 1),
        ("it showed a progress bar", has_bar, has_bar),
    ]


def _on_a_terminal(command, kubeconfig, interrupt_after):
    """What the command showed. It is interrupted once it has deleted that many."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"KUBECONFIG": str(kubeconfig), "TERM": "xterm", "NO_COLOR": "1"}
    process = subprocess.Popen(command, env=environment, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # The terminal has closed.
        while chunk := os.read(ours, 65536):
            shown += chunk
            if interrupt_after and shown.count(b" deleted") >= interrupt_after:
                process.send_signal(signal.SIGINT)
                interrupt_after = None
    os.close(ours)
    process.wait()
    return shown.decode(errors="replace")
