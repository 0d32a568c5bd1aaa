"""Telling the user which command to type next."""

import shlex

import click

from tiphys.app.local.orphans import is_orphaned
from tiphys.cli.options import current_options
from tiphys.service.backend import Backend
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


def mention_if_orphaned(backend: Backend, workflow: Workflow) -> None:
    if is_orphaned(backend, workflow):
        resume = command_for("resume", workflow.metadata)
        click.echo(f"No process is running this workflow. To carry on: {resume}", err=True)


def command_for(verb: str, workflow: ObjectMeta) -> str:
    """What to type to apply a verb to this workflow, where it is."""
    options = current_options()
    words = ["tiphys", verb, workflow.name]
    if workflow.namespace != "default" or options.namespace or not options.is_local:
        words += ["-n", workflow.namespace]
    places = {
        "--home": options.home,
        "--server": options.server,
        "--kubeconfig": options.kubeconfig,
        "--context": options.context,
        "--cluster": options.overrides.cluster,
        "--user": options.overrides.user,
        "--as": options.overrides.as_user,
        "--as-uid": options.overrides.as_uid,
    }
    words += [word for flag, value in places.items() if value for word in (flag, str(value))]
    words += [word for group in options.overrides.as_groups for word in ("--as-group", group)]
    return shlex.join([*words, "--kube"] if options.kube else words)
