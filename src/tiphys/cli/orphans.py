"""Local workflows that no process drives: telling of them, and giving them an owner."""

import shlex
import subprocess
import sys
from collections.abc import Sequence

import click

from tiphys.app.local.machine import Machine
from tiphys.cli.options import current_options
from tiphys.local.home import private_file
from tiphys.operations.steering import has_ended
from tiphys.service.backend import Backend
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


def is_orphaned(backend: Backend, workflow: Workflow) -> bool:
    if not isinstance(backend, Machine):
        return False
    return not has_ended(workflow) and not backend.has_owner(workflow.metadata)


def mention_if_orphaned(backend: Backend, workflow: Workflow) -> None:
    if is_orphaned(backend, workflow):
        resume = command_for("resume", workflow.metadata)
        click.echo(f"No process is running this workflow. To carry on: {resume}", err=True)


def adopt_in_background(backend: Backend, workflows: Sequence[Workflow]) -> None:
    """Start a process that drives those with no owner, and that outlives this one."""
    orphans = [each.metadata for each in workflows if is_orphaned(backend, each)]
    if not orphans:
        return
    assert isinstance(backend, Machine)
    # -P: a folder named `tiphys` in the working directory must not be imported.
    command = [sys.executable, "-P", "-m", "tiphys.cli.owner", str(backend.home)]
    with private_file(backend.home, "owners.log").open("ab") as log:
        owner = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert owner.stdin
    assert owner.stdout
    with owner.stdin as names:
        names.write("".join(f"{each.namespace}/{each.name}\n" for each in orphans).encode())
    with owner.stdout as answer:
        if not answer.readline():  # It says so once it holds them.
            raise click.ClickException(f"cannot start a background process: see {log.name}")
    owner.returncode = 0  # It is no longer ours to wait for.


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
    }
    words += [word for flag, value in places.items() if value for word in (flag, str(value))]
    return shlex.join([*words, "--kube"] if options.kube else words)
