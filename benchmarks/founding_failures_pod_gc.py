"""F3: steps with outputs under podGC, while watches lag and the leader is killed."""

import asyncio
import signal
import time
from collections import Counter
from functools import partial

from benchmarks.founding_failures_fan_out import (
    Pods,
    fan_out,
    has_own_output,
    steps_of,
    wait_for_workflows,
    wait_until_gone,
)
from tests.support.lab.replicas import leader_among
from tiphys.kube.client.apis import PODS
from tiphys.kube.store.store import KubeStore
from tiphys.spec.types.kinds import Workflow

STEPS = 300
# The shares of the steps after which the leader dies. podGC waits for a while after each death, so
# they come in two bursts, which leaves it time to race with the watches.
KILLS = (0.30, 0.32, 0.34, 0.36, 0.38, 0.90, 0.92, 0.94, 0.96, 0.98)
# From each share on: the lag of workflows' watches, and a lag that the pods' watch then meets once.
LAGS = {0: (60, 0), 0.1: (0, 60), 0.2: (30, 5), 0.5: (60, 1), 0.7: (1, 30), 0.8: (15, 15)}


async def pod_gc(client, namespace, replicas, proxy, workflows, *, on_real_node=False):
    began, total = time.monotonic(), workflows * STEPS
    names = [f"w{number}" for number in range(workflows)]
    pods = Pods(client, namespace.name)
    shape = {"on_real_node": on_real_node, "synchronization": {"mutexes": [{"name": "turn"}]}}
    namespace.apply(*(fan_out(name, STEPS, **shape) for name in names))
    longest_lags, endings = Counter(), []
    pair = [replicas.start(kubeconfig=proxy.kubeconfig) for _ in range(2)]

    async def reach(share):
        while len(pods.made) < share * total:
            await asyncio.sleep(0.05)
        print(f"{time.monotonic() - began:4.0f} s: {len(pods.made)} pods made", flush=True)

    def lag_of(of_workflows, of_pods, until, request):
        plural = request.path.rpartition("/")[2]
        lags = {"workflows": of_workflows, "pods": of_pods * (time.monotonic() < until)}
        longest_lags[plural] = max(longest_lags[plural], lags.get(plural, 0))
        return lags.get(plural, 0)

    async def delay_watches():
        for share, (of_workflows, of_pods) in LAGS.items():
            await reach(share)
            proxy.watch_lag = partial(lag_of, of_workflows, of_pods, time.monotonic() + 2)

    async def kill_leaders():
        for number, share in enumerate(KILLS):
            await reach(share)
            leader = await asyncio.to_thread(leader_among, pair)
            leader.process.kill()
            endings.append(await asyncio.to_thread(leader.process.wait))
            pair.remove(leader)
            if number % 5 == 0:  # Otherwise it is restarted before the standby can take over.
                await asyncio.to_thread(leader_among, pair)
            again = {"kubeconfig": proxy.kubeconfig, "identity": leader.identity}
            pair.append(await asyncio.to_thread(replicas.start, **again))

    async with asyncio.timeout(3600), asyncio.TaskGroup() as tasks:
        following = tasks.create_task(pods.follow(tasks, finishes=not on_real_node))
        delaying = tasks.create_task(delay_watches())
        await kill_leaders()
        await delaying
        await wait_for_workflows(client, namespace.name)
        seconds, deleted_by_then = time.monotonic() - began, pods.deleted
        await wait_until_gone(client, PODS, namespace.name)
        following.cancel()

    stored = [await KubeStore(client).get(Workflow, namespace.name, name) for name in names]
    steps = steps_of(stored)
    right, killed = sum(map(has_own_output, steps)), endings.count(-signal.SIGKILL)
    lags = longest_lags["workflows"], longest_lags["pods"]
    succeeded = sum(each.status.phase == "Succeeded" for each in stored)
    called_deleted = sum("pod deleted" in node.message for node in steps)
    second = sum(len(uids) - 1 for uids in pods.made.values())
    return [
        ("workflows that succeeded", f"{succeeded} in {seconds:.0f} s", succeeded == workflows),
        ("leaders killed", killed, killed == len(KILLS)),
        ("longest lag of workflows' and of pods' watches", lags, lags == (60, 60)),
        ("steps with their own output", f"{right} of {total}", right == total),
        ('steps reported "pod deleted"', called_deleted, not called_deleted),
        ("second pods", second, not second),
        ("pods collected during the run", deleted_by_then, deleted_by_then > 0),
    ]
