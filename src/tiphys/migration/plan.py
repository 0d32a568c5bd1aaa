"""The stages of a switch and of the way back.

A plan is drawn from the cluster as it is, and holds no change that has been made. So a command that
was interrupted goes on by being run again.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.installation.applying import why_not_ready
from tiphys.installation.deployment import NO_ELECTION, Deployment, is_held_by, read_lease
from tiphys.installation.programs import Program, Role, programs_in
from tiphys.kube.client.apis import PODS, SERVICES
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_objects, list_pages
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.election.lease import lease_name
from tiphys.migration import changes, record
from tiphys.migration.changes import Apply, Change, Edit
from tiphys.migration.sides import Sides
from tiphys.operations.written import listed
from tiphys.pods.for_argo import held_pods
from tiphys.spec.types.base import KubeObject


async def _nothing() -> str:
    return ""


class Stage(Struct, frozen=True):
    title: str
    changes: list[Change]
    waiting_for: Callable[[], Awaitable[str]] = _nothing
    waits_for_steps: bool = False  # It takes as long as they do, and nothing after it may begin.


class Planner:
    def __init__(self, client: KubeClient, sides: Sides) -> None:
        self._client, self._sides, self._scope = client, sides, sides.scope
        self._argo = sides.argo["controller"]

    async def switch(self, objects: list[KubeObject]) -> list[Stage]:
        """`objects` are those to install. There are none if the Tiphys that is there will do."""
        installed = {role: each.deployment for role, each in self._sides.tiphys.items()}
        ours = installed | {each.role: each.deployment for each in programs_in(objects)}
        starting: list[Change] = [*map(Apply, objects)]
        starting += [_scale_up(each) for each in installed.values() if not each.replicas]
        names = [each.name for each in ours.values()]
        argo = self._argo.deployment
        return [
            Stage(
                "Start Tiphys, which stands by and copies Argo's archive",
                [*await self._record(), *starting],
                partial(self._until_standing_by, names),
            ),
            Stage(
                "Stop Argo's controller, so that Tiphys takes over its workflows and pods",
                [_scale_down(argo)] if argo.replicas else [],
                partial(self._until_leading, ours["controller"]),
            ),
            Stage("Point Argo's Services at Tiphys", await self._services_to_us(ours)),
        ]

    async def back(self) -> list[Stage]:
        controller, server = self._sides.tiphys.get("controller"), self._sides.tiphys.get("server")
        argo = self._argo.deployment
        if controller is None:
            raise PortError(f"Tiphys is not installed beside {argo}, so there is no way to go back")
        if not controller.deployment.elects:
            raise PortError(
                f"{controller.deployment} has its leader election off, so Argo could not wait for "
                "it. Remove LEADER_ELECTION_DISABLE there first"
            )
        starting = await self._record()
        # Even a Tiphys that was stopped must run once more, unless Argo has all already.
        is_up = bool(controller.deployment.replicas)
        runs = is_up or not argo.replicas or bool(await self._until_drained())
        if runs and not is_up:
            starting.append(_scale_up(controller.deployment))
        services = [each for each in await self._services() if _was_pointed_at_us(each)]
        pointing = [Edit(each, "restore the selector", changes.point_back) for each in services]
        return [
            Stage(
                "Have Tiphys follow Argo's Deployment",
                starting,
                self._until_following if runs else _nothing,
            ),
            Stage(
                "Start Argo's controller, to which Tiphys hands the workflows and the archive",
                [] if argo.replicas else [self._start_argo()],
                partial(self._until_handed_back, runs),
                waits_for_steps=True,
            ),
            Stage("Point Argo's Services at Argo", [*pointing, *_scale_down_if_up(server)]),
            Stage(
                "Let the pods that Tiphys started end, while it reports their outputs to Argo",
                [],
                self._until_drained,
                waits_for_steps=True,
            ),
            Stage("Stop Tiphys", [_scale_down(controller.deployment)] if runs else []),
        ]

    def _start_argo(self) -> Change:
        deployment = self._argo.deployment
        if self._argo.variables.get(NO_ELECTION) != "true":
            return _scale_up(deployment)

        def alter(manifest: KubeObject) -> None:
            changes.turn_election_on(self._argo.container["name"], manifest)
            changes.scale_up(manifest)

        return Edit(deployment.manifest, "turn leader election on, and scale up", alter)

    async def _read_record(self) -> record.SwitchRecord | None:
        return await record.read_record(
            self._client, self._scope.namespace, self._scope.instance_id
        )

    async def _record(self) -> list[Change]:
        name, stored = self._argo.deployment.name, await self._read_record()
        if stored is not None and stored.argo == name:
            return []
        # After a switch by hand, Argo may be up and waiting for the Lease.
        controller = self._sides.tiphys.get("controller")
        leads = controller is not None and await self._holds_lease(controller.deployment)
        wanted = record.SwitchRecord(name, record.LEADING if leads else "")
        return [Apply(wanted.manifest(self._scope.namespace, self._scope.instance_id))]

    async def _holds_lease(self, deployment: Deployment) -> bool:
        name = lease_name(self._scope.instance_id)
        return is_held_by(await read_lease(self._client, self._scope.namespace, name), deployment)

    async def _until_state(self, states: tuple[str, ...], otherwise: str) -> str:
        stored = await self._read_record()
        if stored is not None and stored.state in states:
            return ""
        return (stored.waiting_for if stored else "") or otherwise

    async def _until_standing_by(self, names: list[str]) -> str:
        return (
            await why_not_ready(self._client, self._scope.namespace, names)
            or await self._until_following()
        )

    async def _until_following(self) -> str:
        states = (record.STANDING_BY, record.LEADING)
        return await self._until_state(states, "Tiphys to read its settings and Argo's archive")

    async def _until_leading(self, controller: Deployment) -> str:
        if pods := await self._argo.deployment.live_pods(self._client):
            return f"Argo's pods to end: {listed([pod['metadata']['name'] for pod in pods])}"
        if not await self._holds_lease(controller):
            return "Tiphys to take the Lease"
        return await self._until_state((record.LEADING,), "Tiphys to lead")

    async def _until_handed_back(self, tiphys_runs: bool) -> str:
        argo = self._argo.deployment
        if tiphys_runs and (
            why := await self._until_state((record.STANDING_BY,), "Tiphys to hand back")
        ):
            return why
        if why := await why_not_ready(self._client, argo.namespace, [argo.name]):
            return why
        is_untouched = not argo.elects and argo.replicas > 0
        return "" if is_untouched or await self._holds_lease(argo) else "Argo to take the Lease"

    async def _until_drained(self) -> str:
        scope, selector = self._scope, held_pods(self._scope.instance_id)
        pages = list_pages(
            self._client, PODS, scope.managed_namespace, selector=selector, metadata_only=True
        )
        pods = [read_metadata(item) async for page in pages for item in page.items or ()]
        names = sorted(f"{pod.namespace}/{pod.name}" for pod in pods)
        return f"these pods to end: {listed(names)}" if names else ""

    async def _services(self) -> list[KubeObject]:
        kind = {"apiVersion": "v1", "kind": "Service"}
        return [
            kind | each
            async for each in list_objects(self._client, SERVICES, self._scope.namespace)
        ]

    async def _services_to_us(self, ours: dict[Role, Deployment]) -> list[Change]:
        edits: list[Change] = []
        for service in await self._services():
            selector = service["spec"].get("selector", {}).items()
            theirs = [
                role
                for role, program in self._sides.argo.items()
                if selector
                and selector <= program.deployment.pod_metadata.get("labels", {}).items()
            ]
            if len(theirs) == 1 and (deployment := ours.get(theirs[0])):
                labels = deployment.manifest["spec"]["selector"]["matchLabels"]
                what = f"select the pods of {deployment.name}"
                edits.append(Edit(service, what, partial(changes.point_at, labels)))
        return edits


def _was_pointed_at_us(service: KubeObject) -> bool:
    return changes.SELECTOR_BEFORE in service["metadata"].get("annotations", ())


def _scale_up(deployment: Deployment) -> Change:
    return Edit(deployment.manifest, "scale up", changes.scale_up)


def _scale_down(deployment: Deployment) -> Change:
    return Edit(deployment.manifest, "scale to 0", changes.scale_down)


def _scale_down_if_up(program: Program | None) -> list[Change]:
    return [_scale_down(program.deployment)] if program and program.deployment.replicas else []
