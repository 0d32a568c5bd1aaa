"""The pods whose results are not yet stored, as last seen by the watch or by a call of ours."""

import asyncio

from msgspec import Struct

from tiphys.pods.observed import Pod, Waiting
from tiphys.pods.record import Record, owner_of, read_record
from tiphys.ports.store import is_older
from tiphys.spec.types.base import ObjectMeta

# Longer than the API server's history, so no watch can lag more and go on without a new list.
_FLOOR_SECONDS = 600

PodKey = tuple[str, str]  # Namespace and name.


class CachedPod(Struct, gc=False):
    """One pod. It is the same object for as long as the pod has the same UID."""

    pod: Pod
    record: Record
    owner: tuple[str, str]  # The workflow's name and UID.
    is_watched: bool = False  # The watch has shown it, and so will show its end.
    progress: str = ""
    warning: Waiting | None = None  # The kubelet's latest Warning event.

    @property
    def metadata(self) -> ObjectMeta:
        return self.pod.metadata


def recognise(pod: Pod) -> CachedPod | None:
    """None unless Tiphys made the pod for a step."""
    record = read_record(pod.metadata)
    return None if record is None else CachedPod(pod, record, owner_of(pod.metadata))


class PodCache:
    """Absence from it proves nothing. It never goes back to an older version of a pod."""

    def __init__(self) -> None:
        self._pods: dict[PodKey, CachedPod] = {}
        self._by_owner: dict[str, dict[PodKey, CachedPod]] = {}
        # For a pod that we let go: the version before which events are stale, and since when.
        self._floors: dict[PodKey, tuple[str, float]] = {}

    def get(self, namespace: str, name: str) -> CachedPod | None:
        return self._pods.get((namespace, name))

    def owners(self) -> list[str]:
        return list(self._by_owner)

    def owned_by(self, workflow_uid: str) -> list[CachedPod]:
        return list(self._by_owner.get(workflow_uid, {}).values())

    def is_stale(self, metadata: ObjectMeta) -> bool:
        key = (metadata.namespace, metadata.name)
        if cached := self._pods.get(key):
            return is_older(metadata.resource_version, cached.metadata.resource_version)
        floor = self._floors.get(key)
        return floor is not None and is_older(metadata.resource_version, floor[0])

    def update(self, pod: Pod) -> CachedPod | None:
        """Take a state that is not stale. Returns None for a pod that is not one of our steps."""
        key = (pod.metadata.namespace, pod.metadata.name)
        cached = self._pods.get(key)
        if cached is not None and cached.metadata.uid == pod.metadata.uid:
            cached.pod = pod
            return cached
        if cached is not None:
            self._remove(key, cached)
        if (cached := recognise(pod)) is not None:
            self._pods[key] = self._by_owner.setdefault(cached.owner[1], {})[key] = cached
            self._floors.pop(key, None)
        return cached

    def forget(self, pod: ObjectMeta, *, as_of: str = "") -> None:
        """With `as_of`, the watch has yet to reach that version, and its news until then is old."""
        key = (pod.namespace, pod.name)
        cached = self._pods.get(key)
        if cached is not None and cached.metadata.uid == pod.uid:
            self._remove(key, cached)
            if as_of:
                self._floors[key] = (as_of, asyncio.get_running_loop().time())
        elif not as_of and not self.is_stale(pod):
            self._floors.pop(key, None)

    def expire_floors(self) -> None:
        oldest = asyncio.get_running_loop().time() - _FLOOR_SECONDS
        self._floors = {key: floor for key, floor in self._floors.items() if floor[1] > oldest}

    def _remove(self, key: PodKey, cached: CachedPod) -> None:
        del self._pods[key]
        siblings = self._by_owner[cached.owner[1]]
        del siblings[key]
        if not siblings:
            del self._by_owner[cached.owner[1]]
