"""What a workflow's pods share: its volume claims and its disruption budget."""

import asyncio
import logging
from contextlib import suppress

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError, Unavailable
from tiphys.kube.client.apis import PERSISTENT_VOLUME_CLAIMS, POD_DISRUPTION_BUDGETS, Api
from tiphys.kube.client.client import STRATEGIC_PATCH
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.runner.context import Context
from tiphys.pods.record import owned_by, owner_of
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec

log = logging.getLogger(__name__)

# Finished pods still count as users of a claim, so it would stay for as long as they do.
_UNPROTECTED = {"$deleteFromPrimitiveList/finalizers": ["kubernetes.io/pvc-protection"]}


class SharedObjects:
    def __init__(self, context: Context, workflow: ObjectMeta) -> None:
        self._context = context
        self._client = context.client
        self._workflow = workflow
        self._exist = False
        self._claims: set[str] = set()  # Those that are known to exist.
        self._turn = asyncio.Lock()

    async def ensure(self, step: Step) -> None:
        """Make one attempt at creating what is missing. Raises whatever stands in the way."""
        budget = step.settings.pod_disruption_budget
        if self._exist or not (step.claims or budget is not None):
            return
        async with self._turn:
            if self._exist:
                return
            await self.create_claims(step.claims)
            if budget is not None:
                await self._ensure_budget(budget)
            self._exist = True

    async def create_claims(self, claims: list[KubeObject]) -> None:
        for claim in claims:
            if claim["metadata"]["name"] not in self._claims:
                await self._ensure_claim(claim)
                self._claims.add(claim["metadata"]["name"])

    async def clean_up(self, settings: WorkflowSpec, claims: list[KubeObject], phase: str) -> None:
        strategy = settings.volume_claim_gc.strategy if settings.volume_claim_gc else ""
        self._exist = False
        self._claims.clear()
        try:
            if settings.pod_disruption_budget is not None:
                await self._delete(POD_DISRUPTION_BUDGETS, self._workflow.name)
            if phase == "Succeeded" or strategy == "OnWorkflowCompletion":
                for claim in claims:
                    await self._delete_claim(claim["metadata"]["name"])
        except PortError as error:
            # They are the workflow's, so they go when it does.
            log.warning("Cannot clean up after workflow %s: %s", self._workflow.name, error)

    def _metadata(self, given: KubeObject) -> KubeObject:
        labels = (given.get("labels") or {}) | {keys.WORKFLOW: self._workflow.name}
        own = {"labels": labels, "ownerReferences": owned_by(self._workflow)}
        return given | own | {"namespace": self._workflow.namespace}

    async def _read_claim(self, name: str) -> ObjectMeta | None:
        try:
            namespace = self._workflow.namespace
            body = await self._client.get(PERSISTENT_VOLUME_CLAIMS, namespace, name)
        except NotFound:
            return None
        return read_metadata(body)

    async def _ensure_claim(self, claim: KubeObject) -> None:
        name = claim["metadata"]["name"]
        # Read first: a full quota would refuse to create even a claim that exists.
        present = await self._read_claim(name)
        if present is None:
            body = claim | {"metadata": self._metadata(claim["metadata"])}
            self._context.require_lease()
            try:
                await self._client.create(PERSISTENT_VOLUME_CLAIMS, self._workflow.namespace, body)
            except AlreadyExists as error:
                raise Unavailable(str(error)) from None
            return
        owner_name, owner_uid = owner_of(present)
        is_ours = owner_uid == self._workflow.uid
        if present.deletion_timestamp or (not is_ours and owner_name == self._workflow.name):
            raise Unavailable(f"waiting for the claim {name} of an earlier run to be deleted")
        if not is_ours:
            raise PortError(f"{name} pvc already exists with different ownerreference")

    async def _ensure_budget(self, budget: KubeObject) -> None:
        selector = {"matchLabels": {keys.WORKFLOW: self._workflow.name}}
        body = {
            "metadata": self._metadata({"name": self._workflow.name}),
            "spec": {"selector": selector} | budget,
        }
        self._context.require_lease()
        with suppress(AlreadyExists):
            await self._client.create(POD_DISRUPTION_BUDGETS, self._workflow.namespace, body)

    async def _delete_claim(self, name: str) -> None:
        present = await self._context.call(lambda: self._read_claim(name))
        if present is None or owner_of(present)[1] != self._workflow.uid:
            return
        await self._delete(PERSISTENT_VOLUME_CLAIMS, name, present.uid)
        if self._context.config.keep_claim_protection:
            return
        body = {"metadata": _UNPROTECTED | {"uid": present.uid}}
        with suppress(NotFound, Conflict):
            await self._context.call(
                lambda: self._client.patch(
                    PERSISTENT_VOLUME_CLAIMS, present.namespace, name, body, kind=STRATEGIC_PATCH
                )
            )

    async def _delete(self, api: Api, name: str, uid: str = "") -> None:
        with suppress(NotFound, Conflict):
            await self._context.call(
                lambda: self._client.delete(api, self._workflow.namespace, name, uid=uid)
            )
