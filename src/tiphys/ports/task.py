"""What a runner gives `python -m tiphys.executor`, and what it gets back."""

from tiphys.ports.runner import StoredArtifact
from tiphys.spec.types.base import Frozen, ObjectMeta
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs

TASK_FORMAT = 1
TASK_VARIABLE = "TIPHYS_TASK"
LOG_LEVEL_VARIABLE = "TIPHYS_EXECUTOR_LOG_LEVEL"
LOG_FORMAT_VARIABLE = "TIPHYS_EXECUTOR_LOG_FORMAT"


class Plugin(Frozen, frozen=True):
    """A server that speaks Argo's executor plugin protocol."""

    name: str
    address: str  # Such as "http://localhost:4355".
    token_file: str = ""


class Task(Frozen, frozen=True, kw_only=True):
    version: int = 1  # Left out of the JSON while it is 1.
    workflow: ObjectMeta  # Its name, namespace and UID are enough.
    template: Template = Template()
    outcome_file: str = ""
    scratch_dir: str = ""  # The system's temporary folder if empty.
    secrets_dir: str = "/argo/secret"  # Holds `<name>/<key>`.
    home: str = ""  # The folder that stands in for a repository, on one machine.
    places: dict[str, str] = {}  # And the paths that stand in for buckets and URLs there.
    # From a path in the main container, or a folder above it, to where the executor finds it.
    paths: dict[str, str] = {}

    # For `stage`: where an input artifact goes, by name, if not to its mapped path.
    inputs: dict[str, str] = {}

    # For `collect`.
    wait_for: list[str] = []  # Files that appear when the main containers have ended.
    grace_seconds: float = 30  # How long to go on waiting for them after SIGTERM.
    stdout: str = ""  # The main container's, if something reads `outputs.result`.
    logs: dict[str, str] = {}  # By container name.

    # For `run`. A resource template is refused unless it has one of the two ways to a cluster.
    plugins: list[Plugin] = []
    progress_file: str = ""  # Where a plugin's progress is written.
    in_cluster: bool = False
    kubeconfig: str = ""

    # For `delete`.
    delete: list[StoredArtifact] = []


class DeletionFailure(Frozen, frozen=True):
    node_id: str
    name: str
    message: str


class Outcome(Frozen, frozen=True):
    phase: str  # Succeeded, Failed or Error.
    message: str = ""
    outputs: Outputs | None = None
    failures: list[DeletionFailure] = []
    oversized_result: int = 0  # As in `StepReport`.
    progress: str = ""
