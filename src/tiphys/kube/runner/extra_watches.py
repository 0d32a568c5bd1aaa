"""What a pod's status does not say: its progress, and why its containers are not being created.

Each has a watch of its own, which begins only when some pod needs it.
"""

import logging
from collections.abc import Callable
from contextlib import aclosing

import msgspec

from tiphys.base.errors import PortError
from tiphys.kube.client.apis import EVENTS, WORKFLOW_TASK_RESULTS, Api
from tiphys.kube.client.watch import Event, watch
from tiphys.kube.runner.cache import CachedPod
from tiphys.kube.runner.context import Context
from tiphys.pods.observed import Waiting
from tiphys.spec import keys

log = logging.getLogger(__name__)

_PROGRESS_LABEL = keys.OWN + "progress"
_WARNINGS = "involvedObject.kind=Pod,type=Warning,reason!=FailedScheduling"
_MESSAGE_LENGTH = 500


class _Subject(msgspec.Struct):
    name: str = ""
    uid: str = ""


class _Fields(msgspec.Struct, rename="camel"):
    progress: str = ""
    involved_object: _Subject | None = None
    reason: str = ""
    message: str = ""


class ExtraWatches:
    def __init__(
        self, context: Context, namespace: str | None, changed: Callable[[CachedPod], None]
    ) -> None:
        self._context = context
        self._namespace = namespace
        self._changed = changed
        self._begun: set[Api] = set()

    def notice(self, cached: CachedPod) -> None:
        if cached.record.progress:
            self._begin(WORKFLOW_TASK_RESULTS, self._take_progress, selector=_PROGRESS_LABEL)
        status = cached.pod.status
        if status.phase == "Pending" and status.container_statuses:
            self._begin(EVENTS, self._take_warning, fields=_WARNINGS)

    def _begin(self, api: Api, take: Callable[[Event, _Fields], None], **filters: str) -> None:
        if api not in self._begun:
            self._begun.add(api)
            self._context.spawn(self._follow(api, take, **filters))

    async def _follow(
        self, api: Api, take: Callable[[Event, _Fields], None], selector: str = "", fields: str = ""
    ) -> None:
        client = self._context.client
        events = watch(
            client, api, self._namespace, selector=selector, fields=fields, patient=False
        )
        try:
            async with aclosing(events):
                async for event in events:
                    if event is not None and not event.deleted and (read := _read(event)):
                        take(event, read)
        except PortError as error:
            log.warning("Steps will be reported without what %s say: %s", api.plural, error)

    def _take_progress(self, event: Event, read: _Fields) -> None:
        owner = next(iter(event.metadata.owner_references), {})
        if cached := self._find(event, owner.get("name", ""), owner.get("uid", "")):
            cached.progress = read.progress
            self._changed(cached)

    def _take_warning(self, event: Event, read: _Fields) -> None:
        subject = read.involved_object or _Subject()
        if cached := self._find(event, subject.name, subject.uid):
            cached.warning = Waiting(read.reason, read.message[:_MESSAGE_LENGTH])
            self._changed(cached)

    def _find(self, event: Event, name: str, uid: str) -> CachedPod | None:
        cached = self._context.cache.get(event.metadata.namespace, name)
        return cached if cached is not None and cached.metadata.uid == uid else None


def _read(event: Event) -> _Fields | None:
    try:
        return msgspec.json.decode(event.body, type=_Fields)
    except msgspec.DecodeError:
        return None  # Any step may write a WorkflowTaskResult.
