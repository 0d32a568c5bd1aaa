"""Which stored templates a spec refers to, so that they can be fetched ahead of validation."""

from collections.abc import Awaitable, Callable, Iterable

from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.template import (
    calls_in,
    with_inline,
)
from tiphys.spec.types.values import Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.scope import Globals, Scope, is_open, known_value

# A stored template's name, and whether it is a ClusterWorkflowTemplate.
Reference = tuple[str, bool]


def spec_of(resource: object) -> WorkflowSpec | None:
    if isinstance(resource, CronWorkflow):
        return resource.spec.workflow_spec
    is_holder = isinstance(resource, Workflow | WorkflowTemplate | ClusterWorkflowTemplate)
    return getattr(resource, "spec", None) if is_holder else None


def referenced_templates(spec: WorkflowSpec, arguments: Iterable[Parameter] = ()) -> set[Reference]:
    """Those that it names itself, by a name that is known before the run.

    `arguments` are the calling workflow's, if the spec is that of a stored template.
    """
    given = {
        p.name: p.value for p in (*spec.arguments.parameters, *arguments) if p.value is not None
    }
    values = {f"workflow.parameters.{name}": known_value(value) for name, value in given.items()}
    workflow = Globals(values, has_open_parameters=True)
    hooks = (hook.template_ref for hook in spec.hooks.values())
    found = {(each.name, each.cluster_scope) for each in hooks if each}
    if spec.workflow_template_ref:
        found.add((spec.workflow_template_ref.name, spec.workflow_template_ref.cluster_scope))
    for template in spec.templates:
        inputs = {
            f"inputs.parameters.{p.name}": known_value(given.get(p.name) or p.value or p.default)
            for p in template.inputs.parameters
        }
        scope = Scope(workflow, inputs)
        calls = (call for each in with_inline([template]) for call in calls_in(each))
        for reference in filter(None, (call.template_ref for call in calls)):
            found.add((scope.resolve(reference.name), reference.cluster_scope))
    return {(name, is_cluster) for name, is_cluster in found if name and not is_open(name)}


async def fetch_referenced(
    spec: WorkflowSpec, fetch: Callable[[str, bool], Awaitable[WorkflowSpec | None]]
) -> dict[Reference, WorkflowSpec | None]:
    """Every stored template that validating the spec can ask for, however indirectly."""
    fetched: dict[Reference, WorkflowSpec | None] = {}
    if base := spec.workflow_template_ref:
        fetched[base.name, base.cluster_scope] = await fetch(base.name, base.cluster_scope)
    waiting = [spec, *filter(None, fetched.values())]
    arguments = [each for layer in reversed(waiting) for each in layer.arguments.parameters]
    while waiting:
        for reference in sorted(referenced_templates(waiting.pop(), arguments) - fetched.keys()):
            fetched[reference] = found = await fetch(*reference)
            if found:
                waiting.append(found)
    return fetched
