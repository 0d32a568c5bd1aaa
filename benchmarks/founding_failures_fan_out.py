"""Fan-outs whose steps have outputs, and a node that ends their pods without running them."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

from tests.support.envelope import seal
from tests.support.lab.cluster import FINISHED, shell, workflow
from tiphys.base.backoff import persist
from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import PODS, WORKFLOWS
from tiphys.kube.client.watch import read_metadata, watch
from tiphys.pods.envelope import Envelope
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp


def fan_out(name, steps, *, on_real_node=False, **spec):
    output = {"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/o"}}]}
    step = shell("step", "echo {{inputs.parameters.i}} > /tmp/o", outputs=output)
    call = {
        "name": "s",
        "template": "step",
        "arguments": {"parameters": [{"name": "i", "value": "{{item}}"}]},
        "withSequence": {"count": str(steps)},
    }
    # The real node has room for 110 pods. No scheduler has the other name, so those stay unbound.
    instant = {"parallelism": 300, "schedulerName": "instant-node"}
    return workflow(
        name,
        {"name": "main", "steps": [[call]]},
        step | {"inputs": {"parameters": [{"name": "i"}]}},
        podGC={"strategy": "OnPodSuccess"},
        **({"parallelism": 30} if on_real_node else instant),
        **spec,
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


@asynccontextmanager
async def instant_node(client, namespace):
    async with asyncio.timeout(3600), asyncio.TaskGroup() as tasks:
        node = tasks.create_task(Pods(client, namespace.name).follow(tasks, finishes=True))
        yield
        node.cancel()


def steps_of(workflows):
    return [node for each in workflows for node in each.status.nodes.values() if node.type == "Pod"]


def has_own_output(step):
    is_done = step.phase == "Succeeded"
    return is_done and step.outputs.parameters[0].value == step.inputs.parameters[0].value


async def wait_for_workflows(client, namespace):
    while True:
        page = await client.list_page(WORKFLOWS, namespace, metadata_only=True)
        labels = (read_metadata(item).labels for item in page.items or ())
        if all(each.get(keys.PHASE) in FINISHED for each in labels):
            return
        await asyncio.sleep(1)


async def wait_until_gone(client, api, namespace):
    while (await client.list_page(api, namespace, limit=1, metadata_only=True)).items:
        await asyncio.sleep(1)
