"""The starts that wait for room in a namespace's ResourceQuota."""

from collections.abc import Callable


class QuotaQueue:
    """Freed room wakes one start, not all."""

    def __init__(self, make_room: Callable[[str], None]) -> None:
        self._make_room = make_room
        self._waiting: dict[str, dict[Callable[[], None], None]] = {}

    def add(self, namespace: str, wake: Callable[[], None]) -> None:
        self._waiting.setdefault(namespace, {})[wake] = None
        self._make_room(namespace)

    def has_waiters(self, namespace: str) -> bool:
        return namespace in self._waiting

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
