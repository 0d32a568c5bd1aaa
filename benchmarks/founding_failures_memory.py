"""F3b and F34: the controller's memory over waves of pods, and over waves of workflows."""

import asyncio

from benchmarks.founding_failures_fan_out import (
    fan_out,
    instant_node,
    wait_for_workflows,
    wait_until_gone,
)
from tests.support.lab.cluster import wait_for
from tiphys.kube.client.apis import PODS, WORKFLOWS
from tiphys.spec import keys

WAVES = 6
FAN_OUTS_IN_A_WAVE = 4
# The events that wait are sent within 100 seconds, and idle connections are closed sooner.
REST_SECONDS = 110


async def waves_of_pods(client, namespace, replicas, proxy, pods):
    async def wave(number):
        steps = pods // WAVES // FAN_OUTS_IN_A_WAVE
        namespace.apply(*(fan_out(f"w{number}-{n}", steps) for n in range(FAN_OUTS_IN_A_WAVE)))
        await wait_for_workflows(client, namespace.name)

    replica = replicas.start()
    figures = await _memory_over(wave, client, namespace, replica)
    succeeded = replica.metric("pods_total_count", phase="Succeeded")
    return [("pods that succeeded", f"{succeeded:.0f}", succeeded == pods), *figures]


async def waves_of_workflows(client, namespace, replicas, proxy, workflows):
    own = [{"key": "workflow", "value": "{{workflow.name}}"}]
    running = {"value": "{{workflow.duration}}", "realtime": True}
    metrics = [
        {"name": "ended", "help": "Workflows", "counter": {"value": "1"}},
        {"name": "running", "help": "Seconds", "labels": own, "gauge": running},
    ]
    spec = {"metrics": {"prometheus": metrics}, "ttlStrategy": {"secondsAfterSuccess": 0}}

    async def wave(number):
        for index in range(workflows // WAVES):
            manifest = fan_out(f"w{number}-{index}", 1, **spec)
            manifest["metadata"]["labels"] = {keys.INSTANCE_ID: namespace.instance_id}
            await client.create(WORKFLOWS, namespace.name, manifest, metadata_only=True)
        await wait_until_gone(client, WORKFLOWS, namespace.name)

    replica = replicas.start()
    figures = await _memory_over(wave, client, namespace, replica)
    ended, left = replica.metric("ended"), replica.metric("running")
    return [
        ("workflows that their own metric counted", f"{ended:.0f}", ended == workflows),
        ("real-time gauges left", left, left is None),
        *figures,
    ]


async def _memory_over(wave, client, namespace, replica):
    def megabytes(measure="VmRSS"):
        return round(replica.megabytes(measure))

    await asyncio.to_thread(wait_for, replica.leads)
    before, levels = megabytes(), []
    async with instant_node(client, namespace):
        for number in range(WAVES):
            await wave(number)
            await wait_until_gone(client, PODS, namespace.name)
            levels.append(megabytes())
    await asyncio.sleep(REST_SECONDS)
    most, after = megabytes("VmHWM"), megabytes()
    return [
        # The first wave has yet to load all the code, and to fill the allocator's pools.
        ("MB after each wave", levels, max(levels[1:]) <= 1.1 * levels[1]),
        ("MB before, at most, and at rest", [before, most, after], after <= levels[1]),
    ]
