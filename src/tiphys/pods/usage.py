"""What a pod's containers asked for, times how long they ran, and what they really used."""

from functools import lru_cache
from typing import Any

from tiphys.base.quantities import parse_quantity
from tiphys.pods.envelope import unseal
from tiphys.pods.observed import Pod, Terminated
from tiphys.pods.record import Record
from tiphys.spec.times import to_seconds
from tiphys.spec.types.status import Usage

# Argo's assumptions for a container that asks for nothing, and its units.
_ASSUMED: dict[str, Any] = {"cpu": "100m", "memory": "100Mi"}
_UNITS = {"memory": "100Mi", "storage": "10Gi", "ephemeral-storage": "10Gi"}
# Instant steps come in the largest fan-outs, whose workflows have no room to spare.
_SHORTEST_RECORDED_MS = 1000


def resources_duration(pod: Pod) -> dict[str, int]:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    ages = {status.name: _age(status.state.terminated) for status in statuses}
    of_pod = pod.spec.resources
    total: dict[str, int] = {}
    # The pod's own resources count once, for the first container that has none.
    for container in pod.spec.containers + pod.spec.init_containers:
        asked = container.resources
        if of_pod is not None and not (asked.limits or asked.requests):
            asked, of_pod = of_pod, None
        for name, quantity in (_ASSUMED | asked.limits | asked.requests).items():
            numerator, denominator = _in_units(name, str(quantity))
            used = numerator * ages.get(container.name, 0) // denominator
            total[name] = total.get(name, 0) + used
    return total


def _age(ended: Terminated | None) -> int:
    if ended is None or not (ended.did_start and ended.started_at and ended.finished_at):
        return 0
    return max(int(to_seconds(ended.finished_at) - to_seconds(ended.started_at)), 0)


@lru_cache(maxsize=256)
def _in_units(resource: str, quantity: str) -> tuple[int, int]:
    try:
        amount = parse_quantity(quantity)
    except ValueError:
        return 0, 1
    return (amount / parse_quantity(_UNITS.get(resource, "1"))).as_integer_ratio()


def measured_usage(pod: Pod, record: Record) -> Usage | None:
    """What the launchers of the main containers counted. A pod without them has none."""
    ends = (pod.state_of(name).terminated for name in record.mains if record.launched)
    envelopes = (unseal(end.message) for end in ends if end)
    found = [envelope.used for envelope in envelopes if envelope and envelope.used]
    if max((each.ms for each in found), default=0) < _SHORTEST_RECORDED_MS:
        return None
    largest = max(found, key=lambda each: (not each.is_bound, each.peak_kib))
    # Rounded, since every node is stored, and digits do not compress.
    size = -(-largest.peak_kib >> 10) << 20
    return Usage(
        cpu_seconds=round(sum(each.cpu_ms for each in found) / 1000, 2),
        peak_memory_bytes=0 if largest.is_bound else size,
        memory_below_bytes=size if largest.is_bound else 0,
        # The containers of a set may run together or in turn.
        run_seconds=0 if record.is_set else round(largest.ms / 1000, 1),
    )
