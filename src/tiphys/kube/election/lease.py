"""Leader election on a Lease, in the record that client-go uses, so Argo's replicas honour it.

Election does not fence: a leader may be paused past its lease and then go on for a moment. Its
status writes are conditional, so the only harm it can do is to create a pod late. The lease
therefore also lists the holders from whom it was taken. Each strikes itself off once it has stood
down, and the leader strikes off those whose pod is gone. What they sent last may land later still.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.base.log_throttle import LogThrottle
from tiphys.kube.client.apis import LEASES, PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.election.leadership import LATE_WRITE_SECONDS, Leadership
from tiphys.spec import keys
from tiphys.spec.types.base import Mutable, ObjectMeta

log = logging.getLogger(__name__)

FORMER_HOLDERS = keys.OWN + "former-holders"
# A holder on a lost node never answers and its pod never goes. Finished pods must, in the end.
FORMER_HOLDER_SECONDS = 15 * 60
# Listed by a holder that resigns while a write may be on its way. No pod has such a name.
_WRITE_ON_ITS_WAY = "(unanswered)"


def lease_name(instance_id: str) -> str:
    """Argo's, so that in one namespace Argo and Tiphys never lead the same instance at once."""
    return "-".join(filter(None, ["workflow-controller", instance_id]))


class Timing(msgspec.Struct, frozen=True):
    lease: float = 15  # Others take over once the record has stayed the same for this long.
    renew_deadline: float = 10  # The leader stands down this long after its last renewal began.
    retry: float = 2


class _LeaseSpec(Mutable):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int | None = None


class _Lease(msgspec.Struct, rename="camel"):
    metadata: ObjectMeta
    spec: _LeaseSpec = msgspec.field(default_factory=_LeaseSpec)
    api_version: str = LEASES.version
    kind: str = "Lease"

    @property
    def former_holders(self) -> list[str]:
        return self.metadata.annotations.get(FORMER_HOLDERS, "").split()

    def set_former_holders(self, holders: list[str]) -> None:
        self.metadata.annotations.pop(FORMER_HOLDERS, None)
        if holders:
            self.metadata.annotations[FORMER_HOLDERS] = " ".join(dict.fromkeys(holders))


class Term(Leadership):
    """One unbroken spell as leader. Any thread may ask it. Once over, it stays over."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.valid_until = 0.0
        self.contested = False
        self.unanswered_until = -math.inf
        self.stood_down = False  # The leader's work sets this when it has stopped.
        self._clock = clock
        self._over = False

    def is_held(self) -> bool:
        if self._clock() >= self.valid_until:
            self._over = True
        return not self._over

    def former_leader_may_act(self) -> bool:
        return self.contested

    def note_unanswered_create(self) -> None:
        self.unanswered_until = self._clock() + LATE_WRITE_SECONDS

    def end(self) -> None:
        self._over = True

    async def wait_until_over(self) -> None:
        while self.is_held():
            await asyncio.sleep(min(max(self.valid_until - self._clock(), 0.001), 1))


class Election:
    def __init__(
        self,
        client: KubeClient,
        namespace: str,
        name: str,
        identity: str,
        elected: Callable[[Term], None],
        *,
        timing: Timing | None = None,
        identities_are_pods: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`elected` is called with each new term, but not before the last one has `stood_down`."""
        self._client = client
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._elected = elected
        self._timing = timing or Timing()
        self._identities_are_pods = identities_are_pods
        self._clock = clock
        self._term: Term | None = None
        # The last record seen, and when on our own clock it was first seen. Its own timestamps
        # come from another machine's clock, so they are only compared for equality.
        self._seen = _LeaseSpec()
        self._seen_at = 0.0
        self._written: _Lease | None = None
        self._former_since: dict[str, float] = {}
        self._contested_until = -math.inf

    async def run(self) -> None:
        """Stand for election, and renew the lease, until cancelled."""
        log_throttle = LogThrottle(self._clock)
        while True:
            pause = self._timing.retry * self._client.random.uniform(0.8, 1)
            try:
                async with asyncio.timeout(self._timing.renew_deadline / 2):
                    await self._take_turn()
                log_throttle.reset()
            except (Conflict, AlreadyExists):
                pause /= 10
            except (PortError, TimeoutError, msgspec.DecodeError) as error:
                if log_throttle.is_due(fault := str(error) or "no answer in time"):
                    log.warning("Cannot take or renew the lease %s: %s", self._name, fault)
                pause /= 4
            await asyncio.sleep(pause)

    async def resign(self) -> None:
        """Free the lease, so that a standby need not wait. `run` and all work must have stopped."""
        if self._term is not None:
            self._term.end()
        with suppress(PortError, TimeoutError):
            async with asyncio.timeout(self._timing.renew_deadline / 2):
                lease = await self._read()
                if lease.spec.holder_identity == self._identity:
                    lease.spec.holder_identity = ""
                    if self._may_a_write_land():
                        lease.set_former_holders([*lease.former_holders, _WRITE_ON_ITS_WAY])
                    await self._write(lease)
                else:
                    await self._strike_self_off(lease)

    def _may_a_write_land(self) -> bool:
        if self._term is None:
            return True  # The lease has our name from a term or a process of which we know nothing.
        return self._clock() < max(self._term.unanswered_until, self._contested_until)

    async def _take_turn(self) -> None:
        started = self._clock()
        # A renewal is one call: the write is conditional, so a stale copy only costs a retry.
        lease, self._written = self._written, None
        if lease is None or self._term is None or not self._term.is_held():
            lease = await self._read()
        if lease.spec != self._seen:
            self._seen, self._seen_at = msgspec.structs.replace(lease.spec), self._clock()
        holder = lease.spec.holder_identity
        if self._term is not None and holder != self._identity:
            self._term.end()
        if self._term is not None and not self._term.is_held():
            if not self._term.stood_down:
                return
            self._term = None
        if holder and holder != self._identity:
            duration = lease.spec.lease_duration_seconds or self._timing.lease
            if self._clock() - self._seen_at < duration:
                await self._strike_self_off(lease)
                return
            lease.set_former_holders([*lease.former_holders, holder])
        await self._hold(lease, started)

    async def _hold(self, lease: _Lease, started: float) -> None:
        follows_itself = self._term is None and lease.spec.holder_identity == self._identity
        if lease.former_holders or follows_itself:
            self._contested_until = self._clock() + LATE_WRITE_SECONDS
        former = [name for name in lease.former_holders if await self._may_act(name)]
        self._former_since = {name: self._former_since[name] for name in former}
        lease.set_former_holders(former)
        spec = lease.spec
        spec.renew_time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec.lease_duration_seconds = math.ceil(self._timing.lease)
        if spec.holder_identity != self._identity:
            spec.holder_identity = self._identity
            spec.acquire_time = spec.renew_time
            spec.lease_transitions = (spec.lease_transitions or 0) + 1
        await self._write(lease)
        if self._term is not None and not self._term.is_held():
            return
        term = self._term or Term(self._clock)
        term.contested = self._clock() < self._contested_until
        term.valid_until = started + self._timing.renew_deadline
        if self._term is None:
            self._term = term
            self._elected(term)

    async def _may_act(self, holder: str) -> bool:
        since = self._former_since.setdefault(holder, self._clock())
        is_overdue = self._clock() - since > FORMER_HOLDER_SECONDS
        if holder in (self._identity, _WRITE_ON_ITS_WAY) or is_overdue:
            return False
        if not self._identities_are_pods or "_" in holder:
            return True
        try:
            async with asyncio.timeout(self._timing.retry / 2):
                await self._client.get(PODS, self._namespace, holder, metadata_only=True)
        except NotFound:
            return False  # Even if it runs on, its token was bound to the pod.
        except (PortError, TimeoutError):
            return True
        return True

    async def _strike_self_off(self, lease: _Lease) -> None:
        if self._identity in lease.former_holders:
            lease.set_former_holders([h for h in lease.former_holders if h != self._identity])
            await self._write(lease)

    async def _read(self) -> _Lease:
        try:
            body = await self._client.get(LEASES, self._namespace, self._name)
        except NotFound:
            # Deleting the lease does not stop its holder, so the last record still counts.
            return _Lease(ObjectMeta(name=self._name), msgspec.structs.replace(self._seen))
        return msgspec.json.decode(body, type=_Lease)

    async def _write(self, lease: _Lease) -> None:
        if lease.metadata.resource_version:
            body = await self._client.replace(LEASES, self._namespace, self._name, lease)
        else:
            body = await self._client.create(LEASES, self._namespace, lease)
        self._written = msgspec.json.decode(body, type=_Lease)
        if lease.spec != self._seen:
            self._seen, self._seen_at = lease.spec, self._clock()
