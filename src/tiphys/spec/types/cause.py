"""Why a node or a workflow ended as it did, or waits. Argo's status has only the message."""

from typing import Final

from tiphys.spec.types.base import Frozen


class Reason:
    OTHER: Final = "Other"  # The message is all that is known.
    # A step ended.
    INVALID: Final = "Invalid"  # Its template gives no pod.
    EXITED: Final = "Exited"
    EVICTED: Final = "Evicted"
    POD_DELETED: Final = "PodDeleted"
    DEADLINE: Final = "Deadline"
    SHUTDOWN: Final = "Shutdown"
    # A template ended.
    CHILD_FAILED: Final = "ChildFailed"
    CHILD_ERRORED: Final = "ChildErrored"
    FAIL_FAST: Final = "FailFast"
    TOO_DEEP: Final = "TooDeep"
    # It did not run.
    WHEN: Final = "When"
    NO_ITEMS: Final = "NoItems"
    DEPENDS: Final = "Depends"
    REUSED: Final = "Reused"
    CACHED: Final = "Cached"  # On one machine, an earlier run of the same step gave its result.
    STUBBED: Final = "Stubbed"  # On one machine, the project file gave its result.
    # It waits.
    LOCK: Final = "Lock"
    POSTPONED: Final = "Postponed"
    BACKOFF: Final = "Backoff"
    QUOTA: Final = "Quota"
    CAPACITY: Final = "Capacity"  # One machine's CPUs, memory or slots are taken.
    SCHEDULER: Final = "Scheduler"
    IMAGE: Final = "Image"
    VOLUME: Final = "Volume"
    CONTAINER_CONFIG: Final = "ContainerConfig"
    STARTING: Final = "Starting"


class Cause(Frozen, frozen=True, gc=False):
    """Defaults are not stored, so the usual failure is `{"reason":"Exited","exitCode":1}`."""

    reason: str = ""
    message: str = ""  # Stored beside the cause and not in it, since that is where Argo has it.
    container: str = ""  # The one that exited, unless that is `main`.
    exit_code: int = 0
    # Kubernetes' word for the state, such as OOMKilled or ImagePullBackOff. Never a plain "Error".
    kube_reason: str = ""
    strategy: str = ""  # Of a shutdown: Stop or Terminate.
    lock: str = ""
    limit: int = 0  # Of that lock.
    seconds: int = 0  # Of a backoff.

    def __bool__(self) -> bool:
        return bool(self.reason)


NO_CAUSE: Final = Cause()
