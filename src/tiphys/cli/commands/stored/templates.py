"""`tiphys template` and `tiphys cluster-template`."""

from collections.abc import Sequence

import click

from tiphys.app.files.documents import Files
from tiphys.app.files.ordering import in_order_of_use
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.commands.authoring.lint import lint_command_for
from tiphys.cli.render import text
from tiphys.cli.render.output import output_option, print_data, tell
from tiphys.cli.stored import delete_stored, deletion_options, list_by_name
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, Resource, WorkflowTemplate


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
    @deletion_options
    @with_backend
    async def delete(backend: Backend, names: Sequence[str], everything: bool) -> None:
        """Delete templates."""
        await delete_stored(backend, kind, "templates", names, everything)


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
        found = await list_by_name(backend, kind, all_namespaces, selector)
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
