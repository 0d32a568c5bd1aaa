"""Executor plugins: servers that run beside a plugin step."""

from collections.abc import Sequence

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.pods import own_containers as own
from tiphys.pods.build import RUN_FOLDER
from tiphys.pods.files import add_mounts
from tiphys.ports.task import Plugin
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import ConfigMap
from tiphys.spec.types.workflow_spec import ExecutorPlugin
from tiphys.spec.yaml.reading import parse_yaml


class PluginSidecar(Struct, frozen=True):
    name: str
    container: KubeObject
    has_account: bool = False  # It gets the token of the account `<name>-executor-plugin`.


def from_config_map(config_map: ConfigMap) -> PluginSidecar:
    name = config_map.metadata.name.removesuffix("-executor-plugin")
    try:
        container = parse_yaml(config_map.data.get("sidecar.container", ""))
    except InvalidInput as error:
        raise PortError(f"executor plugin {name}: {error}") from None
    has_account = config_map.data.get("sidecar.automountServiceAccountToken") == "true"
    return _checked(PluginSidecar(name, container, has_account))


def from_workflow(plugin: ExecutorPlugin) -> PluginSidecar:
    name = plugin.metadata.name if plugin.metadata else ""
    sidecar = plugin.spec.sidecar if plugin.spec else None
    if sidecar is None:
        raise PortError(f"executor plugin {name} has no sidecar")
    return _checked(PluginSidecar(name, sidecar.container, sidecar.automount_service_account_token))


def _checked(plugin: PluginSidecar) -> PluginSidecar:
    try:
        if plugin.container["name"] and int(plugin.container["ports"][0]["containerPort"]):
            return plugin
    except (LookupError, TypeError, ValueError):
        pass
    raise PortError(f"executor plugin {plugin.name} needs a container with a name and a port")


def add_plugins(sidecars: Sequence[PluginSidecar], pod: KubeObject) -> list[Plugin]:
    """Add the sidecars to the pod, and say how the executor reaches them."""
    plugins = []
    for index, sidecar in enumerate(sidecars):
        container = dict(sidecar.container)
        name, port = container["name"], container["ports"][0]["containerPort"]
        # Each sees only its own token, at /var/run/argo/token.
        add_mounts(container, [own.RUN_MOUNT | {"subPath": name, "readOnly": True}])
        if sidecar.has_account:
            source = own.account_secret(f"{sidecar.name}-executor-plugin")
            own.mount_account(container, pod, source, f"plugin-token-{index}")
        pod["containers"].append(container)
        pod["automountServiceAccountToken"] = False  # A plugin does not get the workflow's rights.
        plugins.append(Plugin(name, f"http://localhost:{port}", f"{RUN_FOLDER}/{name}/token"))
    return plugins
