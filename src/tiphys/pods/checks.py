"""What Kubernetes would refuse in a pod, for the runners that have no API server to ask."""

import re

from tiphys.base.errors import InvalidStep
from tiphys.pods.build import all_containers
from tiphys.spec.types.base import KubeObject

_CONTAINER_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}")


def check_pod_spec(spec: KubeObject) -> None:
    """Raises InvalidStep."""
    containers = all_containers(spec)
    names = [str(container.get("name") or "") for container in containers]
    for name in names:
        if not _CONTAINER_NAME.fullmatch(name):
            raise InvalidStep(f"{name!r} is not a valid name for a container")
    if len(set(names)) < len(names):
        raise InvalidStep("two containers of the step have the same name")
    volumes = {volume.get("name"): volume for volume in spec["volumes"]}
    for container in containers:
        for mount in container.get("volumeMounts") or ():
            _check_mount(mount, volumes.get(mount.get("name"), {}))


def check_path_in_volume(path: str) -> None:
    if not path or path.startswith("/") or ".." in path.split("/"):
        raise outside_volume(path)


def outside_volume(path: str) -> InvalidStep:
    return InvalidStep(f"{path!r} must be a relative path that stays inside its volume")


def _check_mount(mount: KubeObject, volume: KubeObject) -> None:
    name = mount.get("name") or ""
    if not (mount.get("mountPath") or "").strip("/"):
        raise InvalidStep(f"volume '{name}' needs a mountPath below /")
    if part := mount.get("subPath"):
        check_path_in_volume(part)
    for source in (volume.get("projected") or {}).get("sources") or [volume]:
        for kind in ("configMap", "secret", "downwardAPI"):
            for item in (source.get(kind) or {}).get("items") or ():
                check_path_in_volume(item.get("path") or "")
    host_path = volume.get("hostPath")
    if host_path is not None and not str(host_path.get("path") or "").startswith("/"):
        raise InvalidStep(f"volume '{name}': hostPath needs an absolute path")
