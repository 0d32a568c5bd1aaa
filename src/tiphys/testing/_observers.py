"""Who is told of each workflow that a test runs. The plugin imports this, so it loads nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tiphys.spec.types.kinds import Workflow
    from tiphys.spec.yaml.reading import Document
    from tiphys.testing._results import WorkflowResult


class FinishedRun(NamedTuple):
    result: WorkflowResult
    workflow: Workflow
    chosen: Document
    documents: list[Document]


OBSERVERS: list[Callable[[FinishedRun], None]] = []
