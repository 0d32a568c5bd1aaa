"""The controller's settings, as Argo's `workflow-controller-configmap` spells them."""

from typing import Any, TypeGuard

from msgspec import field

from tiphys.spec.types.artifact import ArtifactRepository
from tiphys.spec.types.base import Frozen, KubeObject, ObjectMeta
from tiphys.spec.types.kinds import ConfigMap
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


class ArtifactDriver(Frozen, frozen=True):
    name: str = ""
    image: str = ""
    connection_timeout_seconds: int = 0


class FailedPodRestart(Frozen, frozen=True):
    enabled: bool = False
    max_restarts: int = 3


class NodeEvents(Frozen, frozen=True):
    enabled: bool = True
    send_as_pod: bool = False


class WorkflowEvents(Frozen, frozen=True):
    enabled: bool = True


class Config(Frozen, frozen=True):
    """The docstring of each field is its entry in docs/reference/settings.md."""

    workflow_defaults: WorkflowDefaults | None = None
    """The `metadata` and `spec` that every workflow has, where it does not set its own."""
    workflow_restrictions: WorkflowRestrictions | None = None
    """With `templateReferencing` set to `Strict` or `Secure`, a workflow must use a template."""
    instance_id: str = field(default="", name="instanceID")
    """Run only the workflows that carry this ID. Without one, run only those that have none."""
    namespace: str = ""
    """Run only the workflows of this namespace."""
    parallelism: int = 0
    """How many workflows may run at once. 0 means no limit."""
    namespace_parallelism: int = 0
    """How many workflows may run at once in each namespace. 0 means no limit."""
    namespace_limits: dict[str, int] = {}
    """Overrides `namespaceParallelism` for the namespaces that it names. Argo lacks it."""
    retention_policy: RetentionPolicy | None = None
    """How many `completed`, `failed` and `errored` workflows to keep. A count left out is 0."""
    synchronization: dict[str, Any] | None = None
    """The database that holds shared locks."""
    initial_delay: str = ""
    """How long to wait before starting a new workflow, such as `5s`."""
    transient_error_pattern: str = ""
    """A regular expression for further messages that `OnTransientError` retries."""
    disable_max_recursion: bool = False
    """Let templates nest more than 100 deep."""
    user_override_allowlist: list[str] = []
    """Further fields of `spec` that a workflow may set under `workflowRestrictions`."""

    executor: KubeObject | None = None
    """The `resources`, `env`, `securityContext` and `imagePullPolicy` of the containers `init` and
    `wait`. Of its `args`, `--loglevel` and `--log-format` apply. Its `image` has no effect."""
    main_container: KubeObject | None = None
    """Defaults for the main containers of every step's pod."""
    images: dict[str, Image] = {}
    """The `entrypoint` and `cmd` of images, by name, for containers that have no `command`."""
    kube_config: dict[str, Any] | None = None
    """A kubeconfig for `resource` steps: `secretName`, `secretKey`, `volumeName`, `mountPath`."""
    resource_rate_limit: dict[str, Any] | None = None
    """How many pods may be created in a second (`limit`), and in one burst (`burst`)."""
    name_pods_by_node: bool = False
    """Name the pods of new workflows by their nodes' IDs, without the template's name."""
    skip_estimates: bool = False
    """Give no `estimatedDuration`, which spares a read of an earlier run of the template."""
    retry_host_name_label_key: str = ""
    """The label of nodes by which `nodeAntiAffinity` avoids them, if not their host name's."""
    keep_claim_protection: bool = False
    """Leave the finalizer on a deleted claim, so that it stays until its pods are deleted."""
    pod_gc_grace_period_seconds: int | None = field(default=None, name="podGCGracePeriodSeconds")
    """The grace period with which `podGC` deletes a pod."""
    pod_gc_delete_delay_duration: str = field(default="", name="podGCDeleteDelayDuration")
    """How long `podGC` waits before it deletes a pod. If it is unset, that is 5 seconds."""
    pod_spec_log_strategy: dict[str, Any] | None = None
    """Log the manifest of each pod that is created (`allPods`) or that fails (`failedPod`)."""
    failed_pod_restart: FailedPodRestart | None = None
    """With `enabled`, replace a pod that failed before it ran, up to `maxRestarts` (3) times."""
    initless_pod: dict[str, Any] | None = None
    """It has no effect, since a pod already holds only what its step needs."""
    disable_agent_pod_creation: bool = False
    """End `http` and `plugin` steps in Error on a cluster, and create no pod for them."""

    artifact_repository: ArtifactRepository | None = None
    """Where artifacts go if they have no location of their own, and whether to `archiveLogs`."""
    artifact_drivers: list[ArtifactDriver] = []
    """The artifact plugins that steps may use: `name`, `image`, `connectionTimeoutSeconds`."""
    persistence: dict[str, Any] | None = None
    """The database, with `archive`, `archiveTTL`, `archiveLabelSelector`, `nodeStatusOffLoad`."""

    metrics_config: dict[str, Any] | None = None
    """How metrics are served: `enabled`, `port`, `path`, `secure`, `metricsTTL`, `modifiers`, and
    for OpenTelemetry `temporality`."""
    telemetry_config: dict[str, Any] | None = None
    """Serves the `process_*` metrics apart from the others: `enabled`, `port`, `path`, `secure`."""
    node_events: NodeEvents | None = None
    """`enabled: false` turns off events about nodes, and `sendAsPod` attaches them to pods."""
    workflow_events: WorkflowEvents | None = None
    """`enabled: false` turns off events about workflows."""
    links: list[dict[str, Any]] = []
    """Buttons in the web UI, for the scopes `workflow`, `workflow-list`, `pod`, `pod-logs` and
    `chat`. A URL may use Argo's `${...}` variables, whose values are URL-encoded."""
    columns: list[dict[str, Any]] = []
    """Labels or annotations to show as columns in the web UI's list of workflows."""
    nav_color: str = ""
    """The colour of a stripe along the top of the web UI."""
    sso: dict[str, Any] | None = None
    """The OIDC provider for the server's single sign-on."""

    @property
    def default_spec(self) -> WorkflowSpec | None:
        return self.workflow_defaults.spec if self.workflow_defaults else None

    def parallelism_in(self, namespace: str) -> int:
        return self.namespace_limits.get(namespace, self.namespace_parallelism)

    def without_effect(self) -> dict[str, str]:
        """Each setting that is given and does nothing, with the reason."""
        known = {
            "initlessPod": (self.initless_pod, "pods get an init container only if they need one"),
            "executor.image": (
                (self.executor or {}).get("image"),
                "the helpers run the controller's own image, or --executor-image",
            ),
        }
        return {name: why for name, (value, why) in known.items() if value}


def is_settings(resource: object) -> TypeGuard[ConfigMap]:
    return isinstance(resource, ConfigMap) and resource.metadata.name == CONFIG_MAP_NAME
