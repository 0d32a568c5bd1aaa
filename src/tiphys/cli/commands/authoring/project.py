"""`tiphys init`, `tiphys allow` and `tiphys cache`."""

import shlex
from pathlib import Path

import click

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import open_machine
from tiphys.app.project.first_file import hera_files_below, text_of_first_file, write_first_file
from tiphys.app.project.missing import lines_for, needs_of
from tiphys.app.project.opening import add_objects, describe_grants
from tiphys.base.errors import NotFound
from tiphys.cli.arguments import files_argument
from tiphys.cli.backends import run_command
from tiphys.cli.flags.submit import runner_option
from tiphys.cli.options import local_only_options, local_options
from tiphys.cli.render.output import tell
from tiphys.local.cache.store import CacheStore
from tiphys.local.home import find_home
from tiphys.local.project import consent
from tiphys.local.project.loading import find_project_file, load_project
from tiphys.local.supervisor.jobs import is_within
from tiphys.spec.project.types import FILE_NAME, LOCAL_FOLDER, Overrides
from tiphys.spec.types.kinds import Resource
from tiphys.spec.validation.references import spec_of

_MOST_NAMED = 5


@click.command()
@files_argument(required=False)
@runner_option
@local_options
def init(files: tuple[str, ...], runner: str | None) -> None:
    """Write a tiphys.yaml in this folder, from what the workflows need.

    With no FILE it reads every manifest below the folder. If there is a tiphys.yaml already, it
    prints the lines that the file lacks, and changes nothing.
    """
    options, file = local_only_options(), Path.cwd() / FILE_NAME
    if not files and (python := hera_files_below(".")):
        more = " ..." if python[_MOST_NAMED:] else ""
        command = f"tiphys init {shlex.join(python[:_MOST_NAMED])}{more}"
        tell(f"Python files are run only if you name them, as in: {command}")
    read = Files(files or ["."], tell)
    read.leave_out_faulty()

    async def write() -> None:
        async with open_machine(options) as machine:
            machine.runner_flag = runner
            project = load_project(file if file.exists() else None, [], Overrides())
            for resource in read.of_kind(Resource):
                resource.metadata.namespace = machine.namespace if resource.namespaced else ""
            if project:
                add_objects(machine, read, project)
            runnable = [each for each in read.of_kind(Resource) if spec_of(each)]
            needs = await needs_of(machine, read, runnable, project)
            if project:
                lines = lines_for(needs)
                tell(f"{FILE_NAME} exists, and lacks {'these lines:' if lines else 'nothing.'}")
                click.echo(lines, nl=False)
                return
            write_first_file(file, text_of_first_file(needs, read.documents))
            project = load_project(file, [], Overrides())
            assert project
            # A clone may have brought the variables' names, and links in the folders' place.
            settings = project.settings
            folders = [*settings.volumes.values(), *settings.buckets.values()]
            is_inside = all(is_within(each, f"{project.root}/{LOCAL_FOLDER}") for each in folders)
            if is_inside and not (settings.secrets or settings.config_maps):
                consent.allow(project, machine.home)
            tell(f"Wrote {FILE_NAME}. Fill it in, and then run `tiphys allow`.")

    run_command(write())


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--revoke", is_flag=True, help="Take the consent back.")
@local_options
def allow(file: Path | None, revoke: bool) -> None:
    """Let a tiphys.yaml give steps the folders, files and variables that it names.

    By default it is the nearest one. You are asked again only if an edit opens more.
    """
    home, start = find_home(local_only_options().home), (file or Path()).absolute()
    if not (found := find_project_file(start) if start.is_dir() else start):
        raise NotFound(f"there is no {FILE_NAME} in or above {start}. `tiphys init` writes one.")
    if revoke:
        consent.revoke(found, home)
        tell(f"{found} is no longer allowed.")
        return
    project = load_project(found, [], Overrides())
    assert project
    consent.allow(project, home)
    tell(describe_grants(project, consent.grants_of(project)))


@click.group()
def cache() -> None:
    """Look after the results that `tiphys run --cache` keeps."""


@cache.command()
@local_options
def info() -> None:
    """Say how much the cache holds."""
    count, size = CacheStore(find_home(local_only_options().home)).usage()
    click.echo(f"Results: {count:,}\nSize:    {size / 2**20:,.1f} MiB")


@cache.command()
@local_options
def clear() -> None:
    """Remove every result. Workflows that reused one keep their outputs."""
    store = CacheStore(find_home(local_only_options().home))
    count = store.usage()[0]
    store.clear()
    click.echo(f"Results removed: {count:,}")
