"""Whether this controller or Argo's is to run the workflows.

Once a switch record names Argo's Deployment, that Deployment decides: scaling it to 0 switches to
Tiphys, and scaling it up switches back. So no command has to stay connected, and GitOps can do it.
"""

import asyncio
from contextlib import suppress
from enum import Enum, auto

from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.controller.work_queue import Key, WorkQueue
from tiphys.installation.deployment import Deployment, is_held_by, read_deployment, read_lease
from tiphys.kube.client.apis import CONFIG_MAPS, LEASES
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import read_metadata, watch
from tiphys.kube.election.lease import lease_name
from tiphys.migration import record
from tiphys.ports.listener import Listener

_POLL_SECONDS = 1


class Role(Enum):
    LEAD = auto()
    HAND_BACK = auto()  # Argo is wanted, and waits for the Lease until we have made all ready.
    STAND_BY = auto()


_OUTDATED = {(Role.LEAD, record.STANDING_BY), (Role.STAND_BY, record.LEADING)}


class Switch:
    def __init__(self, client: KubeClient, namespace: str, instance_id: str) -> None:
        self.instance_id = instance_id
        self.role: Role | None = None
        self.record: record.SwitchRecord | None = None
        self.argo: Deployment | None = None
        self.argo_led_at: float | None = None  # On the event loop's clock.
        self._client, self._namespace = client, namespace
        self._was_read = asyncio.Event()
        self._reading = asyncio.Lock()

    @property
    def argo_waits(self) -> bool:
        """Without its election, it runs the workflows whether or not we have handed them back."""
        return self.argo is None or self.argo.elects

    async def follow(self) -> None:
        key = (self._namespace, record.record_name(self.instance_id))
        clock = asyncio.get_running_loop().time

        async def read(_: Key) -> float | None:
            await self.read()
            return clock() + _POLL_SECONDS if self.record else None

        queue = WorkQueue("Reading", read, Listener(), clock, workers=1, longest_retry=10)
        events = watch(
            self._client, CONFIG_MAPS, key[0], fields=f"metadata.name={key[1]}", metadata_only=True
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(queue.run())
            exists = False
            async for event in events:
                if exists := exists or event is not None:
                    queue.add(key)
                else:
                    self._take(Role.LEAD)

    async def wait_for(self, *roles: Role) -> Role:
        while self.role is None or self.role not in roles:
            await self.wait_for_news()
        return self.role

    async def wait_for_news(self) -> None:
        await self._was_read.wait()

    async def read(self) -> None:
        async with self._reading:
            client, namespace = self._client, self._namespace
            found = await record.read_record(client, namespace, self.instance_id)
            argo = await read_deployment(client, namespace, found.argo) if found else None
            role = await self._role_beside(argo, found.state) if argo and found else Role.LEAD
            self.record, self.argo = found, argo
            if role is Role.STAND_BY:
                self.argo_led_at = asyncio.get_running_loop().time()
            self._take(role)

    async def announce(self, state: str, waiting_for: str = "") -> None:
        """Raises Conflict if the record has changed since the role was drawn from it."""
        async with self._reading:
            known = self.record
            if known is None or (known.state, known.waiting_for) == (state, waiting_for):
                return
            if (self.role, state) in _OUTDATED:
                return
            name = record.record_name(self.instance_id)
            patch = {
                "metadata": {"resourceVersion": known.resource_version},
                "data": {"state": state, "waitingFor": waiting_for or None},
            }
            answer = await self._client.patch(CONFIG_MAPS, self._namespace, name, patch)
            version = read_metadata(answer).resource_version
            self.record = structs.replace(
                known, state=state, waiting_for=waiting_for, resource_version=version
            )

    async def _role_beside(self, argo: Deployment, state: str) -> Role:
        if state != record.LEADING:
            if argo.replicas or await argo.live_pods(self._client):
                return Role.STAND_BY
            await self._cut_lease_short(argo)
        if not argo.replicas:
            return Role.LEAD
        # Argo has the Lease already if our leader was lost while it handed back.
        lease = await read_lease(self._client, self._namespace, self._lease_name)
        return Role.STAND_BY if is_held_by(lease, argo) else Role.HAND_BACK

    async def _cut_lease_short(self, argo: Deployment) -> None:
        """Argo does not resign when it is stopped, and steps would wait for its Lease to lapse."""
        lease = await read_lease(self._client, self._namespace, self._lease_name)
        if lease and is_held_by(lease, argo) and lease["spec"].get("leaseDurationSeconds") != 1:
            lease["spec"]["leaseDurationSeconds"] = 1
            with suppress(PortError):
                await self._client.replace(LEASES, self._namespace, self._lease_name, lease)

    @property
    def _lease_name(self) -> str:
        return lease_name(self.instance_id)

    def _take(self, role: Role) -> None:
        self.role = role
        self._was_read.set()
        self._was_read = asyncio.Event()
