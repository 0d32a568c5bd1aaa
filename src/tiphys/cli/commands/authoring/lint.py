"""`tiphys lint`: check files without running them."""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import structs

from tiphys.app.files.stored_templates import lookup_for, project_library
from tiphys.cli.errors import BAD_INPUT, SUCCEEDED
from tiphys.cli.options import current_options, shared_options
from tiphys.cli.render.output import tell
from tiphys.cli.render.problems import FORMATS, print_problems
from tiphys.local.project.loading import load_project
from tiphys.spec.config.reading import read_config
from tiphys.spec.config.settings import is_settings
from tiphys.spec.hera.target import python_target
from tiphys.spec.problems import WARNING, InvalidInput, Problem, line_order
from tiphys.spec.project.types import FILE_NAME, Overrides
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.reading import Document, Reading, nothing_found

KINDS = {
    "workflows": "Workflow",
    "workflowtemplates": "WorkflowTemplate",
    "cronworkflows": "CronWorkflow",
    "clusterworkflowtemplates": "ClusterWorkflowTemplate",
}
_GO_SPELLINGS = {
    "--strict=true": "--strict",
    "--strict=false": "--no-strict",
    "--offline=true": "--offline",
}


class _LintCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [_GO_SPELLINGS.get(each, each) for each in args])


def _parse_kinds(context: click.Context, option: click.Parameter, given: Sequence[str]) -> set[str]:
    names = {name.strip() for each in given for name in each.split(",")}
    if unknown := names - {"all", *KINDS}:
        raise click.BadParameter(f"'{min(unknown)}' is not one of all, {', '.join(KINDS)}.")
    return set(KINDS.values()) if "all" in names else {KINDS[name] for name in names}


@click.command(cls=_LintCommand)
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option(
    "--kinds",
    multiple=True,
    default=["all"],
    callback=_parse_kinds,
    metavar="KIND,...",
    help=f"Check only these: {', '.join(KINDS)}.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(FORMATS),
    default="pretty",
    show_default=True,
    help="The form of the report.",
)
@click.option("--strict/--no-strict", default=True, help="Whether unknown fields are errors.")
@click.option("--offline", is_flag=True, help="Look for referenced templates only in files.")
@click.option(
    "--templates",
    multiple=True,
    type=click.Path(exists=True),
    help="A file or folder of templates to refer to, which is not checked itself.",
)
@click.option("--fail-on-warnings", is_flag=True, help="Exit with 2 for a warning too.")
@click.option("--skip-other-files", is_flag=True, help="Pass over files that are not Argo's.")
@click.option("--no-color", is_flag=True, help="Print no colors.")
@shared_options
def lint(
    paths: Sequence[str],
    kinds: set[str],
    output: str,
    strict: bool,
    offline: bool,
    templates: Sequence[str],
    fail_on_warnings: bool,
    skip_other_files: bool,
    no_color: bool,
) -> int:
    """Check workflows, templates and cron workflows in files, folders or "-".

    FILE.py, or FILE.py:NAME, stands for the Hera objects in a Python file.

    An error is what Argo would refuse. A warning is what it would accept, and is likely to fail or
    surprise during the run. The exit status is 2 if there is an error.
    """
    reading = Reading(strict=strict)
    projects = [path for path in paths if Path(path).name == FILE_NAME and Path(path).is_file()]
    for path in projects:
        try:
            load_project(Path(path).absolute(), [], Overrides())
        except InvalidInput as error:
            reading.problems += error.problems
    for path in (each for each in paths if each not in projects):
        reading.add_path(path, skips_others=skip_other_files)
    given, problems = list(reading.documents), list(reading.problems)
    for path in templates:
        known = len(reading.problems)
        reading.add_path(path)
        if python_target(path):  # Or its templates would seem to be missing for no reason.
            problems += reading.problems[known:]

    chosen = [each for each in given if _kind(each) in kinds]
    others = [each for each in given if _kind(each) not in KINDS.values()]
    if not (chosen or projects or skip_other_files) and not any(each.is_error for each in problems):
        problems.append(nothing_found(", ".join(paths)))
    shared = project_library(current_options(), tell) if chosen else []
    library = [*shared, *reading.documents]
    defaults = _workflow_defaults(library)
    lookup = lookup_for(chosen, library, None if offline else current_options())
    for document in chosen + others:
        own = lookup[document.resource.metadata.namespace]
        found = validate(document.resource, own, defaults=defaults, submitting=False)
        found = document.problems + document.place(found)
        # Argo's lint passes over ConfigMaps, Secrets and event bindings.
        problems += found if _kind(document) in kinds else map(_as_warning, found)

    problems.sort(key=line_order)
    print_problems(problems, output, len(chosen) + len(projects), color=False if no_color else None)
    has_failed = any(fail_on_warnings or problem.is_error for problem in problems)
    return BAD_INPUT if has_failed else SUCCEEDED


def lint_command_for(kind: str) -> click.Command:
    """The `lint` of a group such as `template`. `kind` is a key of `KINDS`."""
    assert lint.callback
    callback = lint.callback
    return _LintCommand(
        "lint",
        callback=lambda **given: callback(kinds={KINDS[kind]}, **given),
        params=[option for option in lint.params if option.name != "kinds"],
        help=f"Check the {KINDS[kind]}s in files or folders.",
    )


def _kind(document: Document) -> str:
    return type(document.resource).__name__


def _as_warning(problem: Problem) -> Problem:
    return structs.replace(problem, severity=WARNING)


def _workflow_defaults(documents: Sequence[Document]) -> WorkflowSpec | None:
    """Those of the controller's ConfigMap, if it is among the files, as it may be for `run`."""
    defaults = None
    for document in documents:
        if is_settings(document.resource):
            try:
                defaults = read_config(document.resource).default_spec
            except InvalidInput as error:
                document.problems += map(document.locate, error.problems)
    return defaults
