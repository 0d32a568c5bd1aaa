"""Opening the artifacts of a workflow's nodes. The drivers are imported only once one is read."""

from collections.abc import AsyncGenerator, Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tiphys.base.errors import NotFound
from tiphys.ports.given import Given, Reader
from tiphys.ports.tries import Tries
from tiphys.service.backend import ArtifactRequest
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node

if TYPE_CHECKING:
    from tiphys.operations.carry_on import CarriedOn
    from tiphys.service.artifacts import ArtifactReader


class NodeArtifacts:
    def __init__(
        self, store: Reader, given: Given, folder: Path | None, tries: Tries | None
    ) -> None:
        self._store, self._given, self._folder, self._tries = store, given, folder, tries

    async def open_requested(
        self, workflow: Workflow, request: ArtifactRequest
    ) -> "ArtifactReader":
        from tiphys.service.artifacts import find_artifact

        if (node := workflow.status.nodes.get(request.node_id)) is None:
            raise NotFound(f"workflow {workflow.metadata.name} has no node {request.node_id}")
        artifact = find_artifact(node, request.name, is_input=request.is_input, path=request.path)
        return await self._open(workflow, node, artifact)

    async def read_output(
        self, workflow: Workflow, node: Node, name: str
    ) -> AsyncGenerator[bytes, None]:
        from tiphys.service.artifacts import find_artifact

        reader = await self._open(workflow, node, find_artifact(node, name))
        async for chunk in reader.chunks():
            yield chunk

    async def missing(self, workflow: Workflow, trial: "CarriedOn") -> set[str]:
        if not trial.needed_artifacts:
            return set()
        from tiphys.service.losses import missing_artifacts

        return await missing_artifacts(trial, partial(self._open, workflow))

    async def copy_discarded(
        self, workflow: Workflow, retry: Callable[[Workflow], "CarriedOn"]
    ) -> Path | None:
        """A new folder with copies of what the next try may overwrite, if there is any."""
        nodes = workflow.status.nodes.values()
        if not (self._tries and any(node.outputs and node.outputs.artifacts for node in nodes)):
            return None
        from tiphys.service.copies import at_risk, copy_artifacts

        if not (
            at_risk(workflow, nodes)
            and (artifacts := at_risk(workflow, retry(deepcopy(workflow)).discarded))
        ):
            return None
        folder = self._tries.new_folder(workflow.metadata)
        await copy_artifacts(artifacts, partial(self._open, workflow), folder)
        return folder

    async def _open(self, workflow: Workflow, node: Node, artifact: Artifact) -> "ArtifactReader":
        from tiphys.service.artifacts import open_artifact

        return await open_artifact(
            self._store, self._given, workflow, node, artifact, self._folder, self._tries
        )
