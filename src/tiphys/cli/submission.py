"""From files and flags to the workflows that `run` and `submit` create."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import click
import msgspec

from tiphys.app.local.machine import Machine
from tiphys.cli.arguments import parameter_option, stacked, timestamp
from tiphys.cli.files import Files, parameters_in
from tiphys.local.detection import WISHES, describe_runner
from tiphys.local.limitations import notes_for
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.submit import apply_options, parse_pairs, workflow_from
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.problems import Problem, did_you_mean
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowEventBinding,
    WorkflowTemplate,
)

_SOURCES: dict[type[Resource], tuple[str, ...]] = {
    WorkflowTemplate: ("wftmpl",),
    ClusterWorkflowTemplate: ("cwft", "cwftmpl", "clusterwftmpl"),
    CronWorkflow: ("cwf", "cronwf"),
}


def submit_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that override parts of a workflow. The command gets them as `submission`."""

    @stacked(
        parameter_option,
        click.option(
            "-f",
            "--parameter-file",
            multiple=True,
            metavar="FILE",
            help="Parameters, as YAML or JSON.",
        ),
        click.option("--name", default="", help="Override metadata.name."),
        click.option("--generate-name", default="", help="Override metadata.generateName."),
        click.option("--entrypoint", default="", help="Override the entrypoint."),
        click.option("-l", "--labels", default="", help="Add labels, as in a=b,c=d."),
        click.option("--serviceaccount", default="", help="Override the service account."),
        click.option(
            "--priority",
            type=click.IntRange(-(2**31), 2**31 - 1),
            metavar="INTEGER",
            help="Override the priority.",
        ),
        click.option("--scheduled-time", type=timestamp, help="Set workflow.scheduledTime."),
    )
    @functools.wraps(command)
    def callback(**given: Any) -> Any:
        files, scheduled = given.pop("parameter_file"), given.pop("scheduled_time")
        submission = SubmitOptions(
            parameters=[
                *(pair for file in files for pair in parameters_in(file)),
                *given.pop("parameters"),
            ],
            annotations=f"{keys.SCHEDULED_TIME}={to_timestamp(scheduled)}" if scheduled else "",
            service_account=given.pop("serviceaccount"),
            **{
                n: given.pop(n)
                for n in ("name", "generate_name", "entrypoint", "labels", "priority")
            },
        )
        return command(submission=submission, **given)

    return callback


def source_option(command: Callable[..., Any]) -> Callable[..., Any]:
    return click.option(
        "--from",
        "source",
        type=_kind_and_name,
        metavar="KIND/NAME",
        help="Run a template or a CronWorkflow, as in workflowtemplate/build.",
    )(command)


def runner_option(command: Callable[..., Any]) -> Callable[..., Any]:
    return click.option(
        "--runner",
        type=click.Choice(WISHES),
        help="What runs the steps on this machine. [env: TIPHYS_RUNNER; default: auto]",
    )(command)


async def prepare(
    backend: Backend,
    files: Files,
    source: tuple[type[Resource], str] | None,
    submission: SubmitOptions,
) -> list[Workflow]:
    """The workflows to create, with the overrides applied. They and the files are then valid."""
    derived = []
    if source:
        kind, name = source
        found = next((each for each in files.of_kind(kind) if each.metadata.name == name), None)
        found = found or await backend.get(kind, backend.namespace, name)
        derived = [workflow_from(found, submission, time.time())]
        derived[0].metadata.namespace = found.metadata.namespace or backend.namespace
        files.documents = [
            each
            for each in files.documents
            if each.resource is not found or kind is not CronWorkflow
        ]
        files.leave_out(lambda each: isinstance(each, Workflow), "--from says what to run")
    elif not files.of_kind(Workflow):
        runnable = [each for each in files.of_kind(Resource) if type(each) in _SOURCES]
        hints = (f"--from {type(r).__name__.lower()}/{r.metadata.name}" for r in runnable)
        hint = next((f"To run what is there, add {flag}" for flag in hints), "")
        raise files.refuse(f"found no Workflow in {files.names}", hint)
    if isinstance(backend, Machine):
        resident = (CronWorkflow, WorkflowEventBinding)
        files.leave_out(lambda each: isinstance(each, resident), "`tiphys apply` stores it")
    else:
        files.leave_out(lambda each: not isinstance(each, Workflow), "it is no Workflow")
    workflows = files.of_kind(Workflow)
    if len(workflows) > 1 and submission.name:
        raise click.UsageError("--name cannot be given with more than one workflow.")
    _warn_of_unused(submission.parameters, files, derived)
    for workflow in workflows:
        apply_options(workflow, submission)
    await files.check(backend, derived)
    return workflows + derived


def describe_conditions(machine: Machine, workflows: Sequence[Workflow]) -> None:
    """Say what runs the steps, and what the workflows ask for that cannot apply here."""
    runner = machine.runner_name
    notes = dict.fromkeys(note for each in workflows for note in notes_for(each.spec, runner))
    click.echo("\n".join([describe_runner(runner), *notes]), err=True)


def _warn_of_unused(parameters: Sequence[str], files: Files, derived: Sequence[Workflow]) -> None:
    """Argo takes any parameter, so a slip in a name leaves the default in force without a word."""
    if not parameters or derived:
        return
    written = msgspec.json.encode([each.spec for each in files.of_kind(Workflow)]).decode()
    if any(word in written for word in ("emplateRef", "workflow.parameters}", "parameters.json")):
        return
    declared = [p.name for each in files.of_kind(Workflow) for p in each.spec.arguments.parameters]
    for name in parse_pairs(parameters, "parameter"):
        if not any(use in written for use in (f'"{name}', f"'{name}'", f"parameters.{name}")):
            unused = Problem(
                f"nothing uses the parameter '{name}'",
                "warning",
                suggestion=did_you_mean(name, declared),
            )
            click.echo(unused.render(), err=True)


def _kind_and_name(text: str) -> tuple[type[Resource], str]:
    word, _, name = text.partition("/")
    for kind, short_names in _SOURCES.items():
        if name and word.lower().removesuffix("s") in (kind.__name__.lower(), *short_names):
            return kind, name
    raise click.BadParameter(
        f"{text!r} should be workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronwf/NAME."
    )
