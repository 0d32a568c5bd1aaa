"""The order in which the objects of some files can be stored."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from tiphys.spec.types.kinds import ClusterWorkflowTemplate, Resource, WorkflowTemplate
from tiphys.spec.validation.references import referenced_templates, spec_of

R = TypeVar("R", bound=Resource)


def in_order_of_use(resources: Sequence[R]) -> list[R]:
    """Templates before what refers to them, since each is validated as it is stored."""
    templates = {
        (each.metadata.name, not each.namespaced): index
        for index, each in enumerate(resources)
        if isinstance(each, WorkflowTemplate | ClusterWorkflowTemplate)
    }
    order = TopologicalSorter[int]()
    for index, spec in enumerate(map(spec_of, resources)):
        used = {
            templates[key]
            for key in (referenced_templates(spec) if spec else ())
            if key in templates
        }
        order.add(index, *used - {index})
    try:
        return [resources[index] for index in order.static_order()]
    except CycleError:
        return list(resources)
