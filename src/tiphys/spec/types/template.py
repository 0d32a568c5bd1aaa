"""Templates, and the steps and tasks that call them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import field

from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.base import (
    Frozen,
    IntOrString,
    KeySelector,
    KubeObject,
    Metadata,
    written_list,
)
from tiphys.spec.types.policy import Memoize, Metrics, RetryStrategy, Synchronization
from tiphys.spec.types.values import Arguments, Inputs, Outputs

NO_ARGUMENTS = Arguments()
NO_INPUTS = Inputs()
NO_OUTPUTS = Outputs()


class TemplateRef(Frozen, frozen=True):
    name: str = ""
    template: str = ""
    cluster_scope: bool = False


class LifecycleHook(Frozen, frozen=True):
    template: str = ""
    template_ref: TemplateRef | None = None
    arguments: Arguments = NO_ARGUMENTS
    expression: str = ""


class Sequence(Frozen, frozen=True):
    count: IntOrString | None = None
    start: IntOrString | None = None
    end: IntOrString | None = None
    format: str = ""


class ContinueOn(Frozen, frozen=True):
    failed: bool = False
    error: bool = False


class WorkflowStep(Frozen, frozen=True):
    name: str = ""
    template: str = ""
    template_ref: TemplateRef | None = None
    inline: Template | None = None
    arguments: Arguments = NO_ARGUMENTS
    when: str = ""
    with_items: list[Any] = []
    with_param: str = ""
    with_sequence: Sequence | None = None
    continue_on: ContinueOn | None = None
    on_exit: str = ""
    hooks: dict[str, LifecycleHook] = {}

    @property
    def has_loop(self) -> bool:
        return bool(self.with_items or self.with_param or self.with_sequence)

    @property
    def template_name(self) -> str:
        """Of the template that it calls, wherever that is kept."""
        return self.template_ref.template if self.template_ref else self.template


class DAGTask(WorkflowStep, frozen=True):
    dependencies: list[str] = []
    depends: str = ""


class DAGTemplate(Frozen, frozen=True):
    tasks: list[DAGTask] = field(default_factory=written_list)
    target: str = ""
    fail_fast: bool | None = None


class ContainerSetRetryStrategy(Frozen, frozen=True):
    retries: IntOrString | None = None
    duration: str = ""


class ContainerSetTemplate(Frozen, frozen=True):
    containers: list[KubeObject] = []  # Each may also have `dependencies`.
    volume_mounts: list[KubeObject] = []
    retry_strategy: ContainerSetRetryStrategy | None = None


class SuspendTemplate(Frozen, frozen=True):
    duration: str = ""


class ManifestFrom(Frozen, frozen=True):
    artifact: Artifact | None = None


class ResourceTemplate(Frozen, frozen=True):
    action: str = ""
    manifest: str = ""
    manifest_from: ManifestFrom | None = None
    flags: list[str] = []
    merge_strategy: str = ""
    set_owner_reference: bool = False
    success_condition: str = ""
    failure_condition: str = ""


class HTTPHeaderSource(Frozen, frozen=True):
    secret_key_ref: KeySelector | None = None


class HTTPHeader(Frozen, frozen=True):
    name: str = ""
    value: str = ""
    value_from: HTTPHeaderSource | None = None


class HTTPBodySource(Frozen, frozen=True):
    bytes: str = ""  # Base64.


class HTTPTemplate(Frozen, frozen=True):
    url: str = ""
    method: str = ""
    headers: list[HTTPHeader] = []
    body: str = ""
    body_from: HTTPBodySource | None = None
    timeout_seconds: int | None = None
    success_condition: str = ""
    insecure_skip_verify: bool = False


class DataSource(Frozen, frozen=True):
    artifact_paths: Artifact | None = None


class TransformationStep(Frozen, frozen=True):
    expression: str = field(default_factory=str)


class DataTemplate(Frozen, frozen=True):
    source: DataSource | None = None
    transformation: list[TransformationStep] = field(default_factory=written_list)


class ExecutorConfig(Frozen, frozen=True):
    service_account_name: str = ""


class Template(Frozen, frozen=True):
    name: str = ""
    inputs: Inputs = NO_INPUTS
    outputs: Outputs = NO_OUTPUTS
    annotations: dict[str, str] = {}
    metadata: Metadata | None = None
    metrics: Metrics | None = None
    archive_location: ArtifactLocation | None = None

    # Exactly one of these says what the template does.
    container: KubeObject | None = None
    script: KubeObject | None = None  # A container with `source`.
    container_set: ContainerSetTemplate | None = None
    steps: list[list[WorkflowStep]] | None = None
    dag: DAGTemplate | None = None
    suspend: SuspendTemplate | None = None
    resource: ResourceTemplate | None = None
    http: HTTPTemplate | None = None
    data: DataTemplate | None = None
    plugin: dict[str, Any] | None = None

    retry_strategy: RetryStrategy | None = None
    active_deadline_seconds: IntOrString | None = None
    timeout: str = ""
    pending_timeout: str = ""
    fail_fast: bool | None = None
    parallelism: int | None = None
    synchronization: Synchronization | None = None
    memoize: Memoize | None = None

    daemon: bool | None = None
    init_containers: list[KubeObject] = []  # These and sidecars may have `mirrorVolumeMounts`.
    sidecars: list[KubeObject] = []
    volumes: list[KubeObject] = []
    node_selector: dict[str, str] = {}
    affinity: KubeObject | None = None
    tolerations: list[KubeObject] = []
    scheduler_name: str = ""
    priority_class_name: str = ""
    host_aliases: list[KubeObject] = []
    security_context: KubeObject | None = None
    service_account_name: str = ""
    automount_service_account_token: bool | None = None
    executor: ExecutorConfig | None = None
    pod_spec_patch: str = ""
    pod_resources: KubeObject | None = None
    resource_claims: list[KubeObject] = []


# The fields of which a template has exactly one.
TEMPLATE_TYPES = (
    "container",
    "script",
    "container_set",
    "steps",
    "dag",
    "suspend",
    "resource",
    "http",
    "data",
    "plugin",
)


def template_type(template: Template) -> str | None:
    """The name of the field that says what the template does."""
    for name in TEMPLATE_TYPES:
        if getattr(template, name) is not None:
            return name
    return None


def containers_of_set(template: Template) -> list[KubeObject]:
    return template.container_set.containers if template.container_set else []


def container_names(template: Template) -> list[str]:
    """In the order that they start."""
    mains = template.container_set.containers if template.container_set else [{}]
    listed = (*template.init_containers, *mains, *template.sidecars)
    return list(dict.fromkeys(container.get("name") or "main" for container in listed))


def members_of(template: Template) -> list[WorkflowStep]:
    if template.dag is not None:
        return list(template.dag.tasks)
    return [step for group in template.steps or () for step in group]


def with_inline(templates: Iterable[Template | None]) -> Iterator[Template]:
    """Each template, followed by those that are written inside its steps."""
    for template in filter(None, templates):
        yield template
        yield from with_inline(step.inline for step in members_of(template))


def hook_calls(step: WorkflowStep) -> list[WorkflowStep]:
    calls = [
        WorkflowStep(
            template=each.template, template_ref=each.template_ref, arguments=each.arguments
        )
        for each in step.hooks.values()
    ]
    return [*calls, WorkflowStep(template=step.on_exit)] if step.on_exit else calls


def calls_in(template: Template) -> list[WorkflowStep]:
    """Its steps or tasks, and their hooks."""
    return [call for step in members_of(template) for call in (step, *hook_calls(step))]
