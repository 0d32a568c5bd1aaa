"""What the editor adds to validation for an event binding, a sensor or an event source."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from tiphys.base.errors import Forbidden, NotFound
from tiphys.server.argo_events import EventsObject, Sensor, cluster_of
from tiphys.server.http.routing import Call
from tiphys.spec.problems import WARNING, Problem
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    Resource,
    WorkflowEventBinding,
    WorkflowTemplate,
)

_SUBMIT = ("spec", "submit")


async def problems_of_events(
    call: Call, placed: Resource, beside: Sequence[Resource]
) -> list[Problem]:
    if isinstance(placed, EventsObject):
        return list(_of_argo_events(call, placed))
    if isinstance(placed, WorkflowEventBinding):
        return await _of_reference(call, placed, beside)
    return []


async def _of_reference(
    call: Call, binding: WorkflowEventBinding, beside: Sequence[Resource]
) -> list[Problem]:
    if binding.spec.submit is None:
        return [Problem("it has no submit, so it will start nothing", WARNING, ("spec",))]
    if (reference := binding.spec.submit.workflow_template_ref) is None or not reference.name:
        return [
            Problem("it needs workflowTemplateRef.name, or its events will fail", WARNING, _SUBMIT)
        ]
    kind: type[Resource] = ClusterWorkflowTemplate if reference.cluster_scope else WorkflowTemplate
    if any(type(each) is kind and each.metadata.name == reference.name for each in beside):
        return []
    try:
        with suppress(Forbidden):  # The event's sender may have other rights.
            await call.backend.get(kind, binding.metadata.namespace, reference.name)
    except NotFound:
        message = f"there is no {kind.__name__} {reference.name}, so its events will fail"
        return [Problem(message, WARNING, (*_SUBMIT, "workflowTemplateRef", "name"))]
    return []


def _of_argo_events(call: Call, placed: EventsObject) -> Iterator[Problem]:
    """The rest is for Argo Events' controller to judge, which reports in the object's status."""
    try:
        cluster_of(call)
    except NotFound as error:
        yield Problem(str(error), path=("kind",))
    for field in ("dependencies", "triggers") if isinstance(placed, Sensor) else ():
        if not (isinstance(items := placed.spec.get(field), list) and items):
            yield Problem(f"a sensor needs a list of {field}", WARNING, ("spec",))
