"""Reading the artifacts that a workflow's nodes name."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage
from tiphys.base.errors import NotFound, PortError
from tiphys.base.threads import in_thread
from tiphys.operations.requests import Refused
from tiphys.operations.written import Written
from tiphys.ports.given import Reader
from tiphys.spec import locations
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.base import KeySelector
from tiphys.spec.types.kinds import Secret, Workflow
from tiphys.spec.types.status import Node

T = TypeVar("T")


class ArtifactReader:
    def __init__(self, storage: Storage, artifact: Artifact) -> None:
        self._storage = storage
        self._artifact = artifact

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        stream = await blocking(lambda: self._storage.stream(self._artifact))
        while (chunk := await blocking(lambda: next(stream, None))) is not None:
            yield chunk

    async def exists(self) -> bool:
        """The caller may give up on a repository that does not answer."""

        def look() -> bool:
            with suppress(ArtifactNotFound):
                if not self._storage.is_directory(self._artifact):
                    self._storage.stream(self._artifact)
                return True
            return False

        try:
            return await in_thread(look)
        except ArtifactError as error:
            raise PortError(str(error)) from error

    async def files(self) -> list[str]:
        """The paths inside a folder, and none for a file."""
        folder = locations.clean_key(locations.key_of(self._artifact)).lstrip("/")
        if not folder or not await blocking(lambda: self._storage.is_directory(self._artifact)):
            return []
        found = await blocking(lambda: self._storage.list(self._artifact))
        return [key.lstrip("/").removeprefix(f"{folder}/") for key in found]


def find_artifact(node: Node, name: str, *, is_input: bool = False, path: str = "") -> Artifact:
    section = node.inputs if is_input else node.outputs
    artifact = {each.name: each for each in section.artifacts}.get(name) if section else None
    if artifact is None or locations.driver_of(artifact) is None:
        raise NotFound(f"node {node.id} has no {'input' if is_input else 'output'} artifact {name}")
    if artifact.deleted:
        raise NotFound(f"the artifact {name} of node {node.id} has been garbage collected")
    if not path:
        return artifact
    if ".." in path.split("/") or "\0" in path or not locations.key_of(artifact):
        raise Refused(f"{path!r} is not a path inside the artifact {name}")
    # The path stays as it is written: `a//b` and `a/b` are two files of a bucket's folder.
    folder = locations.clean_key(locations.key_of(artifact))
    return locations.with_key(artifact, f"{folder}/{path}" if folder else path)


async def open_artifact(
    store: Reader, workflow: Workflow, node: Node, artifact: Artifact, folder: Path | None
) -> ArtifactReader:
    """`folder` stands in for the repository where none is configured."""
    stands_alone = locations.is_complete(artifact) and artifact.plugin is None
    repository = None if stands_alone else Written(workflow).repository_of(node)
    storage = await storage_for(store, workflow.metadata.namespace, artifact, repository, folder)
    return ArtifactReader(storage, artifact)


async def storage_for(
    store: Reader,
    namespace: str,
    location: ArtifactLocation,
    repository: ArtifactLocation | None,
    folder: Path | None,
) -> Storage:
    """A Storage that has the secrets which one location needs."""
    secrets: dict[KeySelector, bytes] = {}
    for selector in secrets_of(locations.completed(location, repository)):
        secret = await store.get(Secret, namespace, selector.name)
        if selector.key not in secret.data:
            raise NotFound(f"secret '{selector.name}' does not have the key '{selector.key}'")
        secrets[selector] = secret.data[selector.key]
    return Storage(secrets.__getitem__, repository, folder)


async def blocking(call: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(call)
    except ArtifactNotFound as error:
        raise NotFound(str(error)) from error
    except ArtifactError as error:
        raise PortError(str(error)) from error
