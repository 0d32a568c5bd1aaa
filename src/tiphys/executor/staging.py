"""Putting a step's input artifacts in place before it starts."""

import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound, file_errors
from tiphys.artifacts.files import walk
from tiphys.artifacts.storage import Storage
from tiphys.artifacts.unpacking import unpack
from tiphys.executor.paths import clean_path
from tiphys.executor.spans import span
from tiphys.spec.locations import below, driver_of, is_located
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.template import Template

_KINDS = {stat.S_IFREG: "a file", stat.S_IFDIR: "a folder", stat.S_IFLNK: "a link"}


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
            with span("loadArtifact", path=artifact.path), file_errors():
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
        with span("unarchiveArtifact"):
            unpack(loaded, unpacked, artifact.archive)
        _check_room(unpacked, destination, artifact.path)
        names = [Path()]
        if artifact.recurse_mode and _is_folder(unpacked):
            names += [path.relative_to(unpacked) for path in walk(unpacked)]
        _move_over(unpacked, destination)
    if artifact.mode is not None:
        # Children first, since the mode may take away the right to enter their folder.
        for path in (destination / name for name in reversed(names)):
            if not path.is_symlink():
                path.chmod(artifact.mode & 0o777)


def _check_room(source: Path, destination: Path, seen: str) -> None:
    """Refuse, before anything moves, to put one kind of thing in the place of another.

    A volume may hold a user's data, or what an earlier attempt staged. `seen` is the step's path.
    """
    if not os.path.lexists(destination):
        return
    new, old = (stat.S_IFMT(path.lstat().st_mode) for path in (source, destination))
    if new == old == stat.S_IFDIR:
        for entry in source.iterdir():
            _check_room(entry, destination / entry.name, f"{seen}/{entry.name}")
    elif new != old:
        # As in Argo, a file takes the place of a link to a file, and is not written through it.
        if (new, old) == (stat.S_IFREG, stat.S_IFLNK) and not destination.is_dir():
            return
        raise ArtifactError(
            f"it has {_KINDS[new]} for {seen}, where the volume has"
            f" {_KINDS.get(old, 'a special file')}; remove that, or give the input another path"
        )


def _move_over(source: Path, destination: Path) -> None:
    if _is_folder(destination):
        for entry in list(source.iterdir()):
            _move_over(entry, destination / entry.name)
    else:
        source.replace(destination)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
