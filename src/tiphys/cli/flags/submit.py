"""The options that say what to submit, what to override in it, and what runs it."""

import functools
from collections.abc import Callable
from typing import Any

import click

from tiphys.app.files.documents import parameters_in
from tiphys.cli.arguments import parameter_option, stacked, timestamp
from tiphys.cli.render.output import tell
from tiphys.local.detection import WISHES
from tiphys.operations.requests import SubmitOptions
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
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
                *(pair for file in files for pair in parameters_in(file, tell)),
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


def _kind_and_name(text: str) -> tuple[type[Resource], str]:
    word, _, name = text.partition("/")
    for kind, short_names in _SOURCES.items():
        if name and word.lower().removesuffix("s") in (kind.__name__.lower(), *short_names):
            return kind, name
    raise click.BadParameter(
        f"{text!r} should be workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronwf/NAME."
    )
