"""The ConfigMap through which `tiphys migrate` and the controller speak of a switch."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from tiphys.base.errors import NotFound, PortError
from tiphys.kube.client.apis import CONFIG_MAPS
from tiphys.kube.client.client import KubeClient
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import ConfigMap

FORMAT = "1"

LEADING = "leading"
STANDING_BY = "standing-by"  # Argo has all that it needs from us, and we have its archive.


class SwitchRecord(Struct, frozen=True):
    argo: str  # The Deployment of Argo's controller. Tiphys leads only while that has no pod.
    state: str = ""  # The controller writes this and the next.
    waiting_for: str = ""
    resource_version: str = ""

    def manifest(self, namespace: str, instance_id: str) -> KubeObject:
        metadata = {"name": record_name(instance_id), "namespace": namespace}
        data = {"format": FORMAT, "argo": self.argo} | ({"state": self.state} if self.state else {})
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def record_name(instance_id: str) -> str:
    return "-".join(filter(None, ["tiphys-switch", instance_id]))


async def read_record(client: KubeClient, namespace: str, instance_id: str) -> SwitchRecord | None:
    name = record_name(instance_id)
    with suppress(NotFound):
        stored = msgspec.json.decode(await client.get(CONFIG_MAPS, namespace, name), type=ConfigMap)
        data = stored.data
        if data.get("format") != FORMAT or not data.get("argo"):
            raise PortError(f"the ConfigMap {name} needs `format: '{FORMAT}'` and a name as `argo`")
        version = stored.metadata.resource_version
        return SwitchRecord(
            data["argo"], data.get("state", ""), data.get("waitingFor", ""), version
        )
    return None
