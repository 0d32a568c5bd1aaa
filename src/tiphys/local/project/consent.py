"""A project file opens this machine to steps, so it counts only once the user has allowed it.

The home keeps what was allowed of each file. An edit needs consent again only if it opens more.
"""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from tiphys.local.home import private_file
from tiphys.local.supervisor.jobs import is_within
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.types import Project

_FOLDER = "allowed.v1"


class _Allowed(Struct):
    file: str
    grants: list[str]


def grants_of(project: Project) -> list[str]:
    """Each follows "Steps may". Paths have their links resolved, so a changed link shows."""
    settings = project.settings
    environments = (settings, *settings.images.values())
    mounts = [
        parse_mount(mount)
        for each in environments
        for mount in each.mounts
        if mount not in project.overrides.mounts
    ]
    objects = (*settings.secrets.values(), *settings.config_maps.values())
    sources = [source for entries in objects for source in entries.values()]
    written = [*settings.volumes.values(), *settings.buckets.values()]
    written += [each.source for each in mounts if each.mode == "rw"]
    shown = [*settings.files, *settings.urls.values(), *(each.source for each in mounts)]
    shown += [path for stub in settings.stubs.values() for path in stub.artifacts.values()]
    shown += [path for each in environments for path in each.python_path or ()]
    read = [path for path in shown if path and not is_within(path, project.root)]
    read += [each.file for each in sources if each.file]
    variables = [*settings.inherit_env, *(each.env for each in sources if each.env)]
    grants = [f"read and run what is in {project.root}"]
    if settings.runner == "host":
        grants.append("run as plain processes, with no isolation")
    # A step without an image leaves the container engine, which would have hidden this machine.
    if settings.runner == "sandbox" or any(not each.image for each in settings.images.values()):
        grants.append("use this machine's programs, and read the files that you can read")
    grants += (f"change {path}" for path in written)
    grants += (f"read {path}" for path in read if path not in written)
    grants += (f"read your variable {name}" for name in variables)
    return list(dict.fromkeys(grants))


def not_yet_allowed(project: Project, home: Path) -> list[str]:
    if not project.file:
        return []
    allowed = _allowed(project.file, home)
    return [each for each in grants_of(project) if each not in allowed]


def allow(project: Project, home: Path) -> None:
    grants = dict.fromkeys([*_allowed(project.file, home), *grants_of(project)])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    record = private_file(home / _FOLDER, _name_of(project.file))
    record.write_bytes(msgspec.json.encode(_Allowed(project.file, [*grants])))


def revoke(file: Path, home: Path) -> None:
    (home / _FOLDER / _name_of(str(file.parent.resolve() / file.name))).unlink(missing_ok=True)


def _allowed(file: str, home: Path) -> list[str]:
    try:
        return msgspec.json.decode(
            (home / _FOLDER / _name_of(file)).read_bytes(), type=_Allowed
        ).grants
    except (OSError, msgspec.DecodeError):
        return []


def _name_of(file: str) -> str:
    return hashlib.sha256(os.fsencode(file)).hexdigest()
