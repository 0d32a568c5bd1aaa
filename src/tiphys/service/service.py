"""The Backend over a Store: the home of one machine, or a Kubernetes cluster."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from tiphys.operations import steering
from tiphys.operations.requests import (
    Refused,
    ResubmitOptions,
    RetryOptions,
)
from tiphys.ports.archive import WorkflowArchive
from tiphys.ports.store import Page
from tiphys.service.backend import (
    ArtifactRequest,
    LogEntry,
    LogOptions,
    Query,
    WorkflowEvent,
)
from tiphys.service.consent import CONSENT
from tiphys.service.lifetime import states_until_end
from tiphys.service.objects import as_seen
from tiphys.service.selection import Selection
from tiphys.service.steering import SteeringVerbs
from tiphys.spec.types.kinds import (
    Workflow,
)

if TYPE_CHECKING:
    from tiphys.service.artifacts import ArtifactReader


class Service(SteeringVerbs):
    """See `Backend` for what each verb does. One is cheap to make, so each caller may have one.

    It adds what reads a run, and the archive, to the verbs of its base classes.
    """

    async def get_try(self, namespace: str, name: str) -> Workflow:
        if "@" not in name[1:]:
            return await self.get(Workflow, namespace, name)
        from tiphys.operations.tries import split_try
        from tiphys.service.tries import read_try

        name, number = split_try(name)
        workflow = await self.get(Workflow, namespace, name)
        return workflow if number is None else await read_try(workflow, number, self.tries)

    def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        return self._events.watch(query)

    async def logs(
        self, namespace: str, name: str, options: LogOptions
    ) -> AsyncGenerator[LogEntry, None]:
        from tiphys.service.logs import WorkflowLogs

        logs = WorkflowLogs(self._logs, self._artifacts.read_output, options)
        workflow = await self.get_try(namespace, name)
        if options.follow and not steering.has_ended(workflow):
            stream = logs.follow(states_until_end(self, workflow))
        else:
            stream = logs.read(workflow)
        async with aclosing(stream) as entries:
            async for entry in entries:
                yield entry

    async def read_artifact(self, request: ArtifactRequest) -> AsyncGenerator[bytes, None]:
        async for chunk in (await self._open_requested(request)).chunks():
            yield chunk

    async def list_artifact(self, request: ArtifactRequest) -> list[str]:
        return await (await self._open_requested(request)).files()

    async def list_archived(self, query: Query) -> Page[Workflow]:
        archive = await self._required_archive()
        wanted = Selection.of(query).in_archive()
        return await archive.page(wanted, limit=query.limit, after=query.after)

    async def get_archived(self, uid: str) -> Workflow:
        return as_seen(await (await self._required_archive()).get(uid))

    async def delete_archived(self, uid: str) -> None:
        if CONSENT.get().seen:
            await self.get_archived(uid)
        await (await self._required_archive()).delete(uid)

    async def retry_archived(self, uid: str, options: RetryOptions) -> Workflow:
        from tiphys.operations.admit import readmit
        from tiphys.service.tries import as_next_try

        copy, workflow = await self.get_archived(uid), await self.get_archived(uid)
        operation = await self._retrying(copy, options, is_archived=True)
        as_next_try(operation, is_stored=False)(workflow)
        readmit(workflow, self.namespace, self._instance_id)
        return await self._insert(workflow, copy.metadata)

    async def resubmit_archived(self, uid: str, options: ResubmitOptions) -> Workflow:
        return await self._resubmit(await self.get_archived(uid), options)

    async def archived_label_keys(self) -> list[str]:
        return await (await self._required_archive()).label_keys()

    async def archived_label_values(self, key: str) -> list[str]:
        return await (await self._required_archive()).label_values(key)

    async def _required_archive(self) -> WorkflowArchive:
        if (archive := await self.find_archive()) is None:
            raise Refused(
                "there is no archive here. It needs persistence.archive in the controller's "
                "ConfigMap, and a cluster's archive is reached through a server."
            )
        return archive

    async def _open_requested(self, request: ArtifactRequest) -> "ArtifactReader":
        if request.as_read:
            workflow = request.as_read
        elif request.archived_uid:
            workflow = await self.get_archived(request.archived_uid)
        else:
            workflow = await self.get_try(request.namespace, request.workflow)
        return await self._artifacts.open_requested(workflow, request)
