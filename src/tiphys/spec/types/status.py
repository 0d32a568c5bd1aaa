"""The `status` of a Workflow, in Argo's shape, because Argo's clients read and rewrite it."""

from typing import Final

from msgspec import field, structs

from tiphys.spec.types.artifact import ArtifactRepository
from tiphys.spec.types.base import Frozen, KubeObject, Mutable, Timestamp
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.template import Template, TemplateRef
from tiphys.spec.types.values import Inputs, Outputs
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Phase:
    """The phases of a node. A workflow has these too, but for the last two, and "" at first."""

    PENDING: Final = "Pending"
    RUNNING: Final = "Running"
    SUCCEEDED: Final = "Succeeded"
    FAILED: Final = "Failed"
    ERROR: Final = "Error"
    SKIPPED: Final = "Skipped"
    OMITTED: Final = "Omitted"


UNSUCCESSFUL: Final = frozenset({Phase.FAILED, Phase.ERROR})
# It ran, or tried to, and has ended.
COMPLETED: Final = UNSUCCESSFUL | {Phase.SUCCEEDED}
# Nothing more will happen to it.
FINISHED: Final = COMPLETED | {Phase.SKIPPED, Phase.OMITTED}


class NodeType:
    POD: Final = "Pod"
    CONTAINER: Final = "Container"
    STEPS: Final = "Steps"
    STEP_GROUP: Final = "StepGroup"
    DAG: Final = "DAG"
    TASK_GROUP: Final = "TaskGroup"
    RETRY: Final = "Retry"
    SKIPPED: Final = "Skipped"
    SUSPEND: Final = "Suspend"
    HTTP: Final = "HTTP"
    PLUGIN: Final = "Plugin"


# The types of node for which a runner runs a step.
STEP_TYPES: Final = frozenset({NodeType.POD, NodeType.HTTP, NodeType.PLUGIN})


class NodeFlag(Frozen, frozen=True):
    hooked: bool = False
    retried: bool = False


class MemoizationStatus(Frozen, frozen=True, omit_defaults=False):
    hit: bool = False
    key: str = ""
    cache_name: str = ""


class NodeSynchronizationStatus(Frozen, frozen=True):
    waiting: str = ""


class Usage(Frozen, frozen=True, gc=False):
    """What a step's processes really used. Argo's `resourcesDuration` is only what it asked for."""

    cpu_seconds: float = 0
    peak_memory_bytes: int = 0
    memory_below_bytes: int = 0  # In place of a peak that was too small to measure.
    # When they began, in Unix seconds, and for how long they ran. A node's own times have only
    # whole seconds, and include any wait to start.
    start_time: float = 0
    run_seconds: float = 0


class Node(Mutable, gc=False):
    id: str = ""
    name: str = ""
    display_name: str = ""
    type: str = ""
    template_name: str = ""
    template_ref: TemplateRef | None = None
    template_scope: str = ""
    phase: str = ""
    boundary_id: str = field(default="", name="boundaryID")
    message: str = ""
    cause: Cause | None = None  # Ours. Read it with `cause_of`, since Argo drops it.
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    estimated_duration: int = 0
    progress: str = ""
    resources_duration: dict[str, int] | None = None
    usage: Usage | None = None  # Ours, where the runner measures it.
    cache_miss: str = ""  # Ours. Why the step ran although the run uses the step cache.
    kept_from_try: int = 0  # Ours. The try in which it ran, if a retry has kept its result.
    worker: str = ""  # Ours. The pod that the step shared with others, if it had none of its own.
    pod_ip: str = field(default="", name="podIP")
    daemoned: bool | None = None
    node_flag: NodeFlag | None = None
    inputs: Inputs | None = None
    outputs: Outputs | None = None
    # "Runs next", not "contains". None stands for an empty list, which most nodes would hold.
    children: list[str] | None = None
    outbound_nodes: list[str] | None = None
    host_node_name: str = ""
    memoization_status: MemoizationStatus | None = None
    synchronization_status: NodeSynchronizationStatus | None = None
    task_result_synced: bool | None = None
    failed_pod_restarts: int = 0
    restarting_pod_uid: str = field(default="", name="restartingPodUID")


def is_cache_hit(node: Node) -> bool:
    return node.memoization_status is not None and node.memoization_status.hit


def is_reused(node: Node) -> bool:
    """A pod's success that `resubmit --memoized` carried over. It has no pod of its own."""
    return node.type == NodeType.SKIPPED and node.phase == Phase.SUCCEEDED


class Condition(Frozen, frozen=True):
    type: str = ""
    status: str = ""
    message: str = ""


class MutexHolding(Frozen, frozen=True):
    mutex: str = ""
    holder: str = ""


class MutexStatus(Frozen, frozen=True):
    holding: list[MutexHolding] = []
    waiting: list[MutexHolding] = []


class SemaphoreHolding(Frozen, frozen=True):
    semaphore: str = ""
    holders: list[str] = []


class SemaphoreStatus(Frozen, frozen=True):
    holding: list[SemaphoreHolding] = []
    waiting: list[SemaphoreHolding] = []


class SynchronizationStatus(Frozen, frozen=True):
    mutex: MutexStatus | None = None
    semaphore: SemaphoreStatus | None = None


class ArtifactRepositoryStatus(Frozen, frozen=True):
    config_map: str = ""
    key: str = ""
    namespace: str = ""
    default: bool = False
    artifact_repository: ArtifactRepository | None = None


class ArtifactGCStatus(Mutable):
    strategies_processed: dict[str, bool] = {}
    pods_recouped: dict[str, bool] = {}
    not_specified: bool = False


class WorkflowStatus(Mutable):
    phase: str = ""
    message: str = ""
    cause: Cause | None = None  # Ours. Read it with `cause_of`, since Argo drops it.
    started_at: Timestamp | None = None
    finished_at: Timestamp | None = None
    estimated_duration: int = 0
    progress: str = ""
    resources_duration: dict[str, int] = {}
    conditions: list[Condition] = []
    outputs: Outputs | None = None
    nodes: dict[str, Node] = {}
    compressed_nodes: str = ""
    offload_node_status_version: str = ""
    stored_templates: dict[str, Template] = {}
    stored_workflow_template_spec: WorkflowSpec | None = None
    persistent_volume_claims: list[KubeObject] = []
    synchronization: SynchronizationStatus | None = None
    artifact_repository_ref: ArtifactRepositoryStatus | None = None
    artifact_gc_status: ArtifactGCStatus | None = field(default=None, name="artifactGCStatus")
    task_results_completion_status: dict[str, bool] = {}


def without_large_parts(status: WorkflowStatus) -> WorkflowStatus:
    return structs.replace(
        status, nodes={}, stored_templates={}, stored_workflow_template_spec=None
    )
