"""The files that stand for a folder which is saved with `archive: none`."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)


class Contents(NamedTuple):
    files: dict[str, Path]  # By their names in the folder.
    outward_links: list[str]  # These cannot be kept, and what they lead to is not the folder's.


def files_to_save(folder: Path) -> dict[str, Path]:
    files, outward_links = contents_of(folder)
    for name in outward_links:  # As in Argo: what such a link leads to is not the folder's.
        log.warning("'%s' is not saved, since it is a link out of the folder", name)
    return files


def contents_of(folder: Path) -> Contents:
    """A store has no links, so one that stays inside the folder is saved as what it leads to."""
    root = folder.resolve()
    files, outward = {}, []
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (root,))]
    while pending:
        prefix, way = pending.pop()
        for path in way[-1].iterdir():
            name = prefix + path.name
            real = Path(os.path.realpath(path)) if path.is_symlink() else path
            if not real.is_relative_to(root):
                outward.append(name)
            elif real.is_file():
                files[name] = real
            elif real.is_dir() and real not in way:
                pending.append((f"{name}/", (*way, real)))
    return Contents(dict(sorted(files.items())), sorted(outward))
