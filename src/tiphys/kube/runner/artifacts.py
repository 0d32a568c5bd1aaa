"""Deleting artifacts, in pods: the controller has no right to any artifact store."""

import asyncio
import hashlib
from contextlib import suppress

import msgspec
from msgspec import structs

from tiphys.base.errors import AlreadyExists, NamespaceEnding, PortError
from tiphys.kube.runner.context import Context
from tiphys.kube.runner.creating import Creator
from tiphys.pods.course import failed_plugins
from tiphys.pods.manifest import deletion_manifest
from tiphys.pods.observed import Pod
from tiphys.pods.outputs import gather, task_result_name
from tiphys.pods.record import RECORD_FORMAT, Record
from tiphys.pods.report import final_report, why_pending
from tiphys.ports.runner import Deletion, StoredArtifact
from tiphys.spec.types.artifact import ArtifactGC, WorkflowArtifactGC
from tiphys.spec.types.base import Metadata, ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec

_BATCH = 500  # Their list must fit in a ConfigMap.
_TIMEOUT_SECONDS = 600
_POLL_SECONDS = 1
_RECORD = Record(version=RECORD_FORMAT, launched=True, executor=True)

Failures = dict[tuple[str, str], str]


class ArtifactDeleter:
    def __init__(self, context: Context, creator: Creator) -> None:
        self._context = context
        self._creator = creator

    async def delete(
        self, workflow: ObjectMeta, settings: WorkflowSpec, artifacts: list[StoredArtifact]
    ) -> Deletion:
        """One pod serves the artifacts that ask for the same account and metadata."""
        groups: dict[bytes, tuple[WorkflowArtifactGC, list[StoredArtifact]]] = {}
        for each in artifacts:
            access = _access(settings.artifact_gc, each.artifact.artifact_gc)
            groups.setdefault(msgspec.json.encode(access), (access, []))[1].append(each)
        done = Deletion()
        for access, group in groups.values():
            for first in range(0, len(group), _BATCH):
                batch = group[first : first + _BATCH]
                # Named by its work, so that a successor finds the pod instead of making another.
                work = msgspec.json.encode((workflow.uid, access, batch))
                name = f"{workflow.name}-artgc-{hashlib.sha256(work).hexdigest()[:10]}"
                try:
                    failures = await self._delete_batch(name, workflow, settings, access, batch)
                except NamespaceEnding:
                    raise
                except PortError as error:
                    failures = {(each.node_id, each.artifact.name): str(error) for each in batch}
                done.failures |= failures
                done.pods.append(name)
        return done

    async def _delete_batch(
        self,
        name: str,
        workflow: ObjectMeta,
        settings: WorkflowSpec,
        access: WorkflowArtifactGC,
        batch: list[StoredArtifact],
    ) -> Failures:
        context = self._context
        manifest = deletion_manifest(
            name,
            workflow,
            batch,
            access,
            settings.image_pull_secrets,
            context.config,
            context.installation,
        )
        with suppress(AlreadyExists):
            await context.call(lambda: self._creator.create(workflow.namespace, manifest))
        pod = await self._wait_for_end(workflow.namespace, name)
        try:
            return await self._failures_of(pod)
        finally:
            await context.delete_pod(pod.metadata)

    async def _wait_for_end(self, namespace: str, name: str) -> Pod:
        """The pod when it has ended, or as it is at the timeout."""
        now = asyncio.get_running_loop().time
        give_up = now() + _TIMEOUT_SECONDS
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            pod = await self._context.read_pod(namespace, name)
            if pod is None:
                raise PortError(f"the pod {name} was deleted before it had ended")
            if _is_over(pod) or now() > give_up:
                return pod

    async def _failures_of(self, pod: Pod) -> Failures:
        if not _is_over(pod):
            raise PortError(f"the pod {pod.metadata.name} did not end: {why_pending(pod).message}")
        stored = None
        if name := task_result_name(pod, _RECORD):
            stored = await self._context.read_result(pod.metadata.namespace, name)
        outcome = gather(pod, _RECORD, stored).outcome
        if outcome is not None and (outcome.failures or outcome.phase == "Succeeded"):
            return {(each.node_id, each.name): each.message for each in outcome.failures}
        raise PortError(final_report(pod, _RECORD, "", stored).message)


def _is_over(pod: Pod) -> bool:
    return bool(pod.state_of("main").terminated or pod.has_ended or failed_plugins(pod, _RECORD))


def _access(of_workflow: WorkflowArtifactGC | None, own: ArtifactGC | None) -> WorkflowArtifactGC:
    access, own = of_workflow or WorkflowArtifactGC(), own or ArtifactGC()
    first, second = access.pod_metadata or Metadata(), own.pod_metadata or Metadata()
    return structs.replace(
        access,
        service_account_name=own.service_account_name or access.service_account_name,
        pod_metadata=Metadata(first.labels | second.labels, first.annotations | second.annotations),
    )
