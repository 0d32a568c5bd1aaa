"""The command of a container that leaves it to its image."""

from collections.abc import Mapping

from tiphys.base.errors import PortError
from tiphys.spec.config.settings import Config, Image
from tiphys.spec.types.base import KubeObject


class UnknownEntrypoint(PortError):
    """The launcher must be told what the image runs. Look that up, and lay the pod out again."""

    def __init__(self, image: str, spec: KubeObject) -> None:
        super().__init__(f"the entrypoint of {image} is not known")
        self.image = image
        self.account: str = spec.get("serviceAccountName") or "default"
        self.pull_secrets = [each.get("name", "") for each in spec.get("imagePullSecrets") or ()]


def settle_command(
    container: KubeObject,
    spec: KubeObject,
    config: Config,
    images: Mapping[str, Image],
    *,
    is_launched: bool,
) -> None:
    if container.get("command"):
        return
    name = container.get("image", "")
    image = config.images.get(name) or images.get(name)
    if image is None:
        if is_launched:
            raise UnknownEntrypoint(name, spec)
        return  # The kubelet knows.
    arguments = image.cmd if container.get("args") is None else container["args"]
    if words := [*image.entrypoint, *arguments]:
        container["command"], container["args"] = words[:1], words[1:]
    elif is_launched:
        raise PortError(f"container {container['name']} has no command, nor has image {name}")
