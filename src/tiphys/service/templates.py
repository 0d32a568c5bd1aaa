"""Finding the templates that an object refers to."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from tiphys.ports.errors import NotFound
from tiphys.spec.kinds import (
    ClusterWorkflowTemplate,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.status import Node
from tiphys.spec.template import Template
from tiphys.spec.workflow_spec import WorkflowSpec

Getter: TypeAlias = Callable[[Any, str, str], Awaitable[Any]]


def spec_in_force(workflow: Workflow) -> WorkflowSpec:
    return workflow.status.stored_workflow_template_spec or workflow.spec


async def templates_for(
    resource: Resource, namespace: str, get: Getter, given: Iterable[Resource] = ()
) -> Callable[[str, bool], WorkflowSpec | None]:
    """The lookup that validating the resource needs. Those `given` hide the stored ones."""
    from tiphys.spec.validation.references import fetch_referenced, spec_of

    at_hand = {(type(each), each.metadata.name): spec_of(each) for each in given}

    async def fetch(name: str, is_cluster_wide: bool) -> WorkflowSpec | None:
        kind = ClusterWorkflowTemplate if is_cluster_wide else WorkflowTemplate
        with suppress(NotFound):
            return at_hand.get((kind, name)) or spec_of(await get(kind, namespace, name))
        return None

    spec = spec_of(resource)
    found = await fetch_referenced(spec, fetch) if spec else {}
    return lambda name, is_cluster_wide: found.get((name, is_cluster_wide))


def template_of_node(workflow: Workflow, node: Node) -> Template | None:
    """The template that a node ran, as it was written."""
    stored = workflow.status.stored_templates
    if reference := node.template_ref:
        scope = "cluster" if reference.cluster_scope else "namespaced"
        return stored.get(f"{scope}/{reference.name}/{reference.template}")
    own = (each for each in spec_in_force(workflow).templates if each.name == node.template_name)
    return stored.get(f"{node.template_scope}/{node.template_name}") or next(own, None)
