"""What a user may ask for with each operation, spelt as in the bodies of Argo's API."""

from msgspec import field

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import PortError
from tiphys.spec.types.base import Frozen, KubeObject
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Refused(PortError):
    """The request is malformed, or does not apply to the workflow as it is now."""

    code = ErrorCode.REFUSED


class AffectedSteps(Refused):
    """A new parameter or an edit changes steps whose results would be kept."""

    code = ErrorCode.AFFECTED_STEPS

    def __init__(self, steps: list[str], is_edit: bool) -> None:
        cause, advice = (
            ("the edit", "or --from, or undo the change")
            if is_edit
            else ("a new value", "or keep their results with --keep-affected")
        )
        lines = [f"{cause} changes steps whose results would be kept:", *steps]
        super().__init__("\n  ".join(lines) + f"\nRun them again with --rerun-affected, {advice}.")
        self.steps = steps  # Each with the reason.


# What becomes of such steps.
KEEP, RERUN, REFUSE = "keep", "rerun", "refuse"
# The conditions by which a run that goes on says what it has kept or repeats, unexpectedly.
NOTICES = OLD_VALUES, REPEATED = "OldParameterValues", "StepsRepeated"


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
    affected_steps: str = ""  # By default they are kept, as Argo does, unless it `is_rerun`.

    @property
    def is_edit(self) -> bool:
        return bool(self.spec or self.templates)

    @property
    def is_rerun(self) -> bool:
        return bool(self.from_nodes) or self.is_edit


class ResubmitOptions(Frozen, frozen=True, kw_only=True):
    memoized: bool = False
    parameters: list[str] = []
    # These two are ours.
    priority: int | None = None
    affected_steps: str = ""


class NodeValues(Frozen, frozen=True, kw_only=True):
    """What `node set` writes on the Suspend nodes that it selects."""

    phase: str = ""
    message: str = ""
    output_parameters: dict[str, str] = {}
