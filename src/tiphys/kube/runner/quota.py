"""The starts that wait for room in a namespace's ResourceQuota."""

from collections.abc import Callable


class QuotaQueue:
    """Freed room wakes one start, not all."""

    def __init__(self) -> None:
        self._waiting: dict[str, dict[Callable[[], None], None]] = {}

    def add(self, namespace: str, wake: Callable[[], None]) -> None:
        self._waiting.setdefault(namespace, {})[wake] = None

    def remove(self, namespace: str, wake: Callable[[], None]) -> None:
        if (waiting := self._waiting.get(namespace)) is not None:
            waiting.pop(wake, None)
            if not waiting:
                del self._waiting[namespace]

    def wake_next(self, namespace: str) -> None:
        if waiting := self._waiting.get(namespace):
            wake = next(iter(waiting))
            self.remove(namespace, wake)
            wake()
