"""Local workflows that no process drives, and giving them an owner."""

import subprocess
import sys
from collections.abc import Sequence

from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import PortError
from tiphys.local.home import private_file
from tiphys.operations.steering import has_ended
from tiphys.service.backend import Backend
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


def is_orphaned(backend: Backend, workflow: Workflow) -> bool:
    if not isinstance(backend, MachineBackend):
        return False
    return not has_ended(workflow) and not backend.has_owner(workflow.metadata)


def claim_orphans(backend: Backend, workflows: Sequence[Workflow]) -> list[ObjectMeta]:
    if not isinstance(backend, MachineBackend):
        return []
    orphans = (each.metadata for each in workflows if is_orphaned(backend, each))
    return [each for each in orphans if backend.ownership.try_claim(each.namespace, each.name)]


def adopt_in_background(backend: Backend, workflows: Sequence[Workflow]) -> None:
    """Start a process that drives those with no owner, and that outlives this one."""
    orphans = [each.metadata for each in workflows if is_orphaned(backend, each)]
    if not orphans:
        return
    assert isinstance(backend, MachineBackend)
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
            raise PortError(f"cannot start a background process: see {log.name}")
    owner.returncode = 0  # It is no longer ours to wait for.
