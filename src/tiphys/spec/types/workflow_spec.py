"""The `spec` of a Workflow, a WorkflowTemplate and a ClusterWorkflowTemplate."""

from msgspec import field

from tiphys.spec.types.artifact import ArtifactRepositoryRef, WorkflowArtifactGC
from tiphys.spec.types.base import Frozen, KubeObject, Metadata, ObjectMeta
from tiphys.spec.types.policy import Metrics, RetryStrategy, Synchronization
from tiphys.spec.types.template import NO_ARGUMENTS, ExecutorConfig, LifecycleHook, Template
from tiphys.spec.types.values import Arguments


class WorkflowTemplateRef(Frozen, frozen=True):
    name: str = ""
    cluster_scope: bool = False


class TTLStrategy(Frozen, frozen=True):
    seconds_after_completion: int | None = None
    seconds_after_success: int | None = None
    seconds_after_failure: int | None = None


class PodGC(Frozen, frozen=True):
    strategy: str = ""
    label_selector: KubeObject | None = None
    delete_delay_duration: str = ""


class VolumeClaimGC(Frozen, frozen=True):
    strategy: str = ""


class LabelValueFrom(Frozen, frozen=True):
    expression: str = field(default_factory=str)


class WorkflowMetadata(Metadata, frozen=True):
    labels_from: dict[str, LabelValueFrom] = {}


class ExecutorPluginSidecar(Frozen, frozen=True):
    container: KubeObject = {}
    automount_service_account_token: bool = False


class ExecutorPluginSpec(Frozen, frozen=True):
    sidecar: ExecutorPluginSidecar | None = None


class ExecutorPlugin(Frozen, frozen=True):
    metadata: ObjectMeta | None = None
    spec: ExecutorPluginSpec | None = None


class WorkflowSpec(Frozen, frozen=True):
    entrypoint: str = ""
    arguments: Arguments = NO_ARGUMENTS
    templates: list[Template] = []
    template_defaults: Template | None = None
    workflow_template_ref: WorkflowTemplateRef | None = None

    suspend: bool | None = None
    shutdown: str = ""
    active_deadline_seconds: int | None = None
    retry_strategy: RetryStrategy | None = None
    on_exit: str = ""
    hooks: dict[str, LifecycleHook] = {}

    parallelism: int | None = None
    priority: int | None = None
    synchronization: Synchronization | None = None

    volumes: list[KubeObject] = []
    volume_claim_templates: list[KubeObject] = []
    volume_claim_gc: VolumeClaimGC | None = field(default=None, name="volumeClaimGC")

    artifact_repository_ref: ArtifactRepositoryRef | None = None
    archive_logs: bool | None = None
    artifact_gc: WorkflowArtifactGC | None = field(default=None, name="artifactGC")

    node_selector: dict[str, str] = {}
    affinity: KubeObject | None = None
    tolerations: list[KubeObject] = []
    scheduler_name: str = ""
    pod_priority_class_name: str = ""
    pod_disruption_budget: KubeObject | None = None
    pod_resources: KubeObject | None = None
    resource_claims: list[KubeObject] = []

    service_account_name: str = ""
    automount_service_account_token: bool | None = None
    executor: ExecutorConfig | None = None
    executor_plugins: list[ExecutorPlugin] = []
    security_context: KubeObject | None = None
    image_pull_secrets: list[KubeObject] = []
    host_network: bool | None = None
    host_aliases: list[KubeObject] = []
    dns_policy: str = ""
    dns_config: KubeObject | None = None
    pod_metadata: Metadata | None = None
    pod_spec_patch: str = ""

    ttl_strategy: TTLStrategy | None = None
    pod_gc: PodGC | None = field(default=None, name="podGC")
    workflow_metadata: WorkflowMetadata | None = None
    metrics: Metrics | None = None
