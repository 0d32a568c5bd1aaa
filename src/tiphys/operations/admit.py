"""What is dropped from a new object, set on it and checked, whichever way it comes in.

An export or a copy must not pass for a workflow that has begun, and no author may choose what
Tiphys records under its own keys, such as the runner.
"""

from msgspec import structs

from tiphys.spec import keys
from tiphys.spec.object_names import why_unstorable
from tiphys.spec.problems import Problem
from tiphys.spec.types.kinds import (
    CronWorkflow,
    CronWorkflowStatus,
    Resource,
    Workflow,
)
from tiphys.spec.types.status import WorkflowStatus
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.validate import validate


def admit(resource: Resource, namespace: str = "", instance_id: str = "") -> None:
    """Leave only what an author wrote. `namespace` is for an object that names none."""
    readmit(resource, namespace, instance_id)
    metadata = resource.metadata
    metadata.labels = keys.without_state(metadata.labels)
    metadata.annotations = keys.without_state(metadata.annotations)
    metadata.finalizers = [f for f in metadata.finalizers if f != keys.ARTIFACT_GC_FINALIZER]
    if isinstance(resource, Workflow):
        resource.status = WorkflowStatus()
    elif isinstance(resource, CronWorkflow):
        resource.status = CronWorkflowStatus()


def readmit(resource: Resource, namespace: str = "", instance_id: str = "") -> None:
    """For a workflow that comes back from the archive, whose status and state are our own."""
    written = resource.metadata
    resource.metadata = structs.replace(
        written,
        namespace=(written.namespace or namespace) if resource.namespaced else "",
        uid="",
        resource_version="",
        generation=0,
        creation_timestamp=None,
        deletion_timestamp=None,
        labels=written.labels | ({keys.INSTANCE_ID: instance_id} if instance_id else {}),
    )


def problems_of(
    resource: Resource, lookup: Lookup | None, defaults: WorkflowSpec | None
) -> list[Problem]:
    """What validation and an API server would say against an object that has its namespace."""
    problems = validate(resource, lookup, defaults=defaults)
    is_named_well = all(problem.path[:1] != ("metadata",) for problem in problems)
    if is_named_well and (fault := why_unstorable(resource)):
        problems.append(Problem(fault, path=("metadata",)))
    return problems
