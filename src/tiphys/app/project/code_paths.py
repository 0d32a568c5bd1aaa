"""Noticing that a container's command names a file which its image has from the project."""

import os
import posixpath
import re
from typing import Any

from tiphys.local.supervisor.jobs import NOT_MIRRORED, is_within
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.types import ImageStandIn
from tiphys.spec.types.base import KubeObject

_PROGRAM_FILE = re.compile(r"(?<![\w./:}$-])[\w./-]+\.(?:py|sh|js|rb|pl|R|jar)\b")
_MOST_WORDS = 5  # A long script names files that it makes itself.


def entry_for_code(
    container: KubeObject, own: ImageStandIn, root: str
) -> tuple[str, dict[str, Any]] | None:
    """The project's file, and the entry under `images` with which the container would find it."""
    text = " ".join(map(str, [*(container.get("command") or ()), *(container.get("args") or ())]))
    given = [each.get("mountPath") or "" for each in container.get("volumeMounts") or ()]
    given += [*NOT_MIRRORED, *(parse_mount(each).path for each in own.mounts)]
    for word in _PROGRAM_FILE.findall(text)[:_MOST_WORDS]:
        path = posixpath.normpath(posixpath.join("/", container.get("workingDir") or "", word))
        if os.path.exists(path) or any(is_within(path, each) for each in given):
            continue
        parts = path.split("/")
        for depth in range(1, len(parts)):
            folder, file = "/".join(parts[:depth]), "/".join(parts[depth:])
            if not os.path.isfile(f"{root}/{file}"):
                continue
            if folder:
                return file, {"mounts": [f".:{folder}:private"]}
            if not word.startswith("/"):
                return file, {"workingDir": "."}
    return None
