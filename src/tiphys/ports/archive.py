"""The archive: finished workflows, kept after the store has let go of them."""

from collections.abc import Callable, Collection
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from tiphys.ports.store import Page
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node

T = TypeVar("T")

_LONGEST_TITLE = 256


class ArchiveQuery(Struct, frozen=True, kw_only=True):
    """Which archived workflows are meant. Times are Unix seconds, and exclusive."""

    namespace: str | None = None
    not_namespace: str = ""
    name: str = ""
    name_filter: Literal["Exact", "Contains", "Prefix", "NotEquals", "NameOrTitle"] = "Exact"
    name_prefix: str = ""
    selector: str = ""
    started_after: float | None = None
    started_before: float | None = None
    created_after: float | None = None
    finished_before: float | None = None
    uids: tuple[str, ...] | None = None  # Only among these.


class ArchivedRun(Struct, frozen=True, gc=False):
    """What is known of a workflow without unpacking it. Times are Unix seconds."""

    namespace: str
    name: str
    uid: str
    phase: str
    started_at: int
    finished_at: int


def searched_title(metadata: ObjectMeta) -> str:
    """What "NameOrTitle" looks in: as much of the title as a database keeps, in lower case."""
    title = metadata.annotations.get(keys.TITLE, "").lower()
    return title.replace("\0", "")[:_LONGEST_TITLE]


class WorkflowArchive(Protocol):
    """Every method may raise a `PortError`."""

    async def put(self, workflow: Workflow) -> None:
        """Keep a workflow with all its nodes, in place of any other of its UID."""

    async def get(self, uid: str) -> Workflow:
        """The whole workflow."""

    async def find(self, namespace: str, name: str) -> Workflow:
        """The whole of the latest workflow that had this name."""

    async def map_nodes(
        self, uids: Collection[str], use: Callable[[str, dict[str, Node]], T]
    ) -> dict[str, T]:
        """By UID, what `use` makes of each workflow's nodes. It is called in another thread.

        Only one workflow is unpacked at a time. One that is absent or damaged is left out. The
        nodes may lack their inputs and outputs.
        """

    async def page(
        self, query: ArchiveQuery, *, limit: int = 500, after: str = "", offset: int = 0
    ) -> Page[Workflow]:
        """Summaries, latest start first: metadata, arguments, and a status without nodes."""

    async def runs(self, query: ArchiveQuery, limit: int) -> list[ArchivedRun]:
        """Those that `page` would give, at a small part of its cost."""

    async def count(self, query: ArchiveQuery) -> int:
        """How many workflows match."""

    async def delete(self, uid: str) -> None:
        """Remove one workflow, or raise NotFound."""

    async def delete_finished_before(self, time: float, namespace: str | None = None) -> int:
        """Remove old workflows, and say how many."""

    async def namespaces_finished_before(self, time: float) -> list[str]:
        """The namespaces that have workflows so old, sorted."""

    async def label_keys(self, namespace: str | None = None) -> list[str]:
        """The keys of all labels in use, sorted."""

    async def label_values(self, key: str, namespace: str | None = None) -> list[str]:
        """The values that one label has, sorted."""
