"""Bringing an output artifact to this machine from any Backend, as it is stored."""

import os
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import inside
from tiphys.operations.tries import name_to_read
from tiphys.service.backend import ArtifactRequest, Backend
from tiphys.spec.types.kinds import Workflow


def request_for(workflow: Workflow, node_id: str, name: str) -> ArtifactRequest:
    metadata = workflow.metadata
    return ArtifactRequest(
        namespace=metadata.namespace,
        workflow=name_to_read(metadata),
        node_id=node_id,
        name=name,
        as_read=workflow,
    )


async def fetch(
    backend: Backend,
    request: ArtifactRequest,
    target: Path,
    count: Callable[[int], None] = lambda _: None,
) -> None:
    """`target` does not exist yet. `count` is told of the bytes, and may raise to end it."""
    for path in await backend.list_artifact(request) or [""]:
        file = inside(target, path) if path else target
        if file.exists():
            raise ArtifactError(f"{path!r} and another of its files would have the same name")
        await download(backend, structs.replace(request, path=path), file, count)


async def download(
    backend: Backend,
    request: ArtifactRequest,
    target: Path,
    count: Callable[[int], None] = lambda _: None,
) -> None:
    """One file, which appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            async with aclosing(backend.read_artifact(request)) as chunks:
                async for chunk in chunks:
                    count(len(chunk))
                    file.write(chunk)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
