"""A retry from chosen steps, with an edited spec."""

from collections.abc import Iterator

from msgspec import structs

from tiphys.engine.catalog import as_stored
from tiphys.engine.operations.graph import Graph
from tiphys.engine.operations.kept import Comparison, describe_clashes
from tiphys.engine.operations.requests import Refused, RetryOptions
from tiphys.engine.operations.retry import reopen, rewind, spec_for_rerun
from tiphys.engine.operations.written import find_nodes, is_attempt, path_of, spec_in_force
from tiphys.spec.kinds import Workflow
from tiphys.spec.merge import has_value, join_specs
from tiphys.spec.problems import did_you_mean
from tiphys.spec.status import COMPLETED, FINISHED, NodeType, Phase
from tiphys.spec.template import Template
from tiphys.spec.workflow_spec import WorkflowSpec


def rerun(
    workflow: Workflow, now: float, options: RetryOptions, defaults: WorkflowSpec | None = None
) -> None:
    """Make a finished workflow run again, in place. If it raises Refused, discard the workflow.

    The failed steps run again, as in any retry, and so do those of `options.from_nodes` and all
    that follow them. `defaults` are the controller's `workflowDefaults`.
    """
    status = workflow.status
    if options.restart_successful or options.node_field_selector:
        raise Refused("--from and --file take the place of --restart-successful and its selector")
    if status.phase not in COMPLETED:
        raise Refused(f"Cannot retry a workflow in phase {status.phase or Phase.PENDING}")
    if status.phase == Phase.SUCCEEDED and not options.from_nodes:
        raise Refused("the workflow succeeded. Say with --from which step to run again.")
    chosen = {key for name in options.from_nodes for key in _steps_named(workflow, name)}
    rewind(workflow, now, chosen)
    _remove_what_keeps_nothing(workflow)
    before = _as_run(workflow, defaults)
    _apply(workflow, options, defaults)
    if clashes := list(Comparison(before, _as_run(workflow, defaults)).clashes()):
        raise Refused(describe_clashes(workflow, clashes))
    reopen(workflow, now)


def _steps_named(workflow: Workflow, name: str) -> Iterator[str]:
    nodes = workflow.status.nodes
    found = find_nodes(workflow, name)
    if not found:
        steps = (n for n in nodes.values() if n.type != NodeType.STEP_GROUP and not is_attempt(n))
        hint = did_you_mean(name, [path_of(workflow, node) for node in steps])
        raise Refused(f"no step named {name} has run in {workflow.metadata.name}. {hint}".strip())
    by_name = {node.name: node for node in nodes.values()}
    for node in found:  # An attempt stands for its step.
        step = by_name.get(node.name.rpartition("(")[0]) if is_attempt(node) else None
        yield (step or node).id


def _remove_what_keeps_nothing(workflow: Workflow) -> None:
    """A reopened node that holds no result is made anew, so the edit may change it freely."""
    nodes = workflow.status.nodes
    graph = Graph(nodes)
    needed = graph.with_holders(key for key, node in nodes.items() if node.phase in FINISHED)
    for key in nodes.keys() - needed:
        del nodes[key]
    for node in nodes.values():
        node.children = [child for child in node.children or () if child in nodes] or None
        if node.phase not in FINISHED:
            node.outputs = None


def _apply(workflow: Workflow, options: RetryOptions, defaults: WorkflowSpec | None) -> None:
    status, old = workflow.status, workflow.spec
    own = old if options.spec is None else _with_missing_values(options.spec, old)
    reference = own.workflow_template_ref
    if reference != old.workflow_template_ref:
        raise Refused("the edit changes workflowTemplateRef. Submit it as a new workflow.")
    workflow.spec = spec_for_rerun(own, options.parameters)
    stored = status.stored_workflow_template_spec
    if reference is not None:
        scope = f"{'cluster' if reference.cluster_scope else 'namespaced'}/{reference.name}"
        if scope in options.templates:
            stored = join_specs(workflow.spec, options.templates[scope], defaults)
        elif stored is not None:
            stored = join_specs(workflow.spec, stored, None)
        stored = stored and spec_for_rerun(stored, [])
    status.stored_workflow_template_spec = stored if reference else None
    status.stored_templates = _stored_templates(status.stored_templates, options.templates)


def _with_missing_values(edited: WorkflowSpec, old: WorkflowSpec) -> WorkflowSpec:
    """What was given with -p, and has no value in the file, stays as it was."""
    given = {parameter.name: parameter for parameter in old.arguments.parameters}
    parameters = [
        parameter if has_value(parameter) else given.get(parameter.name, parameter)
        for parameter in edited.arguments.parameters
    ]
    declared = {parameter.name for parameter in parameters}
    parameters += [parameter for name, parameter in given.items() if name not in declared]
    arguments = structs.replace(edited.arguments, parameters=parameters)
    return structs.replace(edited, arguments=arguments)


def _stored_templates(
    stored: dict[str, Template], edited: dict[str, WorkflowSpec]
) -> dict[str, Template]:
    """Argo also stores copies of the workflow's own, which would hide the edited ones."""
    stale = ("local/", *(f"{scope}/" for scope in edited))
    templates = {key: template for key, template in stored.items() if not key.startswith(stale)}
    for scope, spec in edited.items():
        templates |= {f"{scope}/{each.name}": as_stored(each, spec) for each in spec.templates}
    return templates


def _as_run(workflow: Workflow, defaults: WorkflowSpec | None) -> Workflow:
    """A view with the spec that the engine runs. It shares the nodes."""
    is_reference = workflow.spec.workflow_template_ref is not None
    spec = spec_in_force(workflow) if is_reference else join_specs(workflow.spec, None, defaults)
    status = structs.replace(workflow.status, stored_workflow_template_spec=None)
    return Workflow(metadata=workflow.metadata, spec=spec, status=status)
