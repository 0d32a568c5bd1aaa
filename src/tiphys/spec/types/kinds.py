"""The kinds of object that users write and stores keep."""

from typing import ClassVar, TypeAlias

import msgspec
from msgspec import field

from tiphys.spec.types.base import API_VERSION, Frozen, KubeObject, Mutable, ObjectMeta, Timestamp
from tiphys.spec.types.status import Condition, WorkflowStatus
from tiphys.spec.types.template import NO_ARGUMENTS
from tiphys.spec.types.values import Arguments
from tiphys.spec.types.workflow_spec import WorkflowSpec, WorkflowTemplateRef


class Resource(msgspec.Struct, rename="camel", tag_field="kind", tag=True):
    """An object with a `kind`, which is its class's name."""

    namespaced: ClassVar[bool] = True

    api_version: str = API_VERSION
    metadata: ObjectMeta = field(default_factory=ObjectMeta)


class Workflow(Resource):
    spec: WorkflowSpec = field(default_factory=WorkflowSpec)
    status: WorkflowStatus = field(default_factory=WorkflowStatus)


class WorkflowTemplate(Resource):
    spec: WorkflowSpec = field(default_factory=WorkflowSpec)


class ClusterWorkflowTemplate(Resource):
    namespaced: ClassVar[bool] = False

    spec: WorkflowSpec = field(default_factory=WorkflowSpec)


class StopStrategy(Frozen, frozen=True):
    expression: str = field(default_factory=str)


class CronWorkflowSpec(Frozen, frozen=True):
    """Reading folds the 3.x spelling `schedule` into `schedules`."""

    workflow_spec: WorkflowSpec = field(default_factory=WorkflowSpec)
    workflow_metadata: ObjectMeta | None = None
    schedules: list[str] = []
    timezone: str = ""
    concurrency_policy: str = ""
    starting_deadline_seconds: int | None = None
    suspend: bool = False
    when: str = ""
    stop_strategy: StopStrategy | None = None
    successful_jobs_history_limit: int | None = None
    failed_jobs_history_limit: int | None = None


class CronWorkflowStatus(Mutable):
    active: list[KubeObject] = []
    last_scheduled_time: Timestamp | None = None
    succeeded: int = 0
    failed: int = 0
    phase: str = ""
    conditions: list[Condition] = []


class CronWorkflow(Resource):
    spec: CronWorkflowSpec = field(default_factory=CronWorkflowSpec)
    status: CronWorkflowStatus = field(default_factory=CronWorkflowStatus)


class EventSelector(Frozen, frozen=True):
    selector: str = field(default_factory=str)


class EventSubmit(Frozen, frozen=True):
    workflow_template_ref: WorkflowTemplateRef | None = None
    arguments: Arguments = NO_ARGUMENTS
    metadata: ObjectMeta | None = None


class WorkflowEventBindingSpec(Frozen, frozen=True):
    event: EventSelector | None = None
    submit: EventSubmit | None = None


class WorkflowEventBinding(Resource):
    spec: WorkflowEventBindingSpec = field(default_factory=WorkflowEventBindingSpec)


class ConfigMap(Resource):
    api_version: str = "v1"
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}


class Secret(Resource):
    """Reading folds `stringData` into `data`, as the API server does."""

    api_version: str = "v1"
    type: str = "Opaque"
    data: dict[str, bytes] = {}


AnyResource: TypeAlias = (
    Workflow
    | WorkflowTemplate
    | ClusterWorkflowTemplate
    | CronWorkflow
    | WorkflowEventBinding
    | ConfigMap
    | Secret
)


def template_kind(is_cluster_wide: bool) -> type[ClusterWorkflowTemplate | WorkflowTemplate]:
    return ClusterWorkflowTemplate if is_cluster_wide else WorkflowTemplate
