"""The logs of steps, from their pods."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from datetime import datetime

from tiphys.base.backoff import Backoff
from tiphys.base.errors import NotFound, Unavailable
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.errors import Invalid
from tiphys.kube.client.transport import Request
from tiphys.kube.runner.workers.logs import WorkerLogs
from tiphys.pods.observed import Pod, State, read_pod
from tiphys.pods.record import owner_of
from tiphys.ports.runner import LogLine
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta

_POLL_SECONDS = 0.5
_FAULTS = 10  # In a row, before a follower is told.
# Once a container or its file is removed, the kubelet answers 200, with these words as the log.
_REMOVED = (b"unable to retrieve container logs for ", b"failed to try resolving symlinks in path ")


class PodLogs:
    """A `Logs`."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._workers = WorkerLogs(client, self._read_pod)

    async def read_log(
        self,
        workflow: ObjectMeta,
        step: str,
        container: str = "main",
        *,
        follow: bool = False,
        tail: int | None = None,
    ) -> AsyncIterator[LogLine]:
        lines = self._read_pod(workflow, step, container, follow, tail)
        if keys.WORKERS in workflow.annotations:
            try:
                await self._client.get(PODS, workflow.namespace, step, metadata_only=True)
            except NotFound:
                lines = self._workers.read(workflow, step, container, follow=follow, tail=tail)
        async with aclosing(lines):
            async for line in lines:
                yield line

    async def _read_pod(
        self, workflow: ObjectMeta, step: str, container: str, follow: bool, tail: int | None = None
    ) -> AsyncGenerator[LogLine, None]:
        state = await self._state(workflow, step, container)
        while follow and state is None:
            await asyncio.sleep(_POLL_SECONDS)
            state = await self._state(workflow, step, container)
        if state is None:
            raise NotFound(f"container {container} of pod {step} has not started")

        query = {"container": container, "timestamps": "true"}
        position, backoff, faults = _Position(), Backoff(self._client.random), 0
        while True:
            is_last = not follow or state is None or state.running is None
            options = position.resume(tail) | ({} if is_last else {"follow": "true"})
            request = Request("GET", PODS.path(workflow.namespace, step, "log"), query | options)
            try:
                async with aclosing(self._client.lines(request, "Get", PODS)) as lines:
                    async for text in lines:
                        if position.is_new(line := _parse(text)):
                            faults = 0
                            yield line
                if is_last:
                    return
            except Invalid as error:  # The node has collected the container.
                raise NotFound(str(error)) from None
            except Unavailable:
                if not follow or (faults := faults + 1) > _FAULTS:
                    raise
            # A stream also ends when a proxy or a kubelet restarts, or when the log is rotated.
            await backoff.wait()
            try:
                state = await self._state(workflow, step, container)
            except NotFound:
                return

    async def read_previous_log(
        self, workflow: ObjectMeta, step: str, container: str, *, tail: int | None = None
    ) -> AsyncIterator[LogLine]:
        await self._state(workflow, step, container)  # It checks whose pod this is.
        query = {"container": container, "timestamps": "true", "previous": "true"}
        query |= {} if tail is None else {"tailLines": str(tail)}
        request = Request("GET", PODS.path(workflow.namespace, step, "log"), query)
        try:
            async with aclosing(self._client.lines(request, "Get", PODS)) as lines:
                async for text in lines:
                    yield _parse(text)
        except Invalid as error:
            raise NotFound(str(error)) from None

    async def _state(self, workflow: ObjectMeta, step: str, container: str) -> State | None:
        """None while it has yet to start. Raises NotFound if it never will."""
        pod = read_pod(await self._client.get(PODS, workflow.namespace, step))
        name, uid = owner_of(pod.metadata)
        # The caller may have the right to a workflow's logs, but not to any pod's.
        if name != workflow.name or (workflow.uid and uid != workflow.uid):
            raise NotFound(f"workflow {workflow.name} has no pod {step}")
        if all(each.name != container for each in pod.spec.init_containers + pod.spec.containers):
            raise NotFound(f"pod {step} has no container {container}")
        state = _state_of(pod, container)
        if state.running or state.terminated:
            return state
        if pod.has_ended:
            raise NotFound(f"container {container} of pod {step} never started")
        return None


def _state_of(pod: Pod, container: str) -> State:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return next((each.state for each in statuses if each.name == container), State())


def _parse(raw: bytes) -> LogLine:
    if raw.startswith(_REMOVED):  # A step's own line begins with its time.
        raise NotFound(raw.decode(errors="replace"))
    stamp, _, rest = raw.partition(b" ")
    try:
        return LogLine.of(rest, datetime.fromisoformat(stamp.decode()).timestamp())
    except ValueError:
        return LogLine.of(raw)


class _Position:
    """Where a reader is. A log can be resumed only from a whole second, so lines come again."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._given = 0  # Lines with that very time.
        self._to_skip = 0

    def resume(self, tail: int | None) -> dict[str, str]:
        self._to_skip = self._given
        if self._time is not None:
            return {"sinceTime": to_timestamp(self._time)}
        return {} if tail is None else {"tailLines": str(tail)}

    def is_new(self, line: LogLine) -> bool:
        if line.time is None:
            return True
        if self._time is not None and self._to_skip and line.time <= self._time:
            self._to_skip -= line.time == self._time
            return False
        self._to_skip = 0
        self._given = self._given + 1 if line.time == self._time else 1
        self._time = line.time
        return True
