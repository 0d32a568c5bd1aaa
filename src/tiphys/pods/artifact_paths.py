"""How artifacts pass between the user's containers and ours."""

import posixpath

from tiphys.pods.files import add_mounts, add_variables
from tiphys.pods.own_containers import add_volume
from tiphys.pods.plan import COPIES_FOLDER
from tiphys.spec.locations import is_located
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import KubeObject

_INPUTS_VOLUME = "input-artifacts"
_INPUTS_FOLDER = "/argo/inputs/artifacts"
_MIRROR_FOLDER = "/mainctrfs"  # Our containers see the main container's volumes below it.


def wanted_inputs(artifacts: list[Artifact]) -> list[Artifact]:
    return [each for each in artifacts if each.path and (is_located(each) or not each.optional)]


def route_inputs(
    artifacts: list[Artifact], init: KubeObject, main: KubeObject, pod: KubeObject
) -> tuple[dict[str, str], list[KubeObject]]:
    """Where `init` puts each input, by name, and the mounts that show them to the step.

    One whose path is on a volume of the user's is written there. Any other gets a mount.
    """
    places, mounts = {}, []
    for artifact in artifacts:
        path = _clean(artifact.path)
        if mount := _mount_holding(path, main):
            _mirror(mount, main, init)
            places[artifact.name] = _MIRROR_FOLDER + path
        else:
            places[artifact.name] = f"{_INPUTS_FOLDER}/{artifact.name}"
            mounts.append({"name": _INPUTS_VOLUME, "mountPath": path, "subPath": artifact.name})
    if mounts:
        add_volume(pod, {"name": _INPUTS_VOLUME, "emptyDir": {}})
        add_mounts(init, [{"name": _INPUTS_VOLUME, "mountPath": _INPUTS_FOLDER}])
    return places, mounts


def share_inputs(pod: KubeObject, helper: KubeObject, main: KubeObject) -> None:
    """For a worker, which copies each step's inputs to their paths, since it cannot mount them."""
    add_volume(pod, {"name": _INPUTS_VOLUME, "emptyDir": {}})
    add_mounts(helper, [{"name": _INPUTS_VOLUME, "mountPath": _INPUTS_FOLDER}])
    add_mounts(main, [{"name": _INPUTS_VOLUME, "mountPath": _INPUTS_FOLDER, "readOnly": True}])


def route_outputs(
    artifacts: list[Artifact], helper: KubeObject, main: KubeObject, user_mounts: list[KubeObject]
) -> tuple[dict[str, str], list[str]]:
    """Where the helper finds the step's paths, and those that the launcher must copy for it."""
    as_written = main | {"volumeMounts": user_mounts}
    places = {"/": COPIES_FOLDER}
    copies: list[str] = []
    for path in sorted({posixpath.normpath(each.path) for each in artifacts if each.path}):
        if not _mount_holding(path, as_written):
            if not any(_is_within(path, copied) for copied in copies):
                copies.append(path)
            if not path.startswith("/"):
                places[path] = COPIES_FOLDER + _clean(path)
            continue
        # All of them, since a link may lead from one to another.
        for mount in user_mounts:
            places[_clean(mount["mountPath"])] = _mirror(mount, main, helper)
    return places, copies


def _clean(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _mount_holding(path: str, container: KubeObject) -> KubeObject | None:
    holding = [
        mount
        for mount in container.get("volumeMounts") or ()
        if _is_within(path, _clean(mount.get("mountPath", "")))
    ]
    return max(holding, key=lambda mount: len(mount.get("mountPath", "")), default=None)


def _mirror(mount: KubeObject, main: KubeObject, ours: KubeObject) -> str:
    path = _MIRROR_FOLDER + _clean(mount.get("mountPath", ""))
    kept = {name: mount[name] for name in ("name", "subPath", "subPathExpr") if name in mount}
    add_mounts(ours, [kept | {"mountPath": path}])
    if expression := mount.get("subPathExpr"):
        variables = main.get("env") or ()
        add_variables(ours, [each for each in variables if f"$({each.get('name')})" in expression])
    return path
