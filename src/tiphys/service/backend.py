"""The Backend: every verb that a user has, wherever the workflows are kept.

The command line calls it. `Service` implements it over a Store, the server exposes it, and the REST
client implements it again, so each method is one route of Argo's API.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Final, Protocol, TypeVar

from msgspec import Struct, structs

from tiphys.operations.requests import (
    NodeValues,
    ResubmitOptions,
    RetryOptions,
    SubmitOptions,
)
from tiphys.ports.store import Page
from tiphys.spec.types.kinds import CronWorkflow, Resource, Workflow

R = TypeVar("R", bound=Resource)

# In place of a workflow's name: the newest in the namespace.
LATEST: Final = "@latest"


class Query(Struct, frozen=True, kw_only=True):
    namespace: str | None = None  # None for all of them.
    selector: str = ""  # On labels.
    # On `metadata.name`, `metadata.namespace`, `metadata.uid` and `status.phase` with = and !=, and
    # on `metadata.creationTimestamp`, `spec.startedAt` and `spec.finishedAt` with < and >.
    field_selector: str = ""
    name_prefix: str = ""
    limit: int = 500
    after: str = ""  # The `next` of the page before.


class WorkflowEvent(Struct, frozen=True):
    type: str  # ADDED, MODIFIED or DELETED.
    workflow: Workflow  # With its nodes. A deleted one may have only its metadata.


class LogOptions(Struct, frozen=True, kw_only=True):
    pod: str = ""  # Only this pod, which may also be given by its node's ID.
    container: str = "main"
    follow: bool = False  # Go on until the workflow ends.
    previous: bool = False  # Only of containers that have restarted, from before they last did.
    tail: int | None = None  # Only the last lines of each pod.
    since: float | None = None  # Only lines from then on, in Unix seconds.
    grep: str = ""  # Only lines that match this regular expression.
    selector: str = ""  # Only pods with such labels.
    # These two are for the server's own use. Argo's API cannot ask for them.
    every_container: bool = False  # In place of `container`, all that the pod's template names.
    unfinished: bool = False  # Also the lines that are still being redrawn.


class LogEntry(Struct, frozen=True):
    pod: str
    text: str
    time: float | None = None  # Archived logs have no times.
    container: str = "main"  # Only with `every_container`.
    raw: bytes = b""  # These two are as in a `LogLine`.
    is_unfinished: bool = False


class ArtifactRequest(Struct, frozen=True, kw_only=True):
    namespace: str
    workflow: str
    node_id: str
    name: str
    is_input: bool = False
    archived_uid: str = ""  # Take the workflow from the archive, by this and not by its name.
    path: str = ""  # A file inside an artifact that is a folder.
    # The workflow, if the caller has just read it. It then need not be read for each artifact.
    as_read: Workflow | None = None


class Lister(Protocol):
    async def list_page(self, kind: type[R], query: Query) -> Page[R]:
        """One page, which may be short or empty. Workflows come without their nodes."""


class Backend(Lister, Protocol):
    """Methods raise a `PortError` (`Refused` for a bad request) or `InvalidInput`.

    Wherever a workflow is named, the name may be LATEST. Cluster-wide kinds ignore the namespace.
    """

    # The namespace that the user chose, or else the default one here.
    namespace: str

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """The whole object. A workflow that is gone comes from the archive, if it is there."""

    async def get_try(self, namespace: str, name: str) -> Workflow:
        """As `get`, but `NAME@NUMBER` gives that try. `logs` and artifacts take such names too."""

    async def lint(self, resource: R) -> R:
        """Raise InvalidInput if `create` would."""

    async def create(self, resource: R, *, dry_run: bool = False) -> R:
        """Validate and store a new object, in the namespace that its metadata names."""

    async def update(self, resource: R) -> R:
        """Validate and replace a template or a CronWorkflow. A version, if given, must match."""

    async def delete(
        self,
        kind: type[Resource],
        namespace: str,
        name: str,
        *,
        force: bool = False,
        orphan: bool = False,
    ) -> None:
        """With `force`, finalizers do not hold it back. With `orphan`, what it owns stays."""

    async def submit_from(
        self, kind: type[Resource], namespace: str, name: str, options: SubmitOptions
    ) -> Workflow:
        """Create a workflow from a WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow."""

    async def suspend(self, namespace: str, name: str) -> Workflow: ...

    async def resume(self, namespace: str, name: str, node_selector: str = "") -> Workflow: ...

    async def stop(
        self, namespace: str, name: str, node_selector: str = "", message: str = ""
    ) -> Workflow: ...

    async def terminate(self, namespace: str, name: str) -> Workflow: ...

    async def set_nodes(
        self, namespace: str, name: str, node_selector: str, values: NodeValues
    ) -> Workflow: ...

    async def retry(self, namespace: str, name: str, options: RetryOptions) -> Workflow: ...

    async def resubmit(self, namespace: str, name: str, options: ResubmitOptions) -> Workflow: ...

    async def set_cron_suspended(
        self, namespace: str, name: str, suspended: bool
    ) -> CronWorkflow: ...

    def watch(self, query: Query) -> AsyncGenerator[WorkflowEvent, None]:
        """Each matching workflow, then each change, for ever. A slow reader skips states."""

    def logs(
        self, namespace: str, name: str, options: LogOptions
    ) -> AsyncGenerator[LogEntry, None]:
        """The output of a workflow's pods. That of a pod that is gone comes from its artifacts."""

    def read_artifact(self, request: ArtifactRequest) -> AsyncGenerator[bytes, None]:
        """An artifact as it is stored, so usually a gzipped tar."""

    async def list_artifact(self, request: ArtifactRequest) -> list[str]:
        """The paths of the files in an artifact that is stored as a folder. Empty for a file."""

    async def list_archived(self, query: Query) -> Page[Workflow]:
        """One page of archived workflows without their nodes, the newest first."""

    async def get_archived(self, uid: str) -> Workflow: ...

    async def delete_archived(self, uid: str) -> None: ...

    async def retry_archived(self, uid: str, options: RetryOptions) -> Workflow:
        """Create the workflow again under its old name, as `retry` would leave it."""

    async def resubmit_archived(self, uid: str, options: ResubmitOptions) -> Workflow: ...

    async def archived_label_keys(self) -> list[str]: ...

    async def archived_label_values(self, key: str) -> list[str]: ...


async def list_all(backend: Lister, kind: type[R], query: Query) -> AsyncIterator[R]:
    """Everything that matches, fetched a page at a time."""
    while True:
        page = await backend.list_page(kind, query)
        for item in page.items:
            yield item
        if not page.next:
            return
        query = structs.replace(query, after=page.next)
