import json
from random import Random

import pytest

from tiphys.base.errors import NotFound, Unavailable
from tiphys.kube.client.errors import Invalid
from tiphys.kube.runner.logs import PodLogs
from tiphys.spec.types.base import ObjectMeta

WORKFLOW = ObjectMeta(name="wf", namespace="ns", uid="uid")
LOG = [
    "2030-01-01T00:00:00.100000000Z one",
    "2030-01-01T00:00:01.200000000Z again",
    "2030-01-01T00:00:01.200000000Z again",
    "2030-01-01T00:00:01.200000000Z ",
    "2030-01-01T00:00:02.300000000Z last",
]


class Kubelet:
    """Its container runs until every break has come. A break is a count of lines and a fault."""

    random = Random(0)

    def __init__(self, *breaks):
        self._breaks = list(breaks)

    async def get(self, api, namespace, name):
        state = {"running" if self._breaks else "terminated": {}}
        return json.dumps(
            {
                "metadata": {"ownerReferences": [{"kind": "Workflow", "name": "wf", "uid": "uid"}]},
                "spec": {"containers": [{"name": "main"}]},
                "status": {"containerStatuses": [{"name": "main", "state": state}]},
            }
        )

    async def lines(self, request, verb, api):
        written, fault = self._breaks.pop(0) if self._breaks else (len(LOG), None)
        for line in LOG[:written]:
            if line >= request.query.get("sinceTime", "").removesuffix("Z"):
                yield line.encode()
        if fault:
            raise fault


async def read(kubelet, workflow=WORKFLOW, container="main"):
    lines = PodLogs(kubelet).read_log(workflow, "pod", container, follow=True)
    return [line.text async for line in lines]


@pytest.mark.parametrize("first_break", range(len(LOG)))
async def test_a_followed_log_loses_and_repeats_nothing_when_its_stream_breaks(first_break):
    kubelet = Kubelet((first_break, Unavailable("reset")), (4, None))
    assert await read(kubelet) == ["one", "again", "again", "", "last"]


async def test_only_the_workflows_own_containers_are_read():
    with pytest.raises(NotFound, match="has no pod"):
        await read(Kubelet(), ObjectMeta(name="wf", namespace="ns", uid="other"))
    with pytest.raises(NotFound, match="has no container"):
        await read(Kubelet(), container="wait")


@pytest.mark.parametrize(
    "words",
    [
        "unable to retrieve container logs for containerd://348f",
        'failed to try resolving symlinks in path "/var/log/pods/0.log": no such file or directory',
    ],
)
async def test_what_the_kubelet_says_of_a_removed_container_is_not_its_log(words):
    class Saying(Kubelet):
        async def lines(self, request, verb, api):
            yield self.line.encode()

    Saying.line = words
    with pytest.raises(NotFound):
        await read(Saying())
    Saying.line = f"2030-01-01T00:00:00Z {words}"
    assert await read(Saying()) == [words]


class Restarting(Kubelet):
    async def lines(self, request, verb, api):
        if request.query["previous"] == "true" and request.query.get("tailLines") == "1":
            yield LOG[-1].encode()
        else:
            raise Invalid("previous terminated container not found")


async def test_a_previous_log_is_the_workflows_own_too_and_may_be_absent():
    async def previous(workflow, **options):
        lines = PodLogs(Restarting()).read_previous_log(workflow, "pod", "main", **options)
        return [line.text async for line in lines]

    assert await previous(WORKFLOW, tail=1) == ["last"]
    with pytest.raises(NotFound, match="previous terminated"):
        await previous(WORKFLOW)
    with pytest.raises(NotFound, match="has no pod"):
        await previous(ObjectMeta(name="wf", namespace="ns", uid="other"), tail=1)
