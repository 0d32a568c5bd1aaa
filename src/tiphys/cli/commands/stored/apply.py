"""`tiphys apply`."""

import click

from tiphys.app.files.documents import Files, describe
from tiphys.app.files.ordering import in_order_of_use
from tiphys.base.errors import AlreadyExists
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.render.output import tell
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import ConfigMap, Resource, Workflow


@click.command()
@files_argument()
@strict_option
@with_backend
async def apply(backend: Backend, files: tuple[str, ...], strict: bool) -> None:
    """Create or replace templates, CronWorkflows, event bindings, ConfigMaps and Secrets.

    On this machine it does the job of `kubectl apply`.
    """
    read = Files(files, tell, strict=strict)
    read.leave_out(lambda resource: isinstance(resource, Workflow), "`tiphys submit` starts it")
    if not read.documents:
        raise read.refuse(f"found nothing to store in {read.names}")
    read.place_in(backend.namespace)
    await read.check(backend)
    # The controller's ConfigMap holds defaults, on which the others may depend.
    resources = sorted(read.of_kind(Resource), key=lambda each: not isinstance(each, ConfigMap))
    for resource in in_order_of_use(resources):
        try:
            click.echo(f"{describe(await backend.create(resource))} created")
        except AlreadyExists:
            click.echo(f"{describe(await backend.update(resource))} updated")
