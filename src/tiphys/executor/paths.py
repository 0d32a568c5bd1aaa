"""Paths as a step's container sees them, and where they really are."""

import errno
import os
import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError
from tiphys.spec.artifact import Artifact

_MAX_LINKS = 40  # As in Linux.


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


def follow_links(path: str, locate: Callable[[str], Path]) -> str:
    """The path inside the container to which an absolute path leads."""
    reached, pending, links = "/", path.split("/")[::-1], 0
    while pending:
        candidate = posixpath.normpath(posixpath.join(reached, pending.pop()))
        real = locate(candidate)
        if not real.is_symlink():
            reached = candidate
            continue
        if (links := links + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        target = os.readlink(real)
        pending.extend(target.split("/")[::-1])
        if target.startswith("/"):
            reached = "/"
    return reached
