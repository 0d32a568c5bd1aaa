"""The Runner: what runs steps, as processes, containers or pods."""

from collections.abc import AsyncIterator, Callable
from typing import Protocol, Self

from msgspec import Struct

from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.base import KubeObject, ObjectMeta, Timestamp
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.status import Usage
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Step(Struct, frozen=True, kw_only=True):
    """One attempt at one container, script, containerSet, resource, data, http or plugin template.

    Every tag that Tiphys knows is resolved, in `template` and in `settings`.
    """

    name: str  # The pod's name.
    node_id: str
    node_name: str
    workflow: ObjectMeta
    # Inputs have values and locations. `archive_location` is the step's folder in the repository,
    # with `archive_logs` settled; it is set whenever the step has artifacts or archived logs. With
    # no repository configured it is an `s3` location that holds only a key.
    template: Template
    # The workflow's spec without its templates. `volumes` includes the workflow's claims.
    settings: WorkflowSpec
    # The manifests of the claims made from `volumeClaimTemplates`, under their final names. The
    # runner makes sure that they exist before it starts the step.
    claims: list[KubeObject] = []
    # When the workflow's deadline or the template's `timeout` passes, in Unix seconds. The engine
    # stops the step then. The template's own `active_deadline_seconds` is the runner's to enforce.
    deadline: float | None = None
    captures_result: bool = False  # Something reads `outputs.result`.
    is_exit_handler: bool = False
    is_resumed: bool = False  # Its node was stored before this load, so it may have begun.
    avoid_hosts: list[str] = []  # Where earlier attempts failed, under `nodeAntiAffinity`.


class ContainerReport(Struct, frozen=True, kw_only=True):
    """The state of one container of a container set."""

    phase: str
    message: str = ""
    cause: Cause | None = None
    exit_code: str | None = None


class StepReport(Struct, frozen=True, kw_only=True):
    """The whole present state of a step. A later report replaces an earlier one."""

    node_id: str
    # Pending, Running, Succeeded, Failed (a main container failed) or Error (we could not stage,
    # collect or start it; it is gone). The last three are final.
    phase: str
    message: str = ""  # In Argo's words, such as "main: Error (exit code 1)".
    cause: Cause | None = None  # What the message says, as a node stores it.
    ready: bool = False  # Running, with every readiness probe passing. Daemons wait for it.
    # Once final: `exit_code`, `result` if captured, and the declared parameters and artifacts that
    # were collected (with `main-logs` if archived), each otherwise as the template declares it.
    outputs: Outputs | None = None
    # The size in bytes of a `result` that is larger than an output may be. `outputs` then has
    # none, and the step still ends as its exit code says: only a step that reads it fails.
    oversized_result: int = 0
    finished_at: Timestamp | None = None
    progress: str = ""  # "N/M", as the step last wrote it.
    pod_ip: str = ""
    host_node_name: str = ""
    containers: dict[str, ContainerReport] = {}
    resources_duration: dict[str, int] | None = None
    usage: Usage | None = None
    cache_miss: str = ""  # As on the node.
    worker: str = ""  # As on the node.
    # The host rejected or evicted it before any main container began, so it is safe to run again.
    never_ran: bool = False


# The message of an Error report when a live read finds no such step.
STEP_GONE = "pod deleted"


class StepKey(Struct, frozen=True):
    name: str
    node_id: str


class Placer(Protocol):
    """For a runner that chooses where each step runs, and must have the choice stored first."""

    is_due: bool  # Some step waits for nothing but a save.
    wake: Callable[[], None]  # The controller sets it, and it is called when that becomes so.

    def is_starving(self) -> bool:
        """Half of the steps that have a place wait for nothing but a save."""

    def expect(self, step: Step) -> None:
        """It will be started after the next save, which can then hold its place as well."""

    def expect_release(self, key: StepKey) -> None:
        """The next save has its node as finished."""

    def record(self) -> str:
        """For the annotation `tiphys.io/workers`, in the save that begins now. It may be empty."""

    def confirm(self) -> None:
        """That save has succeeded."""


class WorkflowSteps(Protocol):
    """The steps of one run of one workflow, for as long as a controller drives it.

    The four step methods return at once and never raise. The runner does the work in the
    background, in order for any one step, repeats it through passing faults, and tells of each
    outcome with a report. A step that can never start gets an Error report.
    """

    @property
    def placer(self) -> Placer | None: ...

    def start(self, step: Step) -> None:
        """Start the step unless this run has already done so, and report on it either way.

        A step of the same name that an earlier run left is replaced, never adopted.
        """

    def adopt(self, key: StepKey) -> None:
        """Report on a step that was started earlier: Error with STEP_GONE if there is none."""

    def stop(self, key: StepKey, *, force: bool) -> None:
        """End the step (SIGTERM, then SIGKILL after its grace period, or at once with `force`).

        Its logs stay and its outputs are collected. A final report follows, for a step that never
        started too, and that step will then not start.
        """

    def release(self, key: StepKey, *, discard: bool = False) -> None:
        """The step's final report is stored, so the runner may now let go of it, under `podGC`.

        With `discard` the step is removed, so that a later `start` of its name runs it anew.
        """

    async def create_claims(self, claims: list[KubeObject]) -> None:
        """Raises PortError only if one can never be made. A step still waits for its own."""

    async def clean_up(self, settings: WorkflowSpec, claims: list[KubeObject], phase: str) -> None:
        """The workflow is ending in `phase`: apply `volumeClaimGC`, `podGC` and the like."""

    async def close(self) -> None:
        """Finish the releases asked for, and report no more. Steps that are running go on."""


class LogLine(Struct, frozen=True):
    text: str  # Without its line end.
    time: float | None = None
    raw: bytes = b""  # What was written, if that is not UTF-8.
    # So far, a line that `\r` redraws, as a progress bar does. It comes again once it has ended.
    is_unfinished: bool = False

    @classmethod
    def of(cls, written: bytes, time: float | None = None) -> Self:
        try:
            return cls(written.decode(), time)
        except UnicodeDecodeError:
            return cls(written.decode(errors="replace"), time, written)


class Runner(Protocol):
    def open(
        self, workflow: ObjectMeta, run: int, deliver: Callable[[StepReport], None]
    ) -> WorkflowSteps:
        """Begin to drive a workflow's steps. `deliver` is called on the event loop.

        `run` grows with each retry of the workflow. Unasked, the runner also reports on each step
        of the workflow that has not been released, so that a crash leaks none.
        """

    async def delete_artifacts(
        self, workflow: ObjectMeta, settings: WorkflowSpec, artifacts: list["StoredArtifact"]
    ) -> "Deletion":
        """Raises NamespaceEnding if no later attempt could do better."""

    async def remove(self, workflow: ObjectMeta, *, wait: bool = False) -> None:
        """The workflow is being deleted: kill its steps, and remove them and its claims.

        Only with `wait` must their processes have ended by the time that this returns.
        """


class Deletion(Struct):
    """How an attempt to delete artifacts went."""

    failures: dict[tuple[str, str], str] = {}  # Why each that remains does, by node ID and name.
    pods: list[str] = []  # Those that were run for it.


class StoredArtifact(Struct, frozen=True):
    node_id: str
    artifact: Artifact
    repository: ArtifactLocation | None  # What a key-only location takes the rest from.
    is_shared: bool = False  # A folder under its key may hold other workflows' files, and stays.


class Logs(Protocol):
    def read_log(
        self,
        workflow: ObjectMeta,
        step: str,
        container: str = "main",
        *,
        follow: bool = False,
        tail: int | None = None,
    ) -> AsyncIterator[LogLine]:
        """A container's output. With `follow`, until it ends. Raises NotFound if there is none."""

    def read_previous_log(
        self, workflow: ObjectMeta, step: str, container: str, *, tail: int | None = None
    ) -> AsyncIterator[LogLine]:
        """What it wrote before it last restarted. Raises NotFound if it never has."""
