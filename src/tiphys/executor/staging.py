"""Putting a step's input artifacts in place before it starts."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound, file_errors
from tiphys.artifacts.files import discard, walk
from tiphys.artifacts.storage import Storage
from tiphys.artifacts.unpacking import unpack
from tiphys.executor.paths import clean_path
from tiphys.spec.artifact import Artifact
from tiphys.spec.locations import below, driver_of, is_located
from tiphys.spec.template import Template


def stage_inputs(
    template: Template, storage: Storage, place: Callable[[Artifact], Path]
) -> list[Artifact]:
    """Put each input at `place(artifact)`, and return them without the absent optional ones."""
    staged = []
    for declared in template.inputs.artifacts:
        if not is_located(declared):
            if declared.optional:
                continue
            raise ArtifactNotFound(f"required artifact '{declared.name}' not supplied")
        if not declared.path:
            continue
        artifact = structs.replace(declared, path=clean_path(declared))
        try:
            with file_errors():
                stage_artifact(artifact, storage, place(artifact))
        except ArtifactError as error:
            if artifact.optional and isinstance(error, ArtifactNotFound):
                continue
            raise type(error)(f"artifact {artifact.name} failed to load: {error}") from error
        staged.append(artifact)
    return staged


def stage_artifact(artifact: Artifact, storage: Storage, destination: Path) -> None:
    if artifact.sub_path:
        try:
            artifact = below(artifact, artifact.sub_path)
        except ValueError:
            raise ArtifactError(f"a {driver_of(artifact)} artifact has no subPath") from None
    destination.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists may be a volume's mount point, whose parent is another file system.
    near = destination if _is_folder(destination) else destination.parent
    with tempfile.TemporaryDirectory(prefix=".stage-", dir=near) as scratch:
        loaded, unpacked = Path(scratch, "loaded"), Path(scratch, "unpacked")
        storage.load(artifact, loaded)
        unpack(loaded, unpacked, artifact.archive)
        _move_over(unpacked, destination)
    if artifact.mode is not None:
        _change_mode(destination, artifact.mode & 0o777, recurse=artifact.recurse_mode)


def _move_over(source: Path, destination: Path) -> None:
    """An earlier step or attempt may have left something there, on a volume. Folders merge."""
    if _is_folder(destination):
        if not _is_folder(source):
            raise ArtifactError("it is a file, but its path is a folder")
        for entry in list(source.iterdir()):
            if not _is_folder(entry):
                discard(destination / entry.name)
            _move_over(entry, destination / entry.name)
    else:
        destination.unlink(missing_ok=True)
        source.rename(destination)


def _change_mode(path: Path, mode: int, *, recurse: bool) -> None:
    # Children first, since the mode may take away the right to enter their folder.
    inner = list(walk(path)) if recurse and path.is_dir() else []
    for entry in (*reversed(inner), path):
        if not entry.is_symlink():
            entry.chmod(mode)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
