"""How much of a resource a pod asks for, as the scheduler counts it."""

from collections.abc import Callable
from fractions import Fraction

from tiphys.base.quantities import parse_quantity
from tiphys.spec.types.base import KubeObject


def requested(pod: KubeObject, resource: str, fill: Callable[[str], str] = str) -> Fraction:
    """A limit stands for a request that is not given. `fill` resolves tags. Raises ValueError."""

    def of(holder: KubeObject) -> Fraction:
        resources = holder.get("resources") or {}
        amount = ((resources.get("limits") or {}) | (resources.get("requests") or {})).get(resource)
        return parse_quantity(fill(str(amount))) if amount else Fraction()

    initial = pod.get("initContainers") or ()
    staying = [each for each in initial if each.get("restartPolicy") == "Always"]
    together = sum(map(of, (*(pod.get("containers") or ()), *staying)), Fraction())
    return of(pod) or max([together, *map(of, initial)])
