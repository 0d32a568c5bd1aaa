"""The two sides of a switch: one installation of Argo, and the Tiphys that stands in for it."""

from msgspec import Struct

from tiphys.base.errors import BadUsage, NotFound
from tiphys.installation import manifests
from tiphys.installation.manifests import Scope
from tiphys.installation.programs import Program, Role, find_programs
from tiphys.kube.client.client import KubeClient


class Sides(Struct, frozen=True):
    scope: Scope
    argo: dict[Role, Program]  # It always has a controller.
    tiphys: dict[Role, Program]  # Those that are installed.
    rivals: list[Program]  # Other controllers that are up, and would run the same workflows.

    @property
    def gitops_tool(self) -> str:
        programs = (*self.argo.values(), *self.tiphys.values())
        return next(filter(None, (each.deployment.gitops_tool for each in programs)), "")

    @property
    def is_ours_to_install(self) -> bool:
        """Whoever installed Tiphys with Helm or the like keeps it as they made it."""
        if (controller := self.tiphys.get("controller")) is None:
            return True
        fields = controller.deployment.manifest["metadata"].get("managedFields", ())
        return controller.deployment.name == manifests.CONTROLLER and any(
            (each["manager"], each["operation"]) == ("tiphys", "Apply") for each in fields
        )


async def find_sides(client: KubeClient, namespace: str, instance_id: str) -> Sides:
    """An empty `namespace` or `instance_id` takes any, as long as only one Argo is left."""
    programs = await find_programs(client, namespace or "argo")
    found = [each for each in programs if each.is_argo and each.role == "controller"]
    found = [each for each in found if namespace in ("", each.scope.namespace)]
    found = [each for each in found if each.scope.instance_id == instance_id] or (
        [] if instance_id else found
    )
    if not found:
        place = f"the namespace {namespace}" if namespace else "the cluster"
        raise NotFound(f"{place} has no Deployment of Argo's workflow-controller")
    if len(found) > 1:
        names = ", ".join(_describe(each) for each in found)
        raise BadUsage(f"There are several of Argo's controllers: {names}. Choose one.")
    [controller] = found
    scope = controller.scope
    # A server may be told of fewer namespaces than its controller.
    beside = [
        each
        for each in programs
        if (each.scope.namespace, each.scope.instance_id) == (scope.namespace, scope.instance_id)
    ]
    argo = {each.role: each for each in beside if each.is_argo} | {controller.role: controller}
    tiphys = {each.role: each for each in beside if not each.is_argo}
    rivals = [
        each
        for each in programs
        if each.role == "controller" and each not in beside and each.scope.overlaps(scope)
    ]
    strays = [
        each
        for each in programs
        if (each.deployment.namespace, each.deployment.name)
        == (scope.namespace, manifests.CONTROLLER)
        and not tiphys
    ]
    return Sides(scope, argo, tiphys, [*strays, *(r for r in rivals if r.deployment.replicas)])


def _describe(controller: Program) -> str:
    scope = controller.scope
    instance = f" --instanceid {scope.instance_id}" if scope.instance_id else ""
    return f"{controller.deployment.name} (-n {scope.namespace}{instance})"
