"""The bodies of requests and answers, spelt as in Argo's API."""

from typing import Any

from msgspec import field

from tiphys.operations.requests import SubmitOptions
from tiphys.spec.types.base import Frozen, KubeObject
from tiphys.spec.types.workflow_spec import WorkflowSpec


class CreateOptions(Frozen, frozen=True):
    dry_run: list[str] = []
    field_manager: str = ""
    field_validation: str = ""  # Strict refuses unknown fields, and Ignore does not warn of them.


class Addressed(Frozen, frozen=True):
    """Clients repeat in the body what the path says. The path counts."""

    namespace: str = ""
    name: str = ""


class CreateRequest(Addressed, frozen=True):
    """What is left of a request to create, lint or update, once its object is taken out."""

    create_options: CreateOptions = CreateOptions()
    server_dry_run: bool = False
    instance_id: str = field(default="", name="instanceID")

    @property
    def is_dry(self) -> bool:
        return self.server_dry_run or bool(self.create_options.dry_run)


class SubmitRequest(Addressed, frozen=True):
    resource_kind: str = ""
    resource_name: str = ""
    submit_options: SubmitOptions = SubmitOptions()


class ResumeRequest(Addressed, frozen=True):
    node_field_selector: str = ""


class StopRequest(ResumeRequest, frozen=True):
    message: str = ""


class SetRequest(StopRequest, frozen=True):
    phase: str = ""
    output_parameters: str = ""  # A JSON object of strings.


class RetryRequest(ResumeRequest, frozen=True):
    uid: str = ""
    restart_successful: bool = False
    parameters: list[str] = []
    # Ours. See RetryOptions.
    from_nodes: list[str] = []
    spec: WorkflowSpec | None = None
    templates: dict[str, WorkflowSpec] = {}
    affected_steps: str = ""


class ResubmitRequest(Addressed, frozen=True):
    uid: str = ""
    memoized: bool = False
    parameters: list[str] = []
    # Ours. See ResubmitOptions.
    priority: int | None = None
    affected_steps: str = ""


class SyncLimit(Frozen, frozen=True):
    type: int | str = 0  # 0 or CONFIGMAP, and 1 or DATABASE.
    namespace: str = ""
    cm_name: str = ""
    key: str = ""
    limit: int = 0


class LogEntry(Frozen, frozen=True):
    content: str
    pod_name: str


class WorkflowWatchEvent(Frozen, frozen=True):
    type: str
    object: KubeObject


class Names(Frozen, frozen=True):
    items: list[str]


class Token(Frozen, frozen=True):
    token: str = ""


class Holding(Frozen, frozen=True):
    """For the OpenAPI document: a CreateRequest with an object under `key`."""

    key: str
    kind: Any


class ListOf(Frozen, frozen=True):
    """For the OpenAPI document."""

    kind: Any


class StreamOf(Frozen, frozen=True):
    """For the OpenAPI document."""

    kind: Any


DELETING = (
    "deleteOptions.preconditions.uid",
    "deleteOptions.preconditions.resourceVersion",
    "deleteOptions.propagationPolicy",
    "deleteOptions.dryRun",
)
LISTING = (
    "listOptions.labelSelector",
    "listOptions.fieldSelector",
    "listOptions.limit:integer",
    "listOptions.continue",
    "fields",
)
