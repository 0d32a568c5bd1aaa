"""Unpacking a run's artifacts into a user's folder, without harm to what is there."""

import asyncio
import os
import tempfile
from pathlib import Path

from tiphys.artifacts.digests import digests_of
from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.artifacts.unpacking import unpack
from tiphys.base.errors import AlreadyExists, PortError
from tiphys.results.outputs import ArtifactToUnpack
from tiphys.service.backend import Backend
from tiphys.service.fetching import fetch, request_for
from tiphys.spec.types.artifact import ArchiveStrategy
from tiphys.spec.types.base import Empty
from tiphys.spec.types.kinds import Workflow

_AS_IT_IS = ArchiveStrategy(none=Empty())


async def place_artifact(
    backend: Backend, workflow: Workflow, wanted: ArtifactToUnpack, root: Path, *, force: bool
) -> Path:
    """It appears whole or not at all. Raises PortError."""
    folder = root / wanted.folder
    if folder.is_symlink():
        raise PortError(f"{folder} is a link, so its files would be outside {root}")
    try:
        with file_errors():
            root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".tiphys-", dir=root) as scratch:
                stored, new = Path(scratch, "stored"), Path(scratch, "new")
                request = request_for(workflow, wanted.node.id, wanted.artifact.name)
                await fetch(backend, request, stored)
                await asyncio.to_thread(unpack, stored, new, wanted.artifact.archive)
                target = folder / (wanted.name if new.is_dir() else wanted.file_name)
                folder.mkdir(exist_ok=True)
                _move(new, target, force)
    except ArtifactError as error:
        raise PortError(str(error)) from error
    return target


def _move(new: Path, target: Path, force: bool) -> None:
    if os.path.lexists(target):
        is_alike = new.is_dir() == target.is_dir() and not target.is_symlink()
        if is_alike and digests_of(new, _AS_IT_IS) == digests_of(target, _AS_IT_IS):
            return
        if not force:
            raise AlreadyExists(
                f"{target} exists, with other content. Replace it with --force, "
                "or choose another folder with --dir."
            )
        target.rename(new.with_name("old"))  # It goes with the scratch folder.
    new.rename(target)
