"""The verbs that steer a stored workflow, or run it again."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import json

from tiphys.operations import steering
from tiphys.operations.requests import (
    NodeValues,
    Refused,
    ResubmitOptions,
    RetryOptions,
)
from tiphys.service.consent import CONSENT
from tiphys.service.objects import ObjectVerbs, as_seen
from tiphys.spec import keys
from tiphys.spec.types.kinds import (
    Workflow,
)

if TYPE_CHECKING:
    from tiphys.operations.carry_on import CarriedOn


class SteeringVerbs(ObjectVerbs):
    async def suspend(self, namespace: str, name: str) -> Workflow:
        return await self._change(namespace, name, steering.suspend)

    async def resume(self, namespace: str, name: str, node_selector: str = "") -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.resume(found, now, node_selector, self._user)
        )

    async def stop(
        self, namespace: str, name: str, node_selector: str = "", message: str = ""
    ) -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.stop(found, now, node_selector, message)
        )

    async def terminate(self, namespace: str, name: str) -> Workflow:
        return await self._change(namespace, name, steering.terminate)

    async def set_nodes(
        self, namespace: str, name: str, node_selector: str, values: NodeValues
    ) -> Workflow:
        now = self._clock()
        return await self._change(
            namespace, name, lambda found: steering.set_nodes(found, now, node_selector, values)
        )

    async def retry(self, namespace: str, name: str, options: RetryOptions) -> Workflow:
        from tiphys.service.tries import as_next_try, retry_and_keep

        copy = await self.get(Workflow, namespace, name)
        name, operation = copy.metadata.name, await self._retrying(copy, options)
        if self.tries is None:
            return await self._change(namespace, name, as_next_try(operation, is_stored=False))
        change = self._if_managed(as_next_try(operation, is_stored=True))
        copy = await self.get(Workflow, namespace, name)  # The first has been retried, as a trial.
        copies = await self._artifacts.copy_discarded(copy, operation)
        return await retry_and_keep(self.tries, copy.metadata, change, copies)

    async def as_retried(
        self, workflow: Workflow, options: RetryOptions, is_archived: bool
    ) -> Workflow:
        """What a retry would make of a workflow. Nothing is stored."""
        encoded = json.encode(workflow)
        trial, result = (json.decode(encoded, type=Workflow) for _ in range(2))
        (await self._retrying(trial, options, is_archived=is_archived))(result)
        return result

    async def resubmit(self, namespace: str, name: str, options: ResubmitOptions) -> Workflow:
        return await self._resubmit(await self.get(Workflow, namespace, name), options)

    async def _change(
        self, namespace: str, name: str, operation: Callable[[Workflow], object]
    ) -> Workflow:
        name = await self._resolve(Workflow, namespace, name)
        return await self._store.edit(Workflow, namespace, name, self._if_managed(operation))

    def _if_managed(self, operation: Callable[[Workflow], object]) -> Callable[[Workflow], None]:
        def change(workflow: Workflow) -> None:
            if self._instance_id not in ("", workflow.metadata.labels.get(keys.INSTANCE_ID)):
                name = workflow.metadata.name
                raise Refused(f"'{name}' is not managed by the instance {self._instance_id}")
            operation(as_seen(workflow))

        return change

    async def _retrying(
        self, copy: Workflow, options: RetryOptions, *, is_archived: bool = False
    ) -> Callable[[Workflow], "CarriedOn"]:
        from tiphys.service.rerun import prepare_retry

        defaults = await self.workflow_defaults(copy.metadata) if options.is_edit else None
        lost_claims = [
            volume["name"]
            for volume in copy.status.persistent_volume_claims
            if is_archived
            or not await self._has_claim(
                copy.metadata, volume["persistentVolumeClaim"]["claimName"]
            )
        ]
        get = self.seen_by(copy.metadata).get
        return await prepare_retry(
            copy, options, defaults, lost_claims, get, self._artifacts, self._clock
        )

    async def _resubmit(self, old: Workflow, options: ResubmitOptions) -> Workflow:
        from tiphys.operations.resubmit import resubmit
        from tiphys.service.rerun import inherit

        new = await self.lint(resubmit(old, options), like=old.metadata)
        is_named_by_key = CONSENT.get().name(new)
        await inherit(new, old, options, self._artifacts, self._clock)
        return await self._insert_once(new, is_named_by_key, old.metadata)
