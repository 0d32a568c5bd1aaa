"""Where an artifact is: keys, and locations that take the rest from a repository."""

import posixpath
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlsplit

from msgspec import structs

from tiphys.spec.types import artifact as kinds
from tiphys.spec.types.artifact import ArtifactLocation, ArtifactRepository
from tiphys.spec.types.base import ObjectMeta

L = TypeVar("L", bound=ArtifactLocation)

DRIVERS = ("s3", "gcs", "azure", "oss", "hdfs", "artifactory", "git", "http", "raw", "plugin")
DEFAULT_KEY_FORMAT = "{{workflow.name}}/{{pod.name}}"
# In a pod, the artifact plugin NAME listens at PLUGINS_FOLDER/NAME/PLUGIN_SOCKET.
PLUGINS_FOLDER = "/tmp/artifact-plugins"
PLUGIN_SOCKET = "socket"
PLUGIN_CONTAINER = "artifact-plugin-"  # Then its name.
# The home serves every namespace, and keeps the files of deleted workflows and of earlier runs.
_HOME_KEY_FORMAT = "{{workflow.name}}-{{workflow.uid}}/%d/{{pod.name}}"

_KEY_FIELDS = {
    "s3": "key",
    "gcs": "key",
    "oss": "key",
    "plugin": "key",
    "azure": "blob",
    "hdfs": "path",
}
_URL_DRIVERS = ("artifactory", "http")
# The fields without which a location needs a repository.
_PLACE_FIELDS = {
    "s3": ("endpoint", "bucket"),
    "gcs": ("bucket",),
    "azure": ("container",),
    "oss": ("endpoint", "bucket"),
    "hdfs": ("addresses",),
    "git": ("repo",),
    "plugin": ("name",),
    "raw": (),
}


def plugin_timeout_variable(name: str) -> str:
    """It tells a pod's executor the `connectionTimeoutSeconds` of a plugin in `artifactDrivers`."""
    return f"TIPHYS_PLUGIN_TIMEOUT_{name.replace('-', '_')}"


def driver_of(location: ArtifactLocation) -> str | None:
    return next((name for name in DRIVERS if getattr(location, name) is not None), None)


def key_of(location: ArtifactLocation) -> str:
    """The object's key or path in its repository. Git and raw artifacts have none."""
    driver = driver_of(location)
    if driver in _KEY_FIELDS:
        return str(getattr(getattr(location, driver), _KEY_FIELDS[driver]))
    if driver in _URL_DRIVERS:
        return unquote(urlsplit(getattr(location, driver).url).path)
    return ""


def place_of(location: ArtifactLocation) -> str:
    """The bucket or the URL, by which a project names something to stand in for it."""
    if bucket := location.s3 or location.gcs or location.oss:
        return bucket.bucket
    if server := location.http or location.artifactory:
        return server.url
    if location.azure:
        return location.azure.container
    return location.git.repo if location.git else ""


def is_in_bucket(location: ArtifactLocation) -> bool:
    return driver_of(location) in ("s3", "gcs", "oss", "azure")


def stand_in_path(
    location: ArtifactLocation, repository: ArtifactLocation | None, places: Mapping[str, str]
) -> str:
    """Where the project keeps what the location names. Empty if it names the real place."""
    whole = completed(location, repository)
    return places.get(place_of(location)) or places.get(place_of(whole)) or ""


def with_key(location: L, key: str) -> L:
    driver = driver_of(location)
    if driver in _KEY_FIELDS:
        change = {_KEY_FIELDS[driver]: key}
    elif driver in _URL_DRIVERS:
        change = {"url": urlsplit(getattr(location, driver).url)._replace(path=quote(key)).geturl()}
    else:
        raise ValueError(f"a {driver or 'placeless'} artifact has no key")
    return structs.replace(
        location, **{driver: structs.replace(getattr(location, driver), **change)}
    )


def clean_key(key: str) -> str:
    """The key without empty and `.` parts, as Argo makes a folder's. A leading slash stays."""
    parts = [part for part in key.split("/") if part not in ("", ".")]
    return ("/" if parts and key.startswith("/") else "") + "/".join(parts)


def below(location: L, sub_path: str) -> L:
    """The location of something inside this one."""
    key = key_of(location)
    return with_key(location, posixpath.normpath(f"{key}/{sub_path}" if key else sub_path))


def is_complete(location: ArtifactLocation) -> bool:
    """It can be read without a repository."""
    driver = driver_of(location)
    if driver is None:
        return False
    details = getattr(location, driver)
    if driver in _URL_DRIVERS:
        return bool(urlsplit(details.url).netloc)
    has_key = driver not in _KEY_FIELDS or bool(key_of(location))
    return has_key and all(getattr(details, name) for name in _PLACE_FIELDS[driver])


def is_located(location: ArtifactLocation) -> bool:
    """It is complete, or has a key."""
    return is_complete(location) or bool(key_of(location))


def placed_at(artifact: L, location: ArtifactLocation) -> L:
    """The artifact with another's location in place of its own."""
    return structs.replace(artifact, **{name: getattr(location, name) for name in DRIVERS})


def completed(artifact: L, repository: ArtifactLocation | None) -> L:
    """A key-only artifact, moved to that key of the repository. Any other is unchanged."""
    if repository is None or not is_complete(repository):
        return artifact
    if is_complete(artifact) and not _leaves_configuration_to(repository, artifact):
        return artifact
    key = key_of(artifact)
    return placed_at(artifact, with_key(repository, key)) if key else artifact


def _leaves_configuration_to(repository: ArtifactLocation, artifact: ArtifactLocation) -> bool:
    own, default = artifact.plugin, repository.plugin
    return bool(own and default and own.name == default.name and not own.configuration)


def repository_location(repository: ArtifactRepository | None, run: int = 0) -> ArtifactLocation:
    """A step's folder in the repository, with the tags of the key format still in it.

    A repository that names no place is the home, where each `run` of a workflow has its own keys.
    """
    location = _folder_in(repository or ArtifactRepository(), DEFAULT_KEY_FORMAT)
    if is_complete(location):
        return location
    return _folder_in(repository or ArtifactRepository(), _HOME_KEY_FORMAT % run)


def is_run_key(key: str, workflow: ObjectMeta) -> bool:
    """The home gave it to one run of this workflow, so no other run writes to it."""
    return key.startswith(f"{workflow.name}-{workflow.uid}/")


def _folder_in(repository: ArtifactRepository, default: str) -> ArtifactLocation:
    place: dict[str, Any]
    if s3 := repository.s3:
        key = s3.key_format or posixpath.join(s3.key_prefix, default)
        place = {"s3": _copy(s3, kinds.S3Artifact, key=key)}
    elif gcs := repository.gcs:
        place = {"gcs": _copy(gcs, kinds.GCSArtifact, key=gcs.key_format or default)}
    elif azure := repository.azure:
        blob = azure.blob_name_format or default
        place = {"azure": _copy(azure, kinds.AzureArtifact, blob=blob)}
    elif oss := repository.oss:
        place = {"oss": _copy(oss, kinds.OSSArtifact, key=oss.key_format or default)}
    elif hdfs := repository.hdfs:
        path = hdfs.path_format or default
        place = {"hdfs": _copy(hdfs, kinds.HDFSArtifact, path=path)}
    elif server := repository.artifactory:
        url = f"{server.repo_url.rstrip('/')}/{server.key_format or default}"
        place = {"artifactory": _copy(server, kinds.ArtifactoryArtifact, url=url)}
    elif plugin := repository.plugin:
        key = plugin.key_format or default
        place = {"plugin": _copy(plugin, kinds.PluginArtifact, key=key)}
    else:
        place = {"s3": kinds.S3Artifact(key=default)}
    return ArtifactLocation(archive_logs=repository.archive_logs, **place)


def _copy(source: Any, kind: Any, **more: str) -> Any:
    shared = set(source.__struct_fields__) & set(kind.__struct_fields__)
    return kind(**{name: getattr(source, name) for name in shared}, **more)
