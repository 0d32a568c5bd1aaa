"""A pod's volumes, as folders of this machine."""

import os
import stat
from collections.abc import Iterator

from tiphys.base.errors import PortError
from tiphys.local.runner.files.folders import WorkflowFolders, file_name, share_folder, write_file
from tiphys.local.runner.files.view import Mount
from tiphys.local.runner.kubelet.downward import field_value, resource_value
from tiphys.local.runner.kubelet.environment import expand
from tiphys.local.runner.kubelet.sources import Sources
from tiphys.local.supervisor.jobs import is_within
from tiphys.pods.checks import check_path_in_volume, outside_volume
from tiphys.ports.runner import Step
from tiphys.spec.project.matching import folder_for
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import KubeObject

_SCRATCH_KINDS = ("emptyDir", "ephemeral")
_FILE_KINDS = ("configMap", "secret", "downwardAPI", "projected")
SUPPORTED_KINDS = (*_SCRATCH_KINDS, *_FILE_KINDS, "persistentVolumeClaim", "hostPath")

_HOST_PATH_TYPES = {
    "Directory": stat.S_ISDIR,
    "DirectoryOrCreate": stat.S_ISDIR,
    "File": stat.S_ISREG,
    "FileOrCreate": stat.S_ISREG,
    "Socket": stat.S_ISSOCK,
    "CharDevice": stat.S_ISCHR,
    "BlockDevice": stat.S_ISBLK,
}


def kind_of(volume: KubeObject) -> str:
    kinds = (field for field, value in volume.items() if field != "name" and value is not None)
    return next(kinds, "emptyDir")


class Volumes:
    """Makes each volume when it is first mounted."""

    def __init__(
        self,
        step: Step,
        pod: KubeObject,
        sources: Sources,
        folders: WorkflowFolders,
        folder: str,
        project: Project | None,
    ) -> None:
        self._project = project
        self._step, self._pod, self._sources = step, pod, sources
        self._folders, self._folder = folders, folder
        self._made: dict[str, Mount] = {}

    def mounts_of(self, container: KubeObject, variables: dict[str, str]) -> dict[str, Mount]:
        if container.get("volumeDevices"):
            raise PortError("volumeDevices are not available on one machine")
        mounts = {}
        for use in container.get("volumeMounts") or ():
            name, path = use.get("name") or "", use["mountPath"]
            if name not in self._made:
                self._made[name] = self._make(name)
            volume = self._made[name]
            part = use.get("subPath") or expand(use.get("subPathExpr") or "", variables)
            source = _sub_path(volume.source, part) if part else volume.source
            mounts[path] = Mount(source, volume.read_only or bool(use.get("readOnly")))
        return mounts

    def _make(self, name: str) -> Mount:
        volume = next(each for each in self._pod["volumes"] if each.get("name") == name)
        kind = kind_of(volume)
        details = volume.get(kind) or {}
        if self._project and (path := folder_for(volume, self._project.settings)):
            is_read_only = kind in _FILE_KINDS or bool(details.get("readOnly"))
            return Mount(_host_path(name, {"path": path}), is_read_only)
        if kind not in SUPPORTED_KINDS:
            raise PortError(
                f"volume '{name}': {kind} volumes are not available on one machine;"
                " give it a folder under `volumes` in tiphys.yaml"
            )
        if kind == "hostPath":
            return Mount(_host_path(name, details))
        if kind == "persistentVolumeClaim":
            claim = self._claim(details.get("claimName") or "")
            return Mount(share_folder(claim), bool(details.get("readOnly")))
        folder = share_folder(f"{self._folder}/volumes/{file_name(name)}")
        if kind in _SCRATCH_KINDS:
            return Mount(folder)
        for source in details.get("sources") or () if kind == "projected" else [volume]:
            for path, content, mode in self._files(source):
                target = _inside(folder, path)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                write_file(target, content, _mode(mode, details.get("defaultMode")))
        return Mount(folder, read_only=True)

    def _claim(self, name: str) -> str:
        """One that the workflow does not make is shared by its namespace, and never removed."""
        if any(claim_name(claim) == name for claim in self._step.claims):
            return self._folders.of_claim(name)
        shared = f"{self._folders.home}/claims"
        os.makedirs(shared, mode=0o700, exist_ok=True)
        return f"{shared}/{file_name(self._step.workflow.namespace)}/{file_name(name)}"

    def _files(self, source: KubeObject) -> Iterator[tuple[str, bytes, int | None]]:
        kind = kind_of(source)
        details = source.get(kind) or {}
        items = details.get("items") or ()
        if kind == "downwardAPI":
            for item in items:
                if field := item.get("fieldRef"):
                    text = field_value(field.get("fieldPath") or "", self._step, self._pod)
                else:
                    text = resource_value(item.get("resourceFieldRef") or {}, {}, self._pod)
                yield item.get("path") or "", text.encode(), item.get("mode")
            return
        if kind not in ("configMap", "secret"):
            raise PortError(f"a projected volume's {kind} is not available on one machine")
        yield from self._sources.files("secret" if kind == "secret" else "configmap", details)


def claim_name(claim: KubeObject) -> str:
    return str((claim.get("metadata") or {}).get("name") or "")


def _mode(own: int | None, default: int | None) -> int:
    return next(mode for mode in (own, default, 0o644) if mode is not None) & 0o777


def _inside(folder: str, path: str) -> str:
    check_path_in_volume(path)
    # A step may have left a link in a claim, to lead the next one out of it.
    real = os.path.realpath(os.path.join(folder, path))
    if not is_within(real, os.path.realpath(folder)):
        raise outside_volume(path)
    return real


def _sub_path(volume: str, part: str) -> str:
    return share_folder(_inside(volume, part))


def _host_path(name: str, details: KubeObject) -> str:
    path, wanted = str(details["path"]), details.get("type") or ""
    if not os.path.exists(path):
        if wanted in ("", "DirectoryOrCreate"):
            os.makedirs(path, exist_ok=True)
        elif wanted == "FileOrCreate":
            write_file(path, b"")
    is_right = _HOST_PATH_TYPES.get(wanted)
    if wanted and not (is_right and os.path.exists(path) and is_right(os.stat(path).st_mode)):
        raise PortError(f"volume '{name}': hostPath type check failed: {path} is not a {wanted}")
    return path
