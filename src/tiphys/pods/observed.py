"""The parts of a pod's spec and status that say how its step is doing."""

from typing import Any

import msgspec

from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.values import Outputs

DEFAULT_GRACE_SECONDS = 30


class _Part(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """There is one pod for each running step, and many events for each, so these stay light."""


class Resources(_Part, frozen=True):
    requests: dict[str, Any] = {}
    limits: dict[str, Any] = {}


class Container(_Part, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""


class Spec(_Part, frozen=True):
    node_name: str = ""
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = DEFAULT_GRACE_SECONDS
    init_containers: list[Container] = []
    containers: list[Container] = []
    resources: Resources | None = None


class Waiting(_Part, frozen=True):
    reason: str = ""
    message: str = ""


class Running(_Part, frozen=True):
    started_at: Timestamp | None = None


class Terminated(_Part, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None

    @property
    def did_start(self) -> bool:
        """The runtime gives no start time, or 1970, to a container that it could not start."""
        return self.started_at is not None and not self.started_at.startswith("1970")


class State(_Part, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(_Part, frozen=True):
    name: str = ""
    ready: bool = False
    state: State = State()
    last_state: State = State()


class Condition(_Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class Status(_Part, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    start_time: Timestamp | None = None
    conditions: list[Condition] = []
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []


class PodMeta(ObjectMeta):
    deletion_grace_period_seconds: int | None = None


class Pod(_Part, frozen=True):
    metadata: PodMeta
    spec: Spec = Spec()
    status: Status = Status()

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def state_of(self, container: str) -> State:
        for status in self.status.container_statuses:
            if status.name == container:
                return status.state
        return _UNKNOWN


class TaskResult(_Part, frozen=True):
    """A WorkflowTaskResult, or a node's entry in a WorkflowTaskSet. Ours has only a message."""

    phase: str = ""
    message: str = ""
    outputs: Outputs | None = None
    progress: str = ""


_UNKNOWN = State()
read_pod = msgspec.json.Decoder(Pod).decode
