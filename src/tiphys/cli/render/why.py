"""The answer of `tiphys why`, with the commands to type next."""

import shlex
import sys

import click

from tiphys.cli.render import text
from tiphys.cli.render.advice import command_for
from tiphys.explain.answer import Explanation, Finding, Kind
from tiphys.explain.wording import body_of, heading_of
from tiphys.operations.steering import has_ended
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL


def without_owner(workflow: Workflow) -> Finding:
    return Finding(
        kind=Kind.CONTROLLER,
        name=workflow.metadata.name,
        summary="stands still, since no process is running it",
        details=[f"To carry on: {command_for('resume', workflow.metadata)}"],
    )


def print_explanation(workflow: Workflow, explanation: Explanation) -> None:
    colour = "red" if explanation.phase in UNSUCCESSFUL else "bold"
    lines = [text.printable(f"{explanation.name}: {explanation.phase or 'not started'}")]
    for finding in explanation.causes:
        heading = text.coloured(
            heading_of(finding), colour if text.wants_colour(sys.stdout) else ""
        )
        lines += ["", heading, *body_of(finding)]
    if explanation.more:
        lines += ["", f"Causes not shown: {explanation.more:,}. Name a step to see its own."]
    if advice := _advice(workflow, explanation.causes):
        lines += ["", *map(text.printable, advice)]
    click.echo("\n".join(lines))


def _advice(workflow: Workflow, findings: list[Finding]) -> list[str]:
    metadata = workflow.metadata
    if any(finding.kind == Kind.SUSPENDED for finding in findings):
        is_unowned = any(finding.kind == Kind.CONTROLLER for finding in findings)
        when = ", once a process is running it" if is_unowned else ""
        return [f"To go on{when}: {command_for('resume', metadata)}"]
    failed = next((finding for finding in findings if finding.pod), None)
    if failed is None or not has_ended(workflow):
        return []
    return [
        f"To open a shell in it: {command_for('debug', metadata)} {shlex.quote(failed.name)}",
        f"To rerun with a fix:   {command_for('retry', metadata)} --file EDITED.yaml",
    ]
