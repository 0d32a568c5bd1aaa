"""The one way to an artifact, wherever it is kept."""

import builtins
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from types import MappingProxyType

from tiphys.artifacts.driver import Driver, Secrets
from tiphys.artifacts.drivers.folder import FolderDriver
from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.base.importing import IMPORTING
from tiphys.spec.locations import (
    completed,
    driver_of,
    is_complete,
    is_in_bucket,
    key_of,
    placed_at,
    stand_in_path,
    with_key,
)
from tiphys.spec.types.artifact import ArtifactLocation

_EXTRAS = ("s3", "azure", "oss", "hdfs")


class Storage:
    """Every method blocks, and raises only ArtifactError.

    A location that has only a key is in `repository`, or in the folder `home` if there is none.
    There, a folder that is saved replaces what the same `writer` saved under its key before.
    `places` are the paths that a project puts in the place of buckets and URLs.
    """

    def __init__(
        self,
        secrets: Secrets,
        repository: ArtifactLocation | None = None,
        home: Path | None = None,
        writer: str = "",
        places: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self._secrets = secrets
        self.repository = repository if repository and is_complete(repository) else None
        self._home, self._writer, self._places = home, writer, places

    def load(self, location: ArtifactLocation, destination: Path) -> None:
        """Fetch a file or a folder as it is stored, to a path that does not exist yet."""
        with file_errors():
            self._open(location).load(key_of(location), destination)

    def save(self, source: Path, location: ArtifactLocation) -> None:
        with file_errors():
            self._open(location).save(source, key_of(location))

    def delete(self, location: ArtifactLocation, *, is_file: bool = False) -> None:
        """Delete a file or a folder. One that is already gone is no error.

        With `is_file`, a folder that has the same key is somebody else's, and stays.
        """
        with file_errors():
            self._open(location).delete(key_of(location), is_file=is_file)

    def list(self, location: ArtifactLocation) -> builtins.list[str]:
        """The whole keys of all files below a folder, in order."""
        with file_errors():
            return self._open(location).list(key_of(location))

    def is_directory(self, location: ArtifactLocation) -> bool:
        with file_errors():
            return self._open(location).is_directory(key_of(location))

    def stream(self, location: ArtifactLocation) -> Iterator[bytes]:
        """One file's content. If it is absent, this call raises, not the iterator."""
        with file_errors():
            return self._open(location).stream(key_of(location))

    def link_into(self, location: ArtifactLocation, root: Path) -> bool:
        """Keep it under its key in another folder. False unless it is in a folder itself."""
        with file_errors():
            if isinstance(driver := self._open(location), FolderDriver):
                driver.link_into(FolderDriver(root), key_of(location))
        return isinstance(driver, FolderDriver)

    def _open(self, location: ArtifactLocation) -> Driver:
        kind = driver_of(location)
        if kind is None:
            raise ArtifactError("the artifact has no location")
        if self._places and (path := stand_in_path(location, self.repository, self._places)):
            if is_in_bucket(location):
                return FolderDriver(Path(path), self._writer, f"{path}, the bucket's folder")
            from tiphys.artifacts.drivers.stand_in import StandInDriver

            return StandInDriver(Path(path))
        if is_complete(location) or kind == "git":
            return _open_driver(completed(location, self.repository), self._secrets)
        if self.repository is not None:
            try:
                place = with_key(self.repository, key_of(location))
                return _open_driver(placed_at(location, place), self._secrets)
            except ValueError as error:
                raise ArtifactError(f"the artifact repository is unusable: {error}") from error
        if self._home is not None:
            return FolderDriver(self._home, self._writer)
        raise ArtifactError(
            f"the {kind} location has only a key, and no artifact repository is configured. "
            "Set artifactRepository in the controller's ConfigMap, or give the whole location"
        )


def _open_driver(location: ArtifactLocation, secrets: Secrets) -> Driver:
    kind = driver_of(location)
    if kind == "plugin":  # It is told of the whole artifact, and reads its own Secrets.
        from tiphys.artifacts.drivers.plugin import PluginDriver

        return PluginDriver(location)
    try:
        with IMPORTING:
            module = import_module(f"tiphys.artifacts.drivers.{kind}")
    except ImportError as error:
        if kind not in _EXTRAS:
            raise
        raise ArtifactError(
            f"{kind} artifacts need the package '{error.name}': pip install 'tiphys[{kind}]'"
        ) from error
    driver: Driver = module.open_driver(getattr(location, str(kind)), secrets)
    return driver
