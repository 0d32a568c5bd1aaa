"""Following links as a container would. The supervisor imports this, so it imports little."""

import errno
import os
import posixpath
from collections.abc import Callable

_MAX_LINKS = 40  # As in Linux.


def follow_links(path: str, locate: Callable[[str], str | os.PathLike[str]]) -> str:
    """The path inside the container to which an absolute path leads."""
    reached, pending, links = "/", path.split("/")[::-1], 0
    while pending:
        candidate = posixpath.normpath(posixpath.join(reached, pending.pop()))
        real = locate(candidate)
        if not os.path.islink(real):
            reached = candidate
            continue
        if (links := links + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        target = os.readlink(real)
        pending.extend(target.split("/")[::-1])
        if target.startswith("/"):
            reached = "/"
    return reached
