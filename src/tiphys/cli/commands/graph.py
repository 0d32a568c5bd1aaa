"""`tiphys graph`: draw a workflow without running it."""

from collections.abc import Sequence

import click

from tiphys.app.files.stored_templates import lookup_for, project_library
from tiphys.cli.options import current_options, shared_options
from tiphys.cli.render.output import tell
from tiphys.graph.outline import DEEPEST, outline
from tiphys.graph.svg import as_svg
from tiphys.graph.text import as_dot, as_mermaid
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

_WRITERS = {"mermaid": as_mermaid, "dot": as_dot, "svg": as_svg}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option(
    "-o",
    "--output",
    "--format",
    type=click.Choice(list(_WRITERS)),
    default="mermaid",
    show_default=True,
    help="The form of the picture.",
)
@click.option("--name", help="Which object to draw, if the files hold several.")
@click.option("--entrypoint", metavar="TEMPLATE", help="Start from this template.")
@click.option(
    "--depth",
    type=click.IntRange(1, DEEPEST),
    default=DEEPEST,
    help="How many levels of nested steps and DAGs to open.",
)
@click.option("--sideways", is_flag=True, help="Draw from left to right.")
@click.option("--offline", is_flag=True, help="Look for referenced templates only in the files.")
@shared_options
def graph(
    paths: Sequence[str],
    output: str,
    name: str | None,
    entrypoint: str | None,
    depth: int,
    sideways: bool,
    offline: bool,
) -> None:
    """Print the graph of a workflow, a template or a cron workflow. Nothing runs.

    A call to a stored template that cannot be found is drawn as one box.
    """
    documents = read_paths(paths)
    document = _choose(documents, name, ", ".join(paths))
    raise_errors(document.place(validate(document.resource, None, submitting=False)))
    library = [*project_library(current_options(), tell), *documents]
    lookup = lookup_for([document], library, None if offline else current_options())[
        document.resource.metadata.namespace
    ]
    spec = _whole_spec(document, lookup)
    root = outline(_name(document), spec, _starts(spec, entrypoint), lookup, depth)
    # SVG says that it is UTF-8, and Graphviz supposes so, whatever the terminal's encoding.
    click.echo(_WRITERS[output](root, is_sideways=sideways).encode(), nl=False)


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
