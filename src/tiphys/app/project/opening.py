"""Giving a command's workflows their project."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from tiphys.app.files.documents import Files
from tiphys.app.files.submission import prepare
from tiphys.app.local.machine import MachineBackend
from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import NotFound, TiphysError
from tiphys.local.project.loading import find_project_file, load_project
from tiphys.local.project.objects import library_of, values_of
from tiphys.local.runner.admission.capacity import limits_of
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.steering import has_ended
from tiphys.spec.hera.source import import_paths_of
from tiphys.spec.problems import printable
from tiphys.spec.project.types import Overrides, Profile, Project
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.spec.validation.references import spec_of
from tiphys.stores.given import project_of

Ask = Callable[[str], bool]  # It says no where there is nobody to ask.


class NotAllowed(TiphysError):
    code = ErrorCode.PROJECT_NOT_ALLOWED


class ProjectChoice(Struct, frozen=True):
    """What the command line says of the project."""

    file: Path | None = None
    searches: bool = True
    overrides: Overrides = Overrides()
    allows_missing: bool = False
    prefers_cache: bool = False

    def find_file(self) -> Path | None:
        return self.file or (find_project_file(Path.cwd()) if self.searches else None)

    def load(self, manifests: Sequence[str], import_paths: Sequence[str] = ()) -> Project | None:
        file, prefers_cache = self.find_file(), self.prefers_cache
        return load_project(
            file, manifests, self.overrides, import_paths, prefers_cache=prefers_cache
        )


async def prepare_in_project(
    machine: MachineBackend,
    files: Files,
    source: tuple[type[Resource], str] | None,
    submission: SubmitOptions,
    choice: ProjectChoice,
    ask: Ask,
) -> tuple[list[Workflow], Project | None]:
    """As `prepare`, with the project's objects and profile. The files have their namespace."""
    limits_of(Profile())  # A faulty variable must not cost a workflow.
    manifests = list(dict.fromkeys(each.source.name for each in files.documents))
    paths = import_paths_of(each.source for each in files.documents)
    if not (choice.searches or choice.file):
        manifests, paths = [], []
    project = choice.load(manifests, paths)
    if project:
        require_consent(project, machine.home, ask)
        add_objects(machine, files, project)
        given = [f"{name}={value}" for name, value in project.profile.parameters.items()]
        submission = structs.replace(submission, parameters=[*given, *submission.parameters])
    return await prepare(machine, files, source, submission), project


def add_objects(machine: MachineBackend, files: Files, project: Project) -> None:
    machine.project_runner = project.settings.runner
    library = library_of(project, machine.home, files.tell)
    project.manifests += {os.path.realpath(each.source.name): None for each in library}
    for resource in (each.resource for each in library):
        resource.metadata.namespace = machine.namespace if resource.namespaced else ""
    values = values_of(project, machine.namespace)
    names = {(type(each), each.metadata.name) for each in values}
    files.leave_out(lambda each: (type(each), each.metadata.name) in names, "the project gives it")
    files.library = [*(each.resource for each in library), *values, project]
    # A workflow, or the template that it is made from, may name a namespace of its own.
    runnable = [*files.of_kind(Workflow)] or filter(spec_of, files.of_kind(Resource))
    for namespace in {each.metadata.namespace for each in runnable} - {"", machine.namespace}:
        files.library += [
            structs.replace(each, metadata=structs.replace(each.metadata, namespace=namespace))
            for each in files.library
            if each.metadata.namespace == machine.namespace
        ]


def require_consent(project: Project, home: Path, ask: Ask) -> None:
    if not project.file:
        return
    from tiphys.local.project.consent import allow, not_yet_allowed

    if grants := not_yet_allowed(project, home):
        request = describe_grants(project, grants)
        if not ask(f"{request}\nAllow it?"):
            raise NotAllowed(f"{request}\nRead the file, and if you trust it run `tiphys allow`.")
        allow(project, home)


def describe_grants(project: Project, grants: list[str]) -> str:
    return "\n".join([f"{project.file} lets steps:", *(f"  {printable(each)}" for each in grants)])


async def read_project_again(machine: MachineBackend, name: str, ask: Ask) -> None:
    """Before a finished workflow runs again, so that it has today's stand-ins and Secrets."""
    with suppress(NotFound):  # The verb says so.
        workflow = await machine.get(Workflow, machine.namespace, name)
        given, metadata = machine.store.given, workflow.metadata
        before = await project_of(given, metadata) or Project(root=os.getcwd())
        file = Path(before.file) if before.file else find_project_file(Path(before.root))
        if not (has_ended(workflow) and file and file.is_file()):
            return
        project = load_project(file, before.manifests, before.overrides, before.import_paths)
        assert project
        require_consent(project, machine.home, ask)
        fresh: list[Resource] = [project, *values_of(project, metadata.namespace)]
        await given.replace(metadata, (await given.bundle_of(metadata)).plus(fresh))
