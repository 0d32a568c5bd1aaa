"""What a project puts in the place of a container's image."""

import os

from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.local.detection import ENGINES, why_unavailable
from tiphys.local.runner.files.view import Mount
from tiphys.local.runner.isolations.isolation import Draft, Isolation, Setting
from tiphys.pods.build import all_containers
from tiphys.spec.project.matching import parse_mount, stand_in_for
from tiphys.spec.project.types import ImageStandIn, Project
from tiphys.spec.types.base import KubeObject


def environment_for(image: str, project: Project) -> ImageStandIn:
    """The image's entry, with what the file says of all images. Its `env` is only its own."""
    settings = project.settings
    own = stand_in_for(image, settings) or ImageStandIn()
    return structs.replace(
        own,
        virtual_env=settings.virtual_env if own.virtual_env is None else own.virtual_env,
        python_path=settings.python_path if own.python_path is None else own.python_path,
        path=[*own.path, *settings.path],
        mounts=[*settings.mounts, *own.mounts],
    )


def program_folders(environment: ImageStandIn) -> list[str]:
    programs = [f"{environment.virtual_env}/bin"] if environment.virtual_env else []
    return [*environment.path, *programs]


def runs_without_images(pod: KubeObject, project: Project) -> bool:
    entries = [stand_in_for(c.get("image") or "", project.settings) for c in all_containers(pod)]
    return bool(entries) and all(each and each.needs_no_image for each in entries)


def runner_for(pod: KubeObject, project: Project, runner: str) -> str:
    """A step whose images all map to this machine's programs has no use for a container engine."""
    if runner not in ENGINES or not runs_without_images(pod, project):
        return runner
    if reason := why_unavailable("sandbox"):
        raise PortError(
            f"the project runs this step with this machine's programs, and the sandbox is not"
            f" available ({reason}); use --runner host, or map its image to another image"
        )
    return "sandbox"


def apply_to_pod(pod: KubeObject, project: Project) -> dict[str, ImageStandIn]:
    """Change its containers, and return the environment of each by its name."""
    environments = {}
    for container in all_containers(pod):
        image = container.get("image") or ""
        environments[container.get("name", "")] = environment_for(image, project)
        if own := stand_in_for(image, project.settings):
            _replace_image(container, own, project.root)
        given = project.settings.env
        container["env"] = [
            *({"name": name, "value": value.replace("$", "$$")} for name, value in given.items()),
            *(each for each in container.get("env") or () if each.get("name") not in given),
        ]
    return environments


def _replace_image(container: KubeObject, own: ImageStandIn, root: str) -> None:
    container["image"] = own.image or container.get("image")
    if not container.get("command"):
        arguments = container.get("args") or own.args
        if own.command:
            container["command"], container["args"] = own.command, arguments
        elif not own.image:
            container["command"], container["args"] = arguments[:1], arguments[1:]
        else:
            container["args"] = arguments
    folder = own.working_dir or (root if own.needs_no_image else "")
    if folder and not container.get("workingDir"):
        container["workingDir"] = folder


def give_environment(
    setting: Setting, draft: Draft, isolation: Isolation, project: Project, own: ImageStandIn
) -> None:
    """Show the container the project's folders, and put them on its search paths."""
    is_in_image = setting.record.runner in ENGINES
    variables = draft.container["env"] = own.env | draft.container["env"]
    # An image sees nothing of this machine unless the user has allowed a file that says so.
    if project.file or (own.python_path and not is_in_image):
        search = {"PYTHONPATH": own.python_path or []}
        draft.project_folders = [project.root, *search["PYTHONPATH"]]
        if not is_in_image:
            search["PATH"] = program_folders(own)
            draft.project_folders += [*own.path, *filter(None, [own.virtual_env])]
            if own.virtual_env:
                variables["VIRTUAL_ENV"] = own.virtual_env
        isolation.show_folders(draft, draft.project_folders)
        present = isolation.inherited(setting, draft) | variables
        for name, folders in search.items():
            if folders:
                variables[name] = os.pathsep.join(filter(None, [*folders, present.get(name)]))
        # Python would take a module's bytecode for current after an edit within the same second.
        variables.setdefault("PYTHONDONTWRITEBYTECODE", "1")
    for source, path, mode in map(parse_mount, own.mounts):
        if not os.path.exists(source):
            raise PortError(f"cannot mount {source} at {path}: there is no such file or folder")
        if mode == "private":
            isolation.give_private_copy(draft, path, source)
        else:
            draft.view.mount(path, Mount(source, read_only=mode == "ro"))
