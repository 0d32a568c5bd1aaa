"""F3b and F18: many pods in waves, and one workflow of many steps."""

import asyncio
from contextlib import asynccontextmanager, closing

from benchmarks.founding_failures_fan_out import (
    Pods,
    fan_out,
    has_own_output,
    steps_of,
    wait_for_pod_gc,
    wait_for_workflows,
)
from tests.lab.cluster import wait_for
from tests.lab.database import use_database
from tests.sql.servers import Postgres
from tiphys.kube.store import KubeStore
from tiphys.kube.workflow_writer import Packing
from tiphys.spec.kinds import Workflow
from tiphys.sql.database import connect
from tiphys.sql.offload import Offload

WAVES = 6
WORKFLOWS_IN_A_WAVE = 4
# The events that wait are sent within 100 seconds, and idle connections are closed sooner.
REST_SECONDS = 110


@asynccontextmanager
async def instant_node(client, namespace):
    async with asyncio.timeout(3600), asyncio.TaskGroup() as tasks:
        node = tasks.create_task(Pods(client, namespace.name).follow(tasks, finishes=True))
        yield
        node.cancel()


async def waves(client, namespace, replicas, proxy, pods):
    replica, levels = replicas.start(), []
    steps = pods // WAVES // WORKFLOWS_IN_A_WAVE
    await asyncio.to_thread(wait_for, replica.leads)
    before = round(replica.megabytes("VmRSS"))
    async with instant_node(client, namespace):
        for wave in range(WAVES):
            namespace.apply(*(fan_out(f"w{wave}-{n}", steps) for n in range(WORKFLOWS_IN_A_WAVE)))
            await wait_for_workflows(client, namespace.name)
            await wait_for_pod_gc(client, namespace.name)
            levels.append(round(replica.megabytes("VmRSS")))
    await asyncio.sleep(REST_SECONDS)
    after, most = (round(replica.megabytes(measure)) for measure in ("VmRSS", "VmHWM"))
    succeeded = replica.metric("pods_total_count", phase="Succeeded")
    return [
        ("pods that succeeded", f"{succeeded:.0f}", succeeded == pods),
        # The first wave has yet to load all the code, and to fill the allocator's pools.
        ("MB after each wave", levels, max(levels[1:]) <= 1.1 * levels[1]),
        ("MB before, at most, and at rest", [before, most, after], after <= levels[0]),
    ]


async def one_large_workflow(client, namespace, replicas, proxy, size):
    async def run(name, packing, **environment):
        replica = replicas.start(**environment)
        namespace.apply(fan_out(name, size))
        await wait_for_workflows(client, namespace.name)
        await wait_for_pod_gc(client, namespace.name)
        replica.stop()
        stored = await KubeStore(client, packing=packing).get(Workflow, namespace.name, name)
        return sum(map(has_own_output, steps_of([stored]))), namespace.status(name)

    async with instant_node(client, namespace):
        right, status = await run("compressed", Packing())
        packed = len(status.get("compressedNodes", ""))
        with closing(Postgres(Postgres.find())) as server:
            site = server.new_database()
            use_database(namespace, site)
            database = connect(site.settings, site.secrets)
            packing = Packing(offload=lambda writing: Offload(database))
            # So that the same workflow outgrows the object halfway.
            offloaded, status = await run("offloaded", packing, MAX_WORKFLOW_SIZE=str(packed // 2))
            await database.close()
    is_offloaded = "offloadNodeStatusVersion" in status
    return [
        ("steps with their output, without a database", right, right == size),
        ("compressed to", f"{packed / 1e6:.2f} MB", packed > 0),
        ("steps with their output, offloaded", offloaded, offloaded == size and is_offloaded),
    ]
