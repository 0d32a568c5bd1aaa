"""The controller's settings, as Argo's `workflow-controller-configmap` spells them."""

from typing import Any

from msgspec import field

from tiphys.spec.types.artifact import ArtifactRepository
from tiphys.spec.types.base import Frozen, KubeObject, ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec

CONFIG_MAP_NAME = "workflow-controller-configmap"


class WorkflowDefaults(Frozen, frozen=True):
    metadata: ObjectMeta | None = None
    spec: WorkflowSpec | None = None


class WorkflowRestrictions(Frozen, frozen=True):
    template_referencing: str = ""


class RetentionPolicy(Frozen, frozen=True):
    completed: int = 0
    failed: int = 0
    errored: int = 0


class Image(Frozen, frozen=True):
    entrypoint: list[str] = []
    cmd: list[str] = []


class FailedPodRestart(Frozen, frozen=True):
    enabled: bool = False
    max_restarts: int = 3


class NodeEvents(Frozen, frozen=True):
    enabled: bool = True
    send_as_pod: bool = False


class WorkflowEvents(Frozen, frozen=True):
    enabled: bool = True


class Config(Frozen, frozen=True):
    workflow_defaults: WorkflowDefaults | None = None
    workflow_restrictions: WorkflowRestrictions | None = None
    instance_id: str = field(default="", name="instanceID")
    namespace: str = ""
    parallelism: int = 0
    namespace_parallelism: int = 0
    # Ours: it overrides that for some namespaces. On Kubernetes their labels add to it.
    namespace_limits: dict[str, int] = {}
    retention_policy: RetentionPolicy | None = None
    synchronization: dict[str, Any] | None = None
    initial_delay: str = ""
    # Argo reads this from the variable TRANSIENT_ERROR_PATTERN, which stands in where it is unset.
    transient_error_pattern: str = ""
    # Likewise, WORKFLOW_USER_OVERRIDE_ALLOWLIST.
    user_override_allowlist: list[str] = []

    executor: KubeObject | None = None
    main_container: KubeObject | None = None
    images: dict[str, Image] = {}
    kube_config: dict[str, Any] | None = None
    resource_rate_limit: dict[str, Any] | None = None
    pod_gc_grace_period_seconds: int | None = field(default=None, name="podGCGracePeriodSeconds")
    pod_gc_delete_delay_duration: str = field(default="", name="podGCDeleteDelayDuration")
    pod_spec_log_strategy: dict[str, Any] | None = None
    failed_pod_restart: FailedPodRestart | None = None
    initless_pod: dict[str, Any] | None = None
    disable_agent_pod_creation: bool = False

    artifact_repository: ArtifactRepository | None = None
    artifact_drivers: list[dict[str, Any]] = []
    persistence: dict[str, Any] | None = None

    metrics_config: dict[str, Any] | None = None
    telemetry_config: dict[str, Any] | None = None
    node_events: NodeEvents | None = None
    workflow_events: WorkflowEvents | None = None
    links: list[dict[str, Any]] = []
    columns: list[dict[str, Any]] = []
    nav_color: str = ""
    sso: dict[str, Any] | None = None

    def parallelism_in(self, namespace: str) -> int:
        return self.namespace_limits.get(namespace, self.namespace_parallelism)
