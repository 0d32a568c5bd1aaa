"""Which of several objects is the one to run, when the user does not say."""

from collections.abc import Sequence

from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.validation.references import spec_of
from tiphys.spec.yaml.reading import Document

_BY_PRECEDENCE = (Workflow, CronWorkflow, WorkflowTemplate | ClusterWorkflowTemplate)


def likeliest_to_run(documents: Sequence[Document]) -> list[Document]:
    """Those of the first kind of which there is any. If there are several, the user must say."""
    for kind in _BY_PRECEDENCE:
        if found := [each for each in documents if isinstance(each.resource, kind)]:
            # A library of templates has no entrypoint.
            whole = [each for each in found if (spec := spec_of(each.resource)) and spec.entrypoint]
            return whole if len(whole) == 1 and kind is not Workflow else found
    return []
