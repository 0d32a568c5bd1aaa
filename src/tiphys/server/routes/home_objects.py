"""`tiphys apply --server`: the kinds that Argo's API leaves to kubectl, which one machine lacks."""

from tiphys.operations.requests import Refused
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes import objects
from tiphys.spec.types.kinds import ConfigMap, Resource, Secret, WorkflowEventBinding

routes = Routes()


def _add_kind(kind: type[Resource]) -> None:
    path = f"/tiphys/v1/objects/{{namespace}}/{kind.__name__.lower()}s"

    @routes.add("POST", path)
    @routes.add("PUT", path)
    async def write(call: Call) -> Resource:
        if call.site.is_cluster:
            raise Refused(f"on a cluster, store a {kind.__name__} with kubectl or with --kube")
        resource, _ = await objects.object_in(call, "object", kind)
        store = call.backend.create if call.request.method == "POST" else call.backend.update
        return kind(metadata=(await store(resource)).metadata)


for _kind in (ConfigMap, Secret, WorkflowEventBinding):
    _add_kind(_kind)
