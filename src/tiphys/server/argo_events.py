"""Argo Events' kinds. No Store has them, so they are read and written with the caller's token."""

from typing import Any, ClassVar

import msgspec

from tiphys.base.errors import NotFound
from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import KubeClient
from tiphys.server.http.routing import Call
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import Resource


class EventsObject(Resource):
    """Its spec is Argo Events' own to read, so it stays plain JSON."""

    key: ClassVar[str]  # It holds the object in a request, and begins its field in a log.
    path: ClassVar[str]
    filters: ClassVar[tuple[str, ...]]  # The fields of a log's entry that a request selects by.
    details: ClassVar[tuple[str, ...]] = ()  # Their other fields.

    spec: dict[str, Any] = {}

    @classmethod
    def api(cls) -> Api:
        return Api(API_VERSION, f"{cls.__name__.lower()}s")

    @classmethod
    def pod_label(cls) -> str:
        return f"{cls.__name__.lower()}-name"


class EventSource(EventsObject):
    key, path, filters = "eventSource", "event-sources", ("eventSourceType", "eventName")


class Sensor(EventsObject):
    key, path, filters = "sensor", "sensors", ("triggerName",)
    details = ("dependencyName", "eventContext")


KINDS: dict[str, type[EventsObject]] = {"EventSource": EventSource, "Sensor": Sensor}


def namespace_of(call: Call) -> str:
    return call.namespace or call.site.managed_namespace


def cluster_of(call: Call) -> KubeClient:
    if call.caller.cluster is None:
        raise NotFound("one machine has no sensors or event sources: Argo Events needs a cluster")
    return call.caller.cluster


async def client_for(call: Call, verb: str, resource: str, name: str = "") -> KubeClient:
    client = cluster_of(call)
    await call.caller.require(verb, resource, namespace_of(call), name)
    return client


async def get_object(call: Call, kind: type[Resource], namespace: str, name: str) -> Resource:
    """A stored object of any kind, ours or Argo Events'."""
    if not issubclass(kind, EventsObject):
        return await call.caller.store.get(kind, namespace, name)
    return msgspec.json.decode(await cluster_of(call).get(kind.api(), namespace, name), type=kind)


async def update_object(call: Call, resource: Resource) -> Resource:
    """Raises Conflict unless it has the stored version."""
    if not isinstance(resource, EventsObject):
        return await call.backend.update(resource)
    client, metadata = cluster_of(call), resource.metadata
    place = (resource.api(), metadata.namespace, metadata.name)
    # Its status stays, also where its CRD does not keep that apart.
    written = msgspec.json.decode(await client.get(*place)) | msgspec.to_builtins(resource)
    return msgspec.json.decode(await client.replace(*place, written), type=type(resource))
