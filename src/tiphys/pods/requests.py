"""How much of a resource a pod asks for, as the scheduler counts it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tiphys.base.quantities import parse_quantity
from tiphys.spec.types.base import KubeObject

if TYPE_CHECKING:
    from fractions import Fraction  # Slow to import and to add, and most steps request nothing.


def requested(pod: KubeObject, resource: str, fill: Callable[[str], str] = str) -> "Fraction | int":
    """A limit stands for a request that is not given. `fill` resolves tags. Raises ValueError."""

    def of(holder: KubeObject) -> "Fraction | int":
        resources = holder.get("resources") or {}
        amount = ((resources.get("limits") or {}) | (resources.get("requests") or {})).get(resource)
        return parse_quantity(fill(str(amount))) if amount else 0

    initial = pod.get("initContainers") or ()
    staying = [each for each in initial if each.get("restartPolicy") == "Always"]
    together = sum(map(of, (*(pod.get("containers") or ()), *staying)))
    return of(pod) or max([together, *map(of, initial)])
