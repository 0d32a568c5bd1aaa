"""What a retry or a resubmit must first learn from the store and the artifact repository."""

from collections.abc import Callable

from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.operations.carry_on import CarriedOn
from tiphys.operations.lost import Losses
from tiphys.operations.requests import Refused, ResubmitOptions, RetryOptions
from tiphys.operations.resubmit import reuse_results
from tiphys.operations.retry import retry
from tiphys.service.node_artifacts import NodeArtifacts
from tiphys.service.templates import Getter, templates_for
from tiphys.spec import keys
from tiphys.spec.merge import join_specs
from tiphys.spec.problems import raise_errors
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    Resource,
    Workflow,
    WorkflowTemplate,
    template_kind,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.validate import validate

_KINDS = {"namespaced": WorkflowTemplate, "cluster": ClusterWorkflowTemplate}


async def prepare_retry(
    copy: Workflow,
    options: RetryOptions,
    defaults: WorkflowSpec | None,
    lost_claims: list[str],
    get: Getter,
    artifacts: NodeArtifacts,
    clock: Callable[[], float],
) -> Callable[[Workflow], CarriedOn]:
    """The operation. It is first tried on the copy, to learn what it would need."""
    if options.is_edit:
        defaults = defaults or await _evident_defaults(copy, get)
    trial = retry(copy, clock(), options, defaults, Losses(lost_claims))
    if options.is_edit:
        await _check_edit(copy, options, get, defaults)
    losses = Losses(lost_claims, await artifacts.missing(copy, trial))
    return lambda found: retry(found, clock(), options, defaults, losses)


async def inherit(
    new: Workflow,
    old: Workflow,
    options: ResubmitOptions,
    artifacts: NodeArtifacts,
    clock: Callable[[], float],
) -> None:
    """Give a resubmitted workflow its runner, and if asked the results whose files still exist."""
    if runner := old.metadata.annotations.get(keys.RUNNER):
        new.metadata.annotations[keys.RUNNER] = runner
    if options.memoized:
        trial = reuse_results(new, old, clock(), options)
        if missing := await artifacts.missing(old, trial):
            reuse_results(new, old, clock(), options, Losses(artifacts=missing))


async def _check_edit(
    copy: Workflow, options: RetryOptions, get: Getter, defaults: WorkflowSpec | None
) -> None:
    """`copy` has been retried with the edit. Raises if that has left it invalid."""
    given = edited_templates(options, copy.metadata.namespace)
    namespace = copy.metadata.namespace
    lookup = await templates_for(copy, namespace, get, given)
    raise_errors(validate(copy, lookup, defaults=defaults))
    if given:  # The controller validates it against the stored templates.
        problems = validate(copy, await templates_for(copy, namespace, get), defaults=defaults)
        if error := next((problem for problem in problems if problem.is_error), None):
            raise Refused(f"this edit needs the stored template updated first: {error.describe()}")


def edited_templates(options: RetryOptions, namespace: str) -> list[Resource]:
    return [_as_resource(scope, spec, namespace) for scope, spec in options.templates.items()]


def _as_resource(scope: str, spec: WorkflowSpec, namespace: str) -> Resource:
    kind, _, name = scope.partition("/")
    if kind not in _KINDS or not name:
        raise Refused(f"{scope!r} should be namespaced/NAME or cluster/NAME")
    resource: Resource = _KINDS[kind](metadata=ObjectMeta(name=name), spec=spec)
    resource.metadata.namespace = namespace if resource.namespaced else ""
    return resource


async def _evident_defaults(workflow: Workflow, get: Getter) -> WorkflowSpec | None:
    """Few users may read the controller's settings. What the run had, and nobody wrote, is them."""
    stored = workflow.status.stored_workflow_template_spec
    reference = workflow.spec.workflow_template_ref
    if stored is None or reference is None:
        return None
    kind = template_kind(reference.cluster_scope)
    try:
        template = await get(kind, workflow.metadata.namespace, reference.name)
    except NotFound:
        return None
    written = structs.asdict(join_specs(workflow.spec, template.spec, None))
    blank = structs.asdict(WorkflowSpec())
    unwritten = (name for name, value in written.items() if value == blank[name])
    return WorkflowSpec(**{name: getattr(stored, name) for name in unwritten})
