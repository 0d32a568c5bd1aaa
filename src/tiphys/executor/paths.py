"""Paths as a step's container sees them, and where they really are."""

import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError
from tiphys.executor.links import follow_links
from tiphys.spec.types.artifact import Artifact


def clean_path(artifact: Artifact) -> str:
    """The artifact's path. As in Argo, a `..` may not leave the folder that comes before it."""
    if not artifact.path:
        raise ArtifactError(f"Artifact '{artifact.name}' did not specify a path")
    cleaned = posixpath.normpath(artifact.path).replace("//", "/")
    safe, climbs, _ = f"{artifact.path}/".partition("/../")
    if climbs and safe and not cleaned.startswith(safe + "/"):
        raise ArtifactError(
            f"Artifact '{artifact.name}' attempted to use a path containing '..'. "
            "Directory traversal is not permitted"
        )
    return cleaned


def map_path(path: str, places: Mapping[str, str]) -> Path:
    """The real place of a path, by the longest entry that is the path or a folder above it."""
    wanted = Path(posixpath.normpath(path))
    known = {Path(posixpath.normpath(seen)): real for seen, real in places.items()}
    for above in (wanted, *wanted.parents):
        if above in known:
            return known[above] / wanted.relative_to(above)
    return wanted


def resolve_links(path: str, locate: Callable[[str], Path]) -> Path:
    """The real place of an absolute path, with links followed as the container would follow them.

    Left to the operating system, a link to `/etc/passwd` would lead to the host's.
    """
    return locate(follow_links(path, locate))
