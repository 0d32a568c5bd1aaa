"""Reading the artifacts that a workflow's nodes name."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage
from tiphys.base.errors import NotFound, PortError
from tiphys.base.threads import in_thread
from tiphys.operations.requests import Refused
from tiphys.operations.tries import earlier_try, tries_of
from tiphys.operations.written import Written
from tiphys.ports.given import Given, Reader
from tiphys.ports.tries import Tries
from tiphys.spec import locations
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, S3Artifact
from tiphys.spec.types.base import KeySelector
from tiphys.spec.types.kinds import Secret, Workflow
from tiphys.spec.types.status import Node
from tiphys.stores.given import WorkflowReader, project_of

T = TypeVar("T")


class ArtifactReader:
    def __init__(self, storage: Storage, artifact: Artifact) -> None:
        self._storage = storage
        self._artifact = artifact

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        stream = await blocking(lambda: self._storage.stream(self._artifact))
        while (chunk := await blocking(lambda: next(stream, None))) is not None:
            yield chunk

    async def read_with(self, read: Callable[[Iterator[bytes]], T]) -> T:
        """`read` gets the content, on another thread."""
        return await blocking(lambda: read(self._storage.stream(self._artifact)))

    def inside(self, path: str) -> "ArtifactReader":
        """One file of a folder."""
        return ArtifactReader(self._storage, _inside(self._artifact, path))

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

    def link_into(self, root: Path) -> bool:
        return self._storage.link_into(self._artifact, root)

    def root_in(self, copies: Path) -> Path:
        return _root_in(copies, self._artifact, self._storage.repository)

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
    return _inside(artifact, path) if path else artifact


def _inside(artifact: Artifact, path: str) -> Artifact:
    if ".." in path.split("/") or "\0" in path or not locations.key_of(artifact):
        raise Refused(f"{path!r} is not a path inside the artifact {artifact.name}")
    # The path stays as it is written: `a//b` and `a/b` are two files of a bucket's folder.
    folder = locations.clean_key(locations.key_of(artifact))
    return locations.with_key(artifact, f"{folder}/{path}" if folder else path)


async def open_artifact(
    store: Reader,
    given: Given,
    workflow: Workflow,
    node: Node,
    artifact: Artifact,
    folder: Path | None,
    tries: Tries | None = None,
) -> ArtifactReader:
    """`folder` stands in for the repository where none is configured."""
    stands_alone = locations.is_complete(artifact) and artifact.plugin is None
    repository = None if stands_alone else Written(workflow).repository_of(node)
    if copy := await _as_in_earlier_try(workflow, artifact, repository, tries):
        return copy
    project = await project_of(given, workflow.metadata)
    if project and locations.stand_in_path(artifact, repository, project.places):
        return ArtifactReader(Storage(lambda _: b"", repository, places=project.places), artifact)
    secrets = WorkflowReader(workflow.metadata, given, store)
    storage = await storage_for(secrets, workflow.metadata.namespace, artifact, repository, folder)
    return ArtifactReader(storage, artifact)


async def _as_in_earlier_try(
    workflow: Workflow, artifact: Artifact, repository: ArtifactLocation | None, tries: Tries | None
) -> ArtifactReader | None:
    """None if the repository still has what the try wrote."""
    earlier, key = earlier_try(workflow.metadata), locations.key_of(artifact)
    if earlier is None or not key:
        return None
    own, overwriter = tries_of(workflow.metadata).number, earlier.overwriter_of(key)
    # The retry that discarded its step made the copy, and that need not have been the first.
    for number in range(own, overwriter or own + 1):
        if tries:
            root = _root_in(tries.artifacts_of(workflow.metadata, number), artifact, repository)
            storage = Storage(lambda _: b"", None, root)
            if await (copy := ArtifactReader(storage, Artifact(s3=S3Artifact(key=key)))).exists():
                return copy
    if overwriter:
        raise NotFound(
            f"the artifact {artifact.name} of try {own} is not kept, since try {overwriter} "
            f"wrote to the same key, {key}"
        )
    return None


def _root_in(copies: Path, artifact: Artifact, repository: ArtifactLocation | None) -> Path:
    """Each bucket has a folder of its own among a try's copies."""
    place = locations.placed_at(ArtifactLocation(), locations.completed(artifact, repository))
    bucket = msgspec.json.encode(locations.with_key(place, ""))
    return copies / hashlib.sha256(bucket).hexdigest()[:16]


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
