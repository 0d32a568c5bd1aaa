"""Finding the project of a command, and turning its file and flags into what a run keeps."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from tiphys.base.virtual_env import find_virtual_env
from tiphys.local.detection import WISHES
from tiphys.spec.problems import InvalidInput, Position, Problem, did_you_mean
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.root import working_tree_of
from tiphys.spec.project.types import (
    FILE_NAME,
    Environment,
    Overrides,
    Profile,
    Project,
    ProjectFile,
)

E = TypeVar("E", bound=Environment)


def find_project_file(start: Path) -> Path | None:
    files = (folder / FILE_NAME for folder in (start, *start.parents))
    return next((each for each in files if os.path.lexists(each)), None)


def load_project(
    file: Path | None,
    manifests: Sequence[str],
    overrides: Overrides,
    import_paths: Sequence[str] = (),
    *,
    prefers_cache: bool = False,
) -> Project | None:
    """None if there is no file, no flag, and no Python project around the manifests.

    `import_paths` are where a Hera file found its modules, and where its steps must find them too.
    With `prefers_cache` the cache is on unless the file or a flag turns it off.
    """
    manifests = [os.path.realpath(each) for each in manifests if os.path.isfile(each)]
    modules = [*map(os.path.realpath, import_paths)]
    if file:
        from tiphys.spec.project.reading import read_project_file

        root, settings = file.parent.resolve(), read_project_file(str(file))
    elif working_tree := _working_tree(manifests, modules):
        root, settings = working_tree, ProjectFile()
    elif prefers_cache or overrides != Overrides():
        root, settings = Path.cwd(), ProjectFile(virtual_env="", python_path=[])
    else:
        return None
    if prefers_cache and overrides.cache is None:
        overrides = structs.replace(overrides, cache=settings.cache is not False)
    project = Project(
        root=str(root), manifests=manifests, import_paths=modules, overrides=overrides
    )
    project.file = str(root / file.name) if file else ""
    project.settings = _with_overrides(_resolved(settings, root, modules), overrides)
    project.profile = _profile_in_force(project)
    _check(project)
    return project


def _default_environment(root: Path, modules: list[str]) -> str:
    """Hera's steps get the one under which their file was loaded, since they may import Hera."""
    if found := find_virtual_env(Path(modules[0]) if modules else root):
        return str(found)
    if not modules or sys.prefix == sys.base_prefix:
        return ""
    from tiphys.spec.hera.loader.offline import has_hera

    return sys.prefix if has_hera() else ""


def _working_tree(manifests: list[str], modules: list[str]) -> Path | None:
    found = working_tree_of(Path(manifests[0])) if manifests else None
    return found or (Path(modules[0]) if modules else None)


def _resolved(settings: ProjectFile, root: Path, modules: list[str]) -> ProjectFile:
    def absolute(path: str) -> str:
        return os.path.realpath(root / os.path.expanduser(path)) if path else ""

    def mapped(paths: dict[str, str]) -> dict[str, str]:
        return {name: absolute(path) for name, path in paths.items()}

    def environment(own: E) -> E:
        mounts = [
            each._replace(source=absolute(each.source)) for each in map(parse_mount, own.mounts)
        ]
        return structs.replace(
            own,
            virtual_env=own.virtual_env and absolute(own.virtual_env),
            python_path=own.python_path and [*map(absolute, own.python_path)],
            path=[*map(absolute, own.path)],
            mounts=[*map(str, mounts)],
        )

    if settings.virtual_env is None:
        settings = structs.replace(settings, virtual_env=_default_environment(root, modules))
    if settings.python_path is None:
        has_src = (root / "src").is_dir() and not (root / "src/__init__.py").exists()
        folders = dict.fromkeys([*modules, str(root), *([f"{root}/src"] if has_src else [])])
        settings = structs.replace(settings, python_path=[*folders])
    images = {
        name: structs.replace(
            environment(image),
            working_dir=image.working_dir and os.path.normpath(root / image.working_dir),
        )
        for name, image in settings.images.items()
    }
    sources = {
        field: {
            name: {key: structs.replace(s, file=absolute(s.file)) for key, s in entries.items()}
            for name, entries in getattr(settings, field).items()
        }
        for field in ("secrets", "config_maps")
    }
    return structs.replace(
        environment(settings),
        files=[*map(absolute, settings.files)],
        images=images,
        volumes=mapped(settings.volumes),
        buckets=mapped(settings.buckets),
        urls=mapped(settings.urls),
        stubs={
            name: structs.replace(stub, artifacts=mapped(stub.artifacts))
            for name, stub in settings.stubs.items()
        },
        **sources,
    )


def _with_overrides(settings: ProjectFile, overrides: Overrides) -> ProjectFile:
    inherited = {name: os.environ[name] for name in settings.inherit_env if name in os.environ}
    return structs.replace(
        settings,
        env=settings.env | inherited | overrides.env,
        mounts=[*settings.mounts, *overrides.mounts],
        cache=settings.cache if overrides.cache is None else overrides.cache,
    )


def _profile_in_force(project: Project) -> Profile:
    profiles, name, flags = (
        project.settings.profiles,
        project.overrides.profile,
        project.overrides.limits,
    )
    if name and name not in profiles:
        where = (
            os.path.relpath(project.file) if project.file else f"a {FILE_NAME}, and there is none"
        )
        message = f"the profile '{name}' must be in {where}"
        raise InvalidInput(Problem(message, suggestion=did_you_mean(name, profiles)))
    profile = profiles.get(name or "default", Profile())
    return structs.replace(
        profile,
        cpus=flags.cpus or profile.cpus,
        memory=flags.memory or profile.memory,
        jobs=flags.jobs or profile.jobs,
    )


def _check(project: Project) -> None:
    settings, messages = project.settings, []
    if settings.runner not in ("", *WISHES):
        messages.append(f"runner: '{settings.runner}' is not one of {', '.join(WISHES)}")
    wanted = [("files", path) for path in settings.files]
    for each in (settings, *settings.images.values()):
        wanted += [("mounts", parse_mount(mount).source) for mount in each.mounts]
        wanted += [("virtualEnv", f"{each.virtual_env}/bin")] if each.virtual_env else []
    messages += (f"{key}: there is no {path}" for key, path in wanted if not os.path.exists(path))
    if messages:
        position = Position(os.path.relpath(project.file)) if project.file else None
        raise InvalidInput(Problem(each, position=position) for each in dict.fromkeys(messages))
