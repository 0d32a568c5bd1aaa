"""Gathering a step's result, parameters, artifacts and logs after it has ended."""

import os
import posixpath
import stat
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType

from msgspec import Struct, structs

from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound, describe, file_errors
from tiphys.artifacts.storage import Storage
from tiphys.executor.paths import clean_path
from tiphys.executor.spans import span
from tiphys.spec.locations import clean_key, driver_of, is_located, key_of, placed_at, with_key
from tiphys.spec.types import artifact as kinds
from tiphys.spec.types.artifact import ArchiveStrategy, Artifact, ArtifactLocation
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs, Parameter

# Of one parameter, or of the result. Each is held in memory, and stored with the workflow.
MAX_PARAMETER_BYTES = 64 << 20

Locate = Callable[[str], Path]


class Collected(Struct, frozen=True):
    outputs: Outputs
    error: str = ""  # Why an output is missing. The others are collected all the same.
    oversized_result: int = 0  # As in `StepReport`.


def collect_outputs(
    template: Template,
    storage: Storage,
    locate: Locate,
    *,
    stdout: Path | None = None,
    logs: Mapping[str, Path] = MappingProxyType({}),
    scratch: Path | None = None,
) -> Collected:
    """Read and save what the template declares. `locate` gives a container path's real place."""
    errors: list[str] = []
    result, oversized = None, 0
    if stdout is not None:
        try:
            result, oversized = _read_result(stdout)
        except OSError as error:
            errors.append(f"result: {describe(error)}")

    parameters = list(template.outputs.parameters)
    for index, parameter in enumerate(parameters):
        try:
            parameters[index] = _read_parameter(parameter, locate)
        except ArtifactError as error:
            errors.append(f"output parameter '{parameter.name}': {error}")
            break  # Argo gives the later ones no value either.

    artifacts = []
    with span("saveArtifacts"):
        for artifact in template.outputs.artifacts:
            try:
                with span("saveArtifact", path=artifact.path), file_errors():
                    artifacts.append(_save_output(artifact, template, storage, locate, scratch))
            except ArtifactError as error:
                if not (artifact.optional and isinstance(error, ArtifactNotFound)):
                    errors.append(f"output artifact '{artifact.name}': {error}")

    archived = archive_logs(template, storage, logs)
    artifacts += archived.outputs.artifacts
    outputs = Outputs(parameters=parameters, artifacts=artifacts, result=result)
    return Collected(outputs, "; ".join(filter(None, [*errors, archived.error])), oversized)


def archive_logs(template: Template, storage: Storage, logs: Mapping[str, Path]) -> Collected:
    """Save each container's log as `<container>-logs`, if the template's location asks for it."""
    folder = template.archive_location
    if folder is None or not (folder.archive_logs and logs):
        return Collected(Outputs())
    with span("saveLogs"):
        return _save_logs(folder, storage, logs)


def _save_logs(folder: ArtifactLocation, storage: Storage, logs: Mapping[str, Path]) -> Collected:
    artifacts, errors = [], []
    for container, path in logs.items():
        if not path.exists():  # The container never started.
            continue
        try:
            artifact = in_folder(Artifact(name=f"{container}-logs"), folder, f"{container}.log")
            with span("saveContainerLogs", container_name=container):
                storage.save(path, artifact)
            artifacts.append(artifact)
        except ArtifactError as error:
            errors.append(f"archiving the log of {container}: {error}")
    return Collected(Outputs(artifacts=artifacts), "; ".join(errors))


def _read_result(stdout: Path) -> tuple[str | None, int]:
    """The result, or else its size."""
    if not stdout.exists():
        return "", 0
    with stdout.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size and os.pread(file.fileno(), 1, size - 1) == b"\n":
            size -= 1
        if size > MAX_PARAMETER_BYTES:
            return None, size
        return file.read(size).decode(errors="replace"), 0


def _read_parameter(parameter: Parameter, locate: Locate) -> Parameter:
    source = parameter.value_from
    if source is None or not source.path:
        return parameter
    try:
        path = _find(source.path, locate)
        if path.is_dir():
            raise ArtifactError(f"read {source.path}: is a directory")
        with file_errors(), path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            text = file.read(min(size, MAX_PARAMETER_BYTES)).decode(errors="replace")
    except ArtifactError:
        if source.default is None:
            raise
        size, text = 0, source.default
    if size > MAX_PARAMETER_BYTES:
        raise ArtifactError(
            f"{source.path} has {size} bytes, and the limit is {MAX_PARAMETER_BYTES}. "
            "Pass it as an artifact"
        )
    return structs.replace(parameter, value=text.removesuffix("\n"))


def _find(path: str, locate: Locate) -> Path:
    try:
        real = locate(path)
        mode = real.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise ArtifactNotFound(f"open {path}: no such file or directory") from None
    except (OSError, ValueError) as error:
        raise ArtifactError(f"open {path}: {describe(error)}") from error
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):  # Reading a pipe would wait for ever.
        raise ArtifactError(f"{path} is not a regular file or directory")
    return real


def _save_output(
    artifact: Artifact, template: Template, storage: Storage, locate: Locate, scratch: Path | None
) -> Artifact:
    from tiphys.artifacts.packing import pack_tgz, pack_zip  # Most steps pack nothing.

    artifact = structs.replace(artifact, path=clean_path(artifact))
    source = _find(artifact.path, locate)
    base_name = posixpath.basename(artifact.path) or artifact.name
    archive = artifact.archive or ArchiveStrategy()
    with tempfile.TemporaryDirectory(prefix="pack-", dir=scratch) as folder:
        if archive.none is not None:
            packed, file_name = source, base_name
        elif archive.zip is not None:
            with span("archiveArtifact"):
                pack_zip(source, base_name, packed := Path(folder, "archive.zip"))
            file_name = f"{artifact.name}.zip"
        else:
            level = archive.tar.compression_level if archive.tar else None
            with span("archiveArtifact"):
                pack_tgz(source, base_name, packed := Path(folder, "archive.tgz"), level)
            file_name = f"{artifact.name}.tgz"
        if not is_located(artifact):
            artifact = in_folder(artifact, template.archive_location, file_name)
        try:
            storage.save(packed, artifact)
        except ArtifactNotFound as error:  # A missing bucket must not pass for a missing file.
            raise ArtifactError(str(error)) from error
    return artifact


def in_folder(artifact: Artifact, folder: ArtifactLocation | None, file_name: str) -> Artifact:
    """The artifact in the step's folder. As in Argo, it records its key and nothing more."""
    kind = driver_of(folder) if folder else None
    if folder is None or kind not in _EMPTY:
        raise ArtifactError("it has no key, and the step has no archive location")
    key = clean_key(posixpath.join(key_of(folder), file_name))
    if kind == "azure":
        key = key.lstrip("/")  # Its driver refuses a name that begins with a slash.
    return placed_at(artifact, with_key(_EMPTY[kind], key))


_EMPTY: dict[str | None, ArtifactLocation] = {
    "s3": ArtifactLocation(s3=kinds.S3Artifact()),
    "gcs": ArtifactLocation(gcs=kinds.GCSArtifact()),
    "azure": ArtifactLocation(azure=kinds.AzureArtifact()),
    "oss": ArtifactLocation(oss=kinds.OSSArtifact()),
    "hdfs": ArtifactLocation(hdfs=kinds.HDFSArtifact()),
    "artifactory": ArtifactLocation(artifactory=kinds.ArtifactoryArtifact()),
    "http": ArtifactLocation(http=kinds.HTTPArtifact()),
    "plugin": ArtifactLocation(plugin=kinds.PluginArtifact()),
}
