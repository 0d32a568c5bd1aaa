"""`tiphys install`."""

from functools import partial

import click

from tiphys.app.cluster import open_client
from tiphys.cli.arguments import duration
from tiphys.cli.backends import run_command
from tiphys.cli.options import cluster_only_options, cluster_options
from tiphys.cli.render.output import print_manifests, tell
from tiphys.installation import applying, manifests
from tiphys.spec.object_names import is_dns_label, is_label_value


@click.command()
@click.option("--image", default="", help="The Tiphys image, where every node can pull it.")
@click.option("--apply", is_flag=True, help="Apply them, and wait until Tiphys is ready.")
@click.option("--namespaced", is_flag=True, help="Manage one namespace, with no rights outside it.")
@click.option("--managed-namespace", default="", help="That namespace, if it is not its own.")
@click.option("--crds/--no-crds", default=True, help="Whether to include the CRDs.")
@click.option(
    "--timeout", type=duration, default="10m", metavar="DURATION", help="How long --apply waits."
)
@cluster_options
def install(
    image: str, apply: bool, namespaced: bool, managed_namespace: str, crds: bool, timeout: float
) -> None:
    """Print the manifests of two controllers and a server, or apply them.

    The namespace is `argo` unless -n names another. With --apply, CRDs that exist are left as they
    are. Where Argo runs, use `tiphys migrate`.
    """
    options = cluster_only_options()
    if managed_namespace and not namespaced:
        raise click.UsageError("--managed-namespace needs --namespaced.")
    if not is_label_value(options.instance_id):
        raise click.UsageError("--instanceid must be fit to be the value of a label.")
    own = options.namespace or "argo"
    for name in filter(None, (own, managed_namespace)):
        if not is_dns_label(name):
            raise click.UsageError(f"{name!r} cannot be the name of a namespace.")
    scope = manifests.Scope(
        own, managed_namespace or (own if namespaced else ""), options.instance_id
    )
    homes = map(manifests.namespace_object, dict.fromkeys([own, managed_namespace or own]))
    objects = [*(manifests.crds() if crds else ()), *homes, *manifests.render(scope, image)]
    if not image:
        tell("No image is published, so the nodes must have the one named here. Give --image.")
    if not apply:
        print_manifests(objects)
        return

    async def run() -> None:
        async with open_client(options) as client:
            await applying.install(client, scope, objects, click.echo)
            names = [manifests.CONTROLLER, manifests.SERVER]
            waiting_for = partial(applying.why_not_ready, client, own, names)
            await applying.wait_until_done(waiting_for, timeout, click.echo)

    run_command(run())
    click.echo(f"Tiphys is ready. Check it with: tiphys doctor --kube -n {own}")
