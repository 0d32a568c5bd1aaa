"""Finding the templates that an object refers to."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from tiphys.base.errors import NotFound
from tiphys.operations.written import Written
from tiphys.spec.types.kinds import (
    Resource,
    Workflow,
    template_kind,
)
from tiphys.spec.types.status import Node
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec

Getter: TypeAlias = Callable[[Any, str, str], Awaitable[Any]]


async def templates_for(
    resource: Resource, namespace: str, get: Getter, given: Iterable[Resource] = ()
) -> Callable[[str, bool], WorkflowSpec | None]:
    """The lookup that validating the resource needs. Those `given` hide the stored ones."""
    from tiphys.spec.validation.references import fetch_referenced, spec_of

    at_hand = {(type(each), each.metadata.name): spec_of(each) for each in given}

    async def fetch(name: str, is_cluster_wide: bool) -> WorkflowSpec | None:
        kind = template_kind(is_cluster_wide)
        with suppress(NotFound):
            return at_hand.get((kind, name)) or spec_of(await get(kind, namespace, name))
        return None

    spec = spec_of(resource)
    found = await fetch_referenced(spec, fetch) if spec else {}
    return lambda name, is_cluster_wide: found.get((name, is_cluster_wide))


def template_of_node(workflow: Workflow, node: Node) -> Template | None:
    """The template that a node ran, as it was written."""
    return Written(workflow).template_of(node)
