"""Where the earlier tries of workflows are kept whole: their nodes, logs and artifacts."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


class Tries(Protocol):
    async def edit_and_keep(
        self, namespace: str, name: str, change: Callable[[Workflow], None], copies: Path | None
    ) -> Workflow:
        """As `Store.edit`, and the workflow as it was becomes an earlier try, both or neither.

        `copies` is a folder from `new_folder`, which becomes that try's `artifacts_of`.
        """

    async def find(self, workflow: ObjectMeta, number: int) -> Workflow | None: ...

    def new_folder(self, workflow: ObjectMeta) -> Path:
        """An empty one, for copies of artifacts that the next try may overwrite."""

    def artifacts_of(self, workflow: ObjectMeta, number: int) -> Path:
        """The copies that were made when that try was retried. It need not exist."""
