"""A pod's `resourcesDuration`: what its containers asked for, times how long they ran."""

from functools import lru_cache
from typing import Any

from tiphys.base.quantities import parse_quantity
from tiphys.pods.observed import Pod, Terminated
from tiphys.spec.times import to_seconds

# Argo's assumptions for a container that asks for nothing, and its units.
_ASSUMED: dict[str, Any] = {"cpu": "100m", "memory": "100Mi"}
_UNITS = {"memory": "100Mi", "storage": "10Gi", "ephemeral-storage": "10Gi"}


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
