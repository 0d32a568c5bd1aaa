"""The pod runner alone against the real API server, with faults between the two.

No scheduler takes these pods, so each test plays the kubelet itself.
"""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest
from msgspec import structs

from tests.support.lab.cluster import instant
from tests.support.pods import CONTAINER, RUNNING, ended, step
from tiphys.base.errors import NotFound, Unavailable
from tiphys.kube.client.apis import PODS, WORKFLOWS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.election.leadership import Leadership
from tiphys.kube.runner import runner as runner_module
from tiphys.kube.runner import step as runner_step
from tiphys.kube.runner.runner import PodRunner
from tiphys.ports.runner import StepKey
from tiphys.spec import keys

pytestmark = pytest.mark.lab

KEY = StepKey("wf-t-1", "wf-1")
COLLECTED = "podGC: {strategy: OnPodSuccess, deleteDelayDuration: 0s}"


class Faults(HttpTransport):
    def __init__(self):
        super().__init__(find_cluster())
        self.calls = []
        self.replies_to_lose = 0
        self.is_blind = False

    @asynccontextmanager
    async def open(self, request):
        is_watching = "labelSelector" in request.query or "limit" in request.query
        if is_watching and self.is_blind:
            raise Unavailable("no watch")
        if not is_watching:
            self.calls.append(request.method)
        async with super().open(request) as response:
            if request.method == "POST" and self.replies_to_lose:
                self.replies_to_lose -= 1
                raise Unavailable("the reply was lost")
            yield response


class Lease(Leadership):
    held, contested = True, False
    questions = 0

    def is_held(self):
        self.questions += 1
        return self.held

    def former_leader_may_act(self):
        self.questions += 1
        return self.contested


async def until(probe):
    async with asyncio.timeout(120):
        while not (await value if asyncio.iscoroutine(value := probe()) else value):
            await asyncio.sleep(0.05)


class Bench:
    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.faults, self.lease, self.reports, self.task = Faults(), Lease(), [], None

    async def create_workflow(self):
        manifest = instant("wf")
        manifest["metadata"]["labels"] = {keys.INSTANCE_ID: self.namespace}
        self.workflow = read_metadata(await self.client.create(WORKFLOWS, self.namespace, manifest))

    async def restart(self, run=1):
        """A new runner, as after a crash. It opens the workflow unless `run` is None."""
        await self.crash()
        runner = PodRunner(
            KubeClient(self.faults),
            namespace=self.namespace,
            instance_id=self.namespace,
            image="",
            leadership=self.lease,
            controller_namespace=self.namespace,
        )
        self.task, self.reports = asyncio.create_task(runner.run()), []
        self.steps = run and runner.open(self.workflow, run, self.reports.append)

    async def crash(self):
        if self.task:
            self.task.cancel()
            await asyncio.gather(self.task, return_exceptions=True)

    async def start(self, settings=""):
        made = step(CONTAINER + "schedulerName: nobody", settings)
        self.steps.start(structs.replace(made, workflow=self.workflow))

    async def pod(self):
        with suppress(NotFound):
            return read_metadata(await self.client.get(PODS, self.namespace, KEY.name))

    async def is_gone(self):
        return await self.pod() is None

    async def is_released(self):
        return not (await self.pod()).finalizers

    async def show(self, phase, state):
        await until(self.pod)
        main = {"name": "main", "state": state, "image": "app", "imageID": "", "restartCount": 0}
        status = {"status": {"phase": phase, "containerStatuses": [main]}}
        await self.client.patch(PODS, self.namespace, KEY.name, status, subresource="status")

    async def reported(self, phase):
        await until(lambda: self.reports and self.reports[-1].phase == phase)
        return self.reports[-1]

    async def rip_out(self):
        await self.client.patch(PODS, self.namespace, KEY.name, {"metadata": {"finalizers": None}})
        await self.client.delete(PODS, self.namespace, KEY.name)


@pytest.fixture
async def bench(client, namespace):
    bench = Bench(client, namespace.name)
    await bench.create_workflow()
    await bench.restart()
    yield bench
    await bench.crash()
    await bench.faults.close()
    with suppress(NotFound):
        await bench.rip_out()


async def test_a_step_costs_one_create_and_one_patch(bench):
    await bench.start()
    await bench.show("Succeeded", ended())
    await bench.reported("Succeeded")
    bench.steps.release(KEY)
    await bench.steps.close()
    assert bench.faults.calls == ["POST", "PATCH"]
    assert (await bench.pod()).labels[keys.COMPLETED] == "true"


async def test_a_result_outlives_a_deletion_and_a_crash_until_it_is_released(bench):
    await bench.start(COLLECTED)
    await bench.show("Succeeded", ended())
    await bench.crash()
    await bench.client.delete(PODS, bench.namespace, KEY.name)
    await bench.restart()
    assert (await bench.reported("Succeeded")).outputs.exit_code == "0"
    bench.steps.release(KEY)
    await until(bench.is_gone)


async def test_a_create_whose_reply_was_lost_is_settled_by_reading(bench):
    bench.faults.is_blind, bench.faults.replies_to_lose = True, 1
    await bench.start()
    await bench.reported("Pending")
    assert bench.faults.calls == ["POST", "GET"]


async def test_only_a_live_read_says_that_a_pod_is_gone(bench, monkeypatch):
    await bench.start()
    await bench.show("Running", RUNNING)
    monkeypatch.setattr(runner_module, "_SWEEP_SECONDS", 0.1)
    await bench.crash()
    bench.faults.is_blind = True
    await bench.restart()
    bench.steps.adopt(KEY)
    await bench.reported("Running")
    await bench.rip_out()
    assert (await bench.reported("Error")).message == "pod deleted"


async def test_a_pod_of_an_earlier_run_or_workflow_is_replaced(bench):
    await bench.start()
    await bench.show("Failed", ended(1))
    seen = {(await bench.pod()).uid}
    for is_new_workflow in (False, True):
        await bench.crash()
        if is_new_workflow:
            await bench.client.delete(WORKFLOWS, bench.namespace, "wf")
            await bench.create_workflow()
        await bench.restart(run=2)
        await bench.start()

        async def is_replaced():
            return (pod := await bench.pod()) and pod.uid not in seen

        await until(is_replaced)
        await bench.reported("Pending")
        assert {report.phase for report in bench.reports} == {"Pending"}
        seen.add((await bench.pod()).uid)


async def test_nothing_is_created_without_the_lease_or_collected_while_it_is_contested(bench):
    bench.lease.held, bench.lease.contested = False, True
    await bench.start(COLLECTED)
    await until(lambda: bench.lease.questions > 1)
    assert "POST" not in bench.faults.calls
    bench.lease.held = True
    await bench.show("Succeeded", ended())
    await bench.reported("Succeeded")
    bench.steps.release(KEY)
    await bench.steps.close()
    bench.lease.questions = 0
    await bench.restart()  # The successor learns from the pod that it is to be deleted.
    await until(lambda: bench.lease.questions > 1)
    assert await bench.pod()
    bench.lease.contested = False
    await until(bench.is_gone)


async def test_the_pods_of_a_workflow_that_finished_before_a_crash_are_released(bench):
    await bench.start()
    await bench.show("Succeeded", ended())
    labels = {keys.COMPLETED: "true", keys.PHASE: "Succeeded"}
    await bench.client.patch(WORKFLOWS, bench.namespace, "wf", {"metadata": {"labels": labels}})
    await bench.restart(run=None)
    await until(bench.is_released)


async def test_a_stop_ends_a_step_whose_node_never_answers(bench, monkeypatch):
    monkeypatch.setattr(runner_step, "_SILENCE_SECONDS", 0)
    await bench.start(f"podSpecPatch: '{json.dumps({'terminationGracePeriodSeconds': 0})}'")
    await bench.show("Running", RUNNING)
    await bench.reported("Running")
    bench.steps.stop(KEY, force=False)
    assert "did not report" in (await bench.reported("Failed")).message
