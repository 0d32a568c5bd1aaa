"""Which finished workflows are due for deletion, under `ttlStrategy` and `retentionPolicy`."""

import math
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from tiphys.spec import keys
from tiphys.spec.config.settings import RetentionPolicy
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.status import Phase


class Finished(Protocol):
    @property
    def created(self) -> Timestamp: ...

    @property
    def outcome(self) -> str: ...


F = TypeVar("F", bound=Finished)


def recorded_expiry(metadata: ObjectMeta) -> float | None:
    """When its TTL ends: infinity if it has none, and None if only the whole workflow can say."""
    text = metadata.annotations.get(keys.EXPIRES_AT, "")
    try:
        return math.inf if text == keys.NEVER else to_seconds(text)
    except ValueError:
        return None


def due_for_deletion(
    expiries: Iterable[tuple[F, float | None]], policy: RetentionPolicy | None, now: float
) -> Iterator[F]:
    """Of workflows that are counted together, given in the order in which they were seen.

    One whose TTL has ended takes no place under the policy.
    """
    places: dict[str, float] = {}
    if policy:
        places = {
            Phase.SUCCEEDED: policy.completed,
            Phase.FAILED: policy.failed,
            Phase.ERROR: policy.errored,
        }
    oldest_first = sorted(expiries, key=lambda pair: pair[0].created)
    for workflow, expiry in reversed(oldest_first):
        left = places.get(workflow.outcome, math.inf)
        if left <= 0 or (expiry is not None and expiry <= now):
            yield workflow
        else:
            places[workflow.outcome] = left - 1
