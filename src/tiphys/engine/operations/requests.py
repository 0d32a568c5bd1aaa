"""What a user may ask for with each operation, spelt as in the bodies of Argo's API."""

from msgspec import field

from tiphys.ports.errors import PortError
from tiphys.spec.base import Frozen, KubeObject
from tiphys.spec.workflow_spec import WorkflowSpec


class Refused(PortError):
    """The request is malformed, or does not apply to the workflow as it is now."""


class SubmitOptions(Frozen, frozen=True, kw_only=True):
    name: str = ""
    generate_name: str = ""
    entrypoint: str = field(default="", name="entryPoint")
    parameters: list[str] = []  # Each is NAME=VALUE.
    artifacts: list[str] = []  # Each is NAME=KEY.
    labels: str = ""  # NAME=VALUE pairs, between commas.
    annotations: str = ""  # Likewise.
    service_account: str = ""
    priority: int | None = None
    pod_priority_class_name: str = ""
    owner_reference: KubeObject | None = None
    dry_run: bool = False
    server_dry_run: bool = False


class RetryOptions(Frozen, frozen=True, kw_only=True):
    restart_successful: bool = False
    node_field_selector: str = ""
    parameters: list[str] = []
    # The rest is ours: steps to run again with all that follows them, and the edit to do so with.
    from_nodes: list[str] = []
    spec: WorkflowSpec | None = None
    templates: dict[str, WorkflowSpec] = {}  # By "namespaced/NAME" or "cluster/NAME".

    @property
    def is_rerun(self) -> bool:
        return bool(self.from_nodes or self.spec or self.templates)


class ResubmitOptions(Frozen, frozen=True, kw_only=True):
    memoized: bool = False
    parameters: list[str] = []
    priority: int | None = None


class NodeValues(Frozen, frozen=True, kw_only=True):
    """What `node set` writes on the Suspend nodes that it selects."""

    phase: str = ""
    message: str = ""
    output_parameters: dict[str, str] = {}
