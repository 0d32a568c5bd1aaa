"""The spec that a retry goes on with."""

from msgspec import structs

from tiphys.engine.catalog import as_stored
from tiphys.operations.requests import Refused, RetryOptions
from tiphys.operations.submit import with_parameters
from tiphys.operations.written import spec_in_force
from tiphys.spec.merge import has_value, join_specs
from tiphys.spec.names import template_scope
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec


def spec_for_rerun(spec: WorkflowSpec, parameters: list[str]) -> WorkflowSpec:
    """Without what was done to the last run while it ran."""
    return structs.replace(
        with_parameters(spec, parameters),
        shutdown="",
        suspend=None,
        # Old clients terminate a workflow by setting this to 0.
        active_deadline_seconds=spec.active_deadline_seconds or None,
    )


def edited(workflow: Workflow, options: RetryOptions, defaults: WorkflowSpec | None) -> Workflow:
    """A view with the new spec and templates. It shares the nodes."""
    status, old = workflow.status, workflow.spec
    own = old if options.spec is None else _with_missing_values(options.spec, old)
    reference = own.workflow_template_ref
    if reference != old.workflow_template_ref:
        raise Refused("the edit changes workflowTemplateRef. Submit it as a new workflow.")
    spec = spec_for_rerun(own, options.parameters)
    stored, templates = status.stored_workflow_template_spec, status.stored_templates
    if options.is_edit:
        templates = _stored_templates(templates, options.templates)
        if reference is None:
            stored = None
        elif template_spec := options.templates.get(
            template_scope(reference.name, reference.cluster_scope)
        ):
            stored = join_specs(spec, template_spec, defaults)
        elif stored is not None:
            stored = join_specs(spec, stored, None)
    stored = stored and spec_for_rerun(stored, options.parameters)
    status = structs.replace(
        status, stored_workflow_template_spec=stored, stored_templates=templates
    )
    return Workflow(metadata=workflow.metadata, spec=spec, status=status)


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


def as_run(workflow: Workflow, defaults: WorkflowSpec | None) -> Workflow:
    """A view with the spec that the engine runs. It shares the nodes."""
    is_reference = workflow.spec.workflow_template_ref is not None
    spec = spec_in_force(workflow) if is_reference else join_specs(workflow.spec, None, defaults)
    status = structs.replace(workflow.status, stored_workflow_template_spec=None)
    return Workflow(metadata=workflow.metadata, spec=spec, status=status)
