"""From the files of `tiphys graph` to the outline of the one object that it draws."""

from collections.abc import Callable, Sequence

from tiphys.app.files.stored_templates import lookup_for, project_library
from tiphys.graph.outline import Box, outline
from tiphys.service.options import Options
from tiphys.spec.hera.source import came_along
from tiphys.spec.merge import join_specs
from tiphys.spec.object_names import short_name
from tiphys.spec.problems import InvalidInput, Problem, did_you_mean, raise_errors
from tiphys.spec.types.kinds import CronWorkflow, Workflow
from tiphys.spec.types.template import members_of
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.references import spec_of
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.reading import Document, nothing_found, read_paths


def outline_of(
    paths: Sequence[str],
    name: str | None,
    entrypoint: str | None,
    depth: int,
    options: Options,
    tell: Callable[[str], None],
    *,
    offline: bool,
) -> Box:
    documents = read_paths(paths)
    document = _choose(documents, name, ", ".join(paths))
    raise_errors(document.place(validate(document.resource, None, submitting=False)))
    library = [*project_library(options, tell), *documents]
    lookups = lookup_for([document], library, None if offline else options)
    lookup = lookups[document.resource.metadata.namespace]
    spec = _whole_spec(document, lookup)
    return outline(_name(document), spec, _starts(spec, entrypoint), lookup, depth)


def _name(document: Document) -> str:
    return short_name(document.resource.metadata)


def _choose(documents: Sequence[Document], name: str | None, where: str) -> Document:
    """The one that is named, or else the only workflow, or else the only template."""
    drawable = [each for each in documents if spec_of(each.resource)]
    if not drawable:
        raise InvalidInput(nothing_found(where))
    if name is not None:
        names = {_name(each) for each in drawable}
        drawable = [each for each in drawable if _name(each) == name.removesuffix("-")]
        if not drawable:
            message = f"nothing in {where} is named '{name}'"
            raise InvalidInput(Problem(message, suggestion=did_you_mean(name, names)))
    else:
        drawable = [each for each in drawable if not came_along(each.source)]
    workflows = [each for each in drawable if isinstance(each.resource, Workflow | CronWorkflow)]
    choices = workflows or drawable
    if len(choices) > 1 and name is None:
        advice = f"Choose one with --name: {', '.join(map(_name, choices[:20]))}."
        raise InvalidInput(Problem(f"there are {len(choices)} objects to draw", suggestion=advice))
    return choices[0]


def _whole_spec(document: Document, lookup: Lookup) -> WorkflowSpec:
    spec = spec_of(document.resource) or WorkflowSpec()
    if not (reference := spec.workflow_template_ref):
        return spec
    if base := lookup(reference.name, reference.cluster_scope):
        return join_specs(spec, base, None)
    message = f"the template '{reference.name}' that it runs was not found"
    problem = Problem(
        message, path=("spec", "workflowTemplateRef"), suggestion="Give its file too."
    )
    raise InvalidInput(document.locate(problem))


def _starts(spec: WorkflowSpec, entrypoint: str | None) -> list[str]:
    """The entrypoint. A library has none, so there it is each template that no other calls."""
    names = [template.name for template in spec.templates]
    if start := entrypoint or spec.entrypoint:
        if start not in names:
            message = f"template name '{start}' undefined"
            raise InvalidInput(Problem(message, suggestion=did_you_mean(start, names)))
        return [start]
    called = {
        step.template
        for template in spec.templates
        for step in members_of(template)
        if step.template != template.name
    }
    return [name for name in names if name not in called] or names[:1]
