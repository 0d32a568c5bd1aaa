"""The log of a step that ran in a worker."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from cachetools import TTLCache

from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_pages
from tiphys.kube.client.watch import read_metadata
from tiphys.pods.record import owner_of
from tiphys.pods.workers.containers import LABEL
from tiphys.pods.workers.log import StepLines
from tiphys.ports.runner import LogLine
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

# The logs of a run's steps are asked for one after another, and each worker's is read only once.
_KEPT_CHARACTERS = 64 << 20
_KEPT_SECONDS = 60
_LINE_CHARACTERS = 100  # What a line costs beside its text.

ReadPod = Callable[[ObjectMeta, str, str, bool], AsyncGenerator[LogLine, None]]
_Key = tuple[str, str, str, str]  # The workflow's UID and run, the container and the step.


class WorkerLogs:
    def __init__(self, client: KubeClient, read_pod: ReadPod) -> None:
        """`read_pod` takes the workflow, the pod, the container, and whether to follow."""
        self._client, self._read_pod = client, read_pod
        self._ended = TTLCache[_Key, list[LogLine]](
            _KEPT_CHARACTERS, _KEPT_SECONDS, getsizeof=_size
        )

    async def read(
        self, workflow: ObjectMeta, step: str, container: str, *, follow: bool, tail: int | None
    ) -> AsyncGenerator[LogLine, None]:
        worker, lines = "", self._ended.get(_key(workflow, container, step))
        if lines is None:
            worker, lines = await self._search(workflow, step, container)
        for line in lines if tail is None else lines[len(lines) - min(tail, len(lines)) :]:
            yield line
        if not (follow and worker):
            return
        steps, seen = StepLines(), 0
        async with aclosing(self._read_pod(workflow, worker, container, True)) as following:
            async for each in following:
                owner, written = steps.take(each)
                if owner == step and written and (seen := seen + 1) > len(lines):
                    yield written
                if owner == step and not steps.step:
                    return

    async def _search(
        self, workflow: ObjectMeta, step: str, container: str
    ) -> tuple[str, list[LogLine]]:
        """The step's lines so far, and its worker if it has not ended. A retry's are the latest."""
        selector, found = f"{keys.WORKFLOW}={workflow.name},{LABEL}", None
        pages = list_pages(
            self._client, PODS, workflow.namespace, selector=selector, metadata_only=True
        )
        pods = [read_metadata(item) async for page in pages for item in page.items or ()]
        pods = [each for each in pods if owner_of(each)[1] == workflow.uid]
        for pod in sorted(pods, key=lambda each: each.creation_timestamp or ""):
            steps, lines = StepLines(), list[LogLine]()
            with suppress(NotFound):
                async for each in self._read_pod(workflow, pod.name, container, False):
                    owner, written = steps.take(each)
                    lines += [written] if written else []
                    if owner == step:
                        found = (pod.name if steps.step else "", lines)
                    if owner and not steps.step:
                        if _size(lines) < _KEPT_CHARACTERS:
                            self._ended[_key(workflow, container, owner)] = lines
                        lines = []
        if found is None:
            raise NotFound(f"no pod or worker of workflow {workflow.name} has the log of {step}")
        return found


def _key(workflow: ObjectMeta, container: str, step: str) -> _Key:
    return workflow.uid, workflow.annotations.get(keys.BEGUN_RUN, ""), container, step


def _size(lines: list[LogLine]) -> int:
    return sum(len(line.text) + _LINE_CHARACTERS for line in lines) + _LINE_CHARACTERS
