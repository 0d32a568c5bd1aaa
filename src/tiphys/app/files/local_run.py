"""Creating the workflows of `tiphys run`, which this process owns from the start."""

from collections.abc import Callable, Sequence

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import AlreadyExists, NotFound
from tiphys.local.store.given import Bundle
from tiphys.service.options import Options
from tiphys.spec.config.settings import is_settings
from tiphys.spec.object_names import generate_name
from tiphys.spec.problems import WARNING, Problem
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Resource, Workflow


async def create_run(
    machine: MachineBackend,
    files: Files,
    workflows: Sequence[Workflow],
    delete_command: Callable[[ObjectMeta], str],
) -> list[ObjectMeta]:
    """The files' other objects are given to the workflows. `delete_command` frees a taken name."""
    await _refuse_taken_names(machine, workflows, delete_command)
    given = _bundle(files)
    return [await _create_owned(machine, workflow, given) for workflow in workflows]


def gather_in_one_namespace(machine: MachineBackend, files: Files, options: Options) -> None:
    """What shares the first workflow's namespace, or names none, goes where that workflow runs."""
    written = next((each.metadata.namespace for each in files.of_kind(Workflow)), "")
    machine.namespace = options.namespace or written or machine.namespace
    for resource in files.of_kind(Resource):
        if resource.metadata.namespace == written:
            resource.metadata.namespace = ""
    files.place_in(machine.namespace)


async def _refuse_taken_names(
    machine: MachineBackend,
    workflows: Sequence[Workflow],
    delete_command: Callable[[ObjectMeta], str],
) -> None:
    """Before anything is stored, so that a refusal leaves nothing half begun."""
    named = [each.metadata for each in workflows if each.metadata.name]
    if len({(each.namespace, each.name) for each in named}) < len(named):
        raise AlreadyExists("two of the workflows have the same name")
    for metadata in named:
        try:
            await machine.store.get_metadata(Workflow, metadata.namespace, metadata.name)
        except NotFound:
            continue
        raise AlreadyExists(
            f"workflow '{metadata.name}' already exists. Choose another name with --name or "
            f"--generate-name, or remove it: {delete_command(metadata)}"
        )


def _bundle(files: Files) -> Bundle:
    for settings in filter(is_settings, files.of_kind(ConfigMap)):
        from tiphys.spec.config.reading import read_config

        config = read_config(settings)
        if config.retention_policy or (config.persistence or {}).get("archiveTTL"):
            message = "retentionPolicy and archiveTTL delete other runs, so `run` leaves them out"
            advice = "`tiphys apply` stores the settings for every run."
            files.tell(Problem(message, WARNING, suggestion=advice).render())
    own = (each for each in files.of_kind(Resource) if not isinstance(each, Workflow))
    return Bundle([*files.library, *own])


async def _create_owned(machine: MachineBackend, workflow: Workflow, given: Bundle) -> ObjectMeta:
    """The claim comes first, or a server that shares the home would take the workflow."""
    metadata = workflow.metadata
    metadata.name = metadata.name or generate_name(metadata.generate_name)
    if not machine.ownership.try_claim(metadata.namespace, metadata.name):
        raise AlreadyExists(f"another process is still running a workflow named '{metadata.name}'")
    return (await machine.create_checked(workflow, given)).metadata
