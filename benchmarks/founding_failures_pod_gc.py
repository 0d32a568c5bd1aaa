"""F3: steps with outputs under podGC, while watches lag and the leader is killed."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from tests.lab.cluster import FINISHED, shell, wait_for, workflow
from tiphys.kube.apis import PODS, WORKFLOWS
from tiphys.kube.store import KubeStore
from tiphys.kube.watch import read_metadata, watch
from tiphys.pods.envelope import Envelope, seal
from tiphys.ports.backoff import persist
from tiphys.ports.errors import NotFound
from tiphys.spec import keys
from tiphys.spec.kinds import Workflow
from tiphys.spec.times import to_timestamp

STEPS = 300
# The shares of the steps after which the leader dies. podGC waits for a while after each death, so
# they come in two bursts, which leaves it time to race with the watches.
KILLS = (0.30, 0.32, 0.34, 0.36, 0.38, 0.90, 0.92, 0.94, 0.96, 0.98)
# From each share on: the lag of workflows' watches, and a lag that the pods' watch then meets once.
LAGS = {0: (60, 0), 0.1: (0, 60), 0.2: (30, 5), 0.5: (60, 1), 0.7: (1, 30), 0.8: (15, 15)}


def fan_out(name, on_real_node):
    output = {"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/o"}}]}
    step = shell("step", "echo {{inputs.parameters.i}} > /tmp/o", outputs=output)
    call = {
        "name": "s",
        "template": "step",
        "arguments": {"parameters": [{"name": "i", "value": "{{item}}"}]},
        "withSequence": {"count": str(STEPS)},
    }
    # The real node has room for 110 pods. No scheduler has the other name, so those stay unbound.
    placement = {"parallelism": 30} if on_real_node else {"schedulerName": "instant-node"}
    return workflow(
        name,
        {"name": "main", "steps": [[call]]},
        step | {"inputs": {"parameters": [{"name": "i"}]}},
        podGC={"strategy": "OnPodSuccess"},
        synchronization={"mutexes": [{"name": "one-at-a-time"}]},
        **placement,
    )


class Pods:
    """Sees every pod that is made. As an instant node, it also ends each with its output."""

    def __init__(self, client, namespace):
        self.made = defaultdict(set)
        self.deleted = 0
        self._client, self._namespace = client, namespace
        self._calls = asyncio.Semaphore(8)

    async def follow(self, tasks, *, finishes):
        async for event in watch(self._client, PODS, self._namespace, metadata_only=True):
            if event is None:
                continue
            metadata = event.metadata
            self.deleted += event.deleted
            if metadata.uid not in self.made[metadata.name]:
                self.made[metadata.name].add(metadata.uid)
                if finishes:
                    tasks.create_task(self._finish(metadata))

    async def _finish(self, metadata):
        item = metadata.annotations[keys.NODE_NAME].rpartition(":")[2].rstrip(")")
        now = to_timestamp(time.time())
        end = {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}
        end["message"] = seal(Envelope(parameters={"o": item}))
        main = {"name": "main", "image": "", "imageID": "", "ready": False, "restartCount": 0}
        status = {
            "phase": "Succeeded",
            "containerStatuses": [main | {"state": {"terminated": end}}],
        }

        def report():
            place = (PODS, self._namespace, metadata.name, {"status": status})
            return self._client.patch(*place, subresource="status", metadata_only=True)

        async with self._calls:
            with suppress(NotFound):
                await persist(report, self._client.random)


async def pod_gc(client, namespace, replicas, proxy, workflows, *, on_real_node=False):
    began, total = time.monotonic(), workflows * STEPS
    names = [f"w{number}" for number in range(workflows)]
    pods = Pods(client, namespace.name)
    namespace.apply(*(fan_out(name, on_real_node) for name in names))
    pair = [replicas.start(kubeconfig=proxy.kubeconfig) for _ in range(2)]

    async def reach(share):
        while len(pods.made) < share * total:
            await asyncio.sleep(0.05)
        print(f"{time.monotonic() - began:4.0f} s: {len(pods.made)} pods made", flush=True)

    async def delay_watches():
        for share, (of_workflows, of_pods) in LAGS.items():
            await reach(share)
            until = time.monotonic() + 2
            lags = {"workflows": lambda lag=of_workflows: lag}
            lags["pods"] = lambda lag=of_pods, until=until: lag * (time.monotonic() < until)
            proxy.watch_lag = lambda request, lags=lags: lags.get(
                request.path.split("/")[-1], int
            )()

    async def kill_leaders():
        for number, share in enumerate(KILLS):
            await reach(share)
            leader = await asyncio.to_thread(_wait_for_leader, pair)
            leader.process.kill()
            pair.remove(leader)
            if number % 5 == 0:  # Otherwise it is restarted before the standby can take over.
                await asyncio.to_thread(_wait_for_leader, pair)
            again = {"kubeconfig": proxy.kubeconfig, "identity": leader.identity}
            pair.append(await asyncio.to_thread(replicas.start, **again))

    async with asyncio.timeout(3600), asyncio.TaskGroup() as tasks:
        following = tasks.create_task(pods.follow(tasks, finishes=not on_real_node))
        delaying = tasks.create_task(delay_watches())
        await kill_leaders()
        await delaying
        while await _unfinished(client, namespace.name):
            await asyncio.sleep(1)
        seconds, deleted_by_then = time.monotonic() - began, pods.deleted
        while (await client.list_page(PODS, namespace.name, limit=1, metadata_only=True)).items:
            await asyncio.sleep(1)
        following.cancel()

    stored = [await KubeStore(client).get(Workflow, namespace.name, name) for name in names]
    steps = [node for w in stored for node in w.status.nodes.values() if node.type == "Pod"]
    right = sum(
        node.phase == "Succeeded"
        and node.outputs.parameters[0].value == node.inputs.parameters[0].value
        for node in steps
    )
    succeeded = sum(each.status.phase == "Succeeded" for each in stored)
    called_deleted = sum("pod deleted" in node.message for node in steps)
    second = sum(len(uids) - 1 for uids in pods.made.values())
    return [
        ("workflows that succeeded", f"{succeeded} in {seconds:.0f} s", succeeded == workflows),
        ("leaders killed", len(KILLS), True),
        ("steps with their own output", f"{right} of {total}", right == total),
        ('steps reported "pod deleted"', called_deleted, not called_deleted),
        ("second pods", second, not second),
        ("pods collected", f"{deleted_by_then} during the run, and the rest after it", True),
    ]


def _wait_for_leader(replicas):
    return wait_for(lambda: next((each for each in replicas if each.leads()), None))


async def _unfinished(client, namespace):
    page = await client.list_page(WORKFLOWS, namespace, metadata_only=True)
    labels = (read_metadata(item).labels for item in page.items)
    return any(each.get(keys.PHASE) not in FINISHED for each in labels)
