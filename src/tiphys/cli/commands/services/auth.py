"""`tiphys auth`: what a client needs to get into a server."""

import asyncio

import click

from tiphys.app.local.server_url import running_server_url
from tiphys.base.errors import PortError
from tiphys.cli.options import current_options, local_options, shared_options
from tiphys.local.home import find_home
from tiphys.server.auth.home_token import HomeToken
from tiphys.service.options import Options


@click.group()
def auth() -> None:
    """Print what a client needs to get into a server."""


@auth.command()
@shared_options
def token() -> None:
    """Print the Authorization for this machine's server, or with --kube, the kubeconfig's."""
    options = current_options()
    if options.kube:
        click.echo(asyncio.run(_cluster_token(options)))
    elif options.server and options.token:
        click.echo(options.token if " " in options.token else f"Bearer {options.token}")
    else:
        click.echo(f"Bearer {HomeToken(find_home(options.home)).read()}")


@auth.command()
@local_options
def url() -> None:
    """Print a link, good once and for ten minutes, that logs a browser in to this machine."""
    home = find_home(current_options().home)
    if not (base := running_server_url(home)):
        raise PortError(f"no server is running on {home}. Start one with `tiphys server`.")
    click.echo(f"{base}auth/enter?ticket={HomeToken(home).ticket()}")


async def _cluster_token(options: Options) -> str:
    from tiphys.kube.client.kubeconfig import find_cluster

    if options.overrides.as_user:
        raise click.UsageError("A token cannot impersonate. Try `kubectl create token ACCOUNT`.")
    access = find_cluster(options.kubeconfig, options.context, options.overrides)
    identity = await access.credentials().current()
    if not identity.authorization:
        raise PortError("the kubeconfig's user has no token. Try `kubectl create token ACCOUNT`.")
    return identity.authorization
