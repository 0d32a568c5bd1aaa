"""`tiphys template` and `tiphys cluster-template`."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

import click

from tiphys.app.files.documents import Files
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.commands.lint import lint_command_for
from tiphys.cli.render import text
from tiphys.cli.render.output import output_option, print_data, tell
from tiphys.service.backend import Backend, Query, list_all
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


def _print_template(template: Resource, output: str | None) -> None:
    if not print_data(template, output):
        metadata = template.metadata
        place = [("Namespace:", metadata.namespace)] if template.namespaced else []
        created = ("Created:", text.moment(metadata.creation_timestamp))
        click.echo(text.fields([("Name:", metadata.name), *place, created]))


def _add_writing_commands(group: click.Group, kind: type[Resource]) -> None:
    @group.command()
    @files_argument()
    @output_option()
    @strict_option
    @with_backend
    async def create(
        backend: Backend, files: Sequence[str], output: str | None, strict: bool
    ) -> None:
        """Store new templates."""
        for each in in_order_of_use(await Files(files, tell, strict=strict).checked(kind, backend)):
            _print_template(await backend.create(each), output)

    @group.command()
    @files_argument()
    @output_option()
    @strict_option
    @with_backend
    async def update(
        backend: Backend, files: Sequence[str], output: str | None, strict: bool
    ) -> None:
        """Replace stored templates."""
        for each in in_order_of_use(await Files(files, tell, strict=strict).checked(kind, backend)):
            _print_template(await backend.update(each), output)

    @group.command()
    @click.argument("names", nargs=-1, metavar="[NAME]...")
    @click.option("--all", "everything", is_flag=True, help="Delete them all.")
    @with_backend
    async def delete(backend: Backend, names: Sequence[str], everything: bool) -> None:
        """Delete templates."""
        if bool(names) == everything:
            raise click.UsageError("Either name templates or give --all.")
        if everything:
            stored = list_all(backend, kind, Query(namespace=backend.namespace))
            names = [each.metadata.name async for each in stored]
        for name in names:
            await backend.delete(kind, backend.namespace, name)
            click.echo(f"{kind.__name__} '{name}' deleted")


def _add_reading_commands(group: click.Group, kind: type[Resource]) -> None:
    @group.command()
    @click.argument("names", nargs=-1, required=True, metavar="NAME...")
    @output_option()
    @with_backend
    async def get(backend: Backend, names: Sequence[str], output: str | None) -> None:
        """Show templates."""
        for name in names:
            _print_template(await backend.get(kind, backend.namespace, name), output)

    @group.command("list")
    @click.option(
        "-A",
        "--all-namespaces",
        is_flag=True,
        hidden=not kind.namespaced,
        help="Look in every namespace.",
    )
    @click.option("-l", "--selector", default="", help="Select by labels, as in a=b,c!=d.")
    @output_option()
    @with_backend
    async def list_templates(
        backend: Backend, all_namespaces: bool, selector: str, output: str | None
    ) -> None:
        """List templates."""
        query = Query(namespace=None if all_namespaces else backend.namespace, selector=selector)
        found = [each async for each in list_all(backend, kind, query)]
        found.sort(key=lambda each: (each.metadata.namespace, each.metadata.name))
        if not print_data(found, output):
            rows = [
                ("NAMESPACE", "NAME"),
                *((r.metadata.namespace, r.metadata.name) for r in found),
            ]
            click.echo(
                text.table(row if all_namespaces and kind.namespaced else row[1:] for row in rows)
            )


def _group_for(kind: type[Resource]) -> click.Group:
    group = click.Group(help=f"Manage {kind.__name__}s.")
    _add_writing_commands(group, kind)
    _add_reading_commands(group, kind)
    group.add_command(lint_command_for(f"{kind.__name__.lower()}s"))
    return group


template = _group_for(WorkflowTemplate)
cluster_template = _group_for(ClusterWorkflowTemplate)
