"""Which finished workflows a `retentionPolicy` has no room for."""

from tiphys.spec.config.settings import RetentionPolicy
from tiphys.spec.types.status import Phase


class Places:
    """Offer it one group's finished workflows, newest first."""

    def __init__(self, policy: RetentionPolicy | None) -> None:
        self._left: dict[str, int] = {}
        if policy:
            self._left = {
                Phase.SUCCEEDED: policy.completed,
                Phase.FAILED: policy.failed,
                Phase.ERROR: policy.errored,
            }

    def take(self, phase: str) -> bool:
        """Whether one more workflow of that phase may stay."""
        if phase not in self._left:
            return True
        self._left[phase] -= 1
        return self._left[phase] >= 0
