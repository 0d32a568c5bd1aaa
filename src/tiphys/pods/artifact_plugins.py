"""The containers of artifact plugins, which run beside those of ours that move artifacts.

Each is Kubernetes' own kind of sidecar. The kubelet therefore starts it before `init`, and stops it
only after `wait` has ended, even in a pod that is being killed.
"""

from collections.abc import Iterable, Mapping

from tiphys.base.errors import PortError
from tiphys.pods import own_containers as own
from tiphys.pods.files import add_mounts, add_variables
from tiphys.spec.config.settings import Config
from tiphys.spec.locations import (
    PLUGIN_CONTAINER,
    PLUGIN_SOCKET,
    PLUGINS_FOLDER,
    completed,
    is_located,
    plugin_timeout_variable,
)
from tiphys.spec.strategic_merge import merge_patch
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.base import KubeObject


class UnknownDriver(PortError):
    def __init__(self, name: str) -> None:
        super().__init__(f"artifact driver {name} not found in the setting artifactDrivers")
        self.name = name


def plugins_of(
    artifacts: Iterable[ArtifactLocation], repository: ArtifactLocation | None
) -> list[str]:
    places = (completed(each, repository) if is_located(each) else repository for each in artifacts)
    return [each.plugin.name for each in places if each and each.plugin and each.plugin.name]


class ArtifactPlugins:
    """The plugins of one pod."""

    def __init__(
        self,
        config: Config,
        installation: own.Installation,
        pod: KubeObject,
        patches: Mapping[str, KubeObject],
    ) -> None:
        self._drivers = {each.name: each for each in config.artifact_drivers}
        self._base = own.executor_container(installation, config)
        self._pod, self._patches = pod, patches
        self.containers: dict[str, KubeObject] = {}

    def serve(self, client: KubeObject, names: Iterable[str]) -> None:
        """Let a container of ours, whose securityContext is settled, reach these plugins."""
        for name in dict.fromkeys(names):
            mount = {"name": PLUGIN_CONTAINER + name, "mountPath": f"{PLUGINS_FOLDER}/{name}"}
            if name not in self.containers:
                self.containers[name] = self._container(name, mount, client)
                own.add_volume(self._pod, {"name": mount["name"], "emptyDir": {}})
            add_mounts(client, [mount])
            if seconds := self._drivers[name].connection_timeout_seconds:
                add_variables(
                    client, [{"name": plugin_timeout_variable(name), "value": str(seconds)}]
                )

    def start_first(self) -> None:
        if self.containers:
            others = self._pod.get("initContainers") or ()
            self._pod["initContainers"] = [*self.containers.values(), *others]

    def _container(self, name: str, mount: KubeObject, client: KubeObject) -> KubeObject:
        if (driver := self._drivers.get(name)) is None:
            raise UnknownDriver(name)
        container: KubeObject = self._base | {
            "image": driver.image,
            "args": [f"{mount['mountPath']}/{PLUGIN_SOCKET}"],
            "securityContext": own.reachable_by(client, self._pod),
        }
        container = merge_patch(container, self._patches.get(name, {}))
        container = container | {"name": PLUGIN_CONTAINER + name, "restartPolicy": "Always"}
        if (container.get("securityContext") or {}).get("readOnlyRootFilesystem"):
            own.add_scratch(container, self._pod)
        add_mounts(container, [mount])
        add_variables(container, [{"name": "ARGO_CONTAINER_NAME", "value": container["name"]}])
        return container
