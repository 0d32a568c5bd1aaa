"""F18: one workflow of many steps."""

from contextlib import closing

from benchmarks.founding_failures_fan_out import (
    fan_out,
    has_own_output,
    instant_node,
    steps_of,
    wait_for_workflows,
    wait_until_gone,
)
from tests.support.lab.database import use_database
from tests.support.sql.servers import Postgres
from tiphys.kube.client.apis import PODS
from tiphys.kube.store.store import KubeStore
from tiphys.kube.store.workflow_writer import Packing
from tiphys.spec.types.kinds import Workflow
from tiphys.sql.database import connect
from tiphys.sql.offload import Offload


async def one_large_workflow(client, namespace, replicas, proxy, size):
    async def run(name, packing, **environment):
        replica = replicas.start(**environment)
        namespace.apply(fan_out(name, size))
        await wait_for_workflows(client, namespace.name)
        await wait_until_gone(client, PODS, namespace.name)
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
