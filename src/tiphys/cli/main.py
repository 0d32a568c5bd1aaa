"""The `tiphys` command. Each verb's module is imported only when that verb is used."""

import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from tiphys import __version__
from tiphys.base import memory
from tiphys.cli.errors import exit_status_of
from tiphys.cli.options import shared_options

# For each heading of the help: the verb, "module:attribute" under `commands`, and a summary.
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Run workflows": {
        "run": ("running.run:run", "Run workflows on this machine, in the foreground"),
        "submit": ("running.submit:submit", "Start workflows, and return at once"),
        "retry": ("running.rerun:retry", "Run the failed steps of a workflow again"),
        "resubmit": ("running.rerun:resubmit", "Run a copy of a workflow"),
    },
    "Look at them": {
        "list": ("inspecting.listing:list_workflows", "List workflows"),
        "get": ("inspecting.get:get", "Show a workflow and its steps"),
        "why": ("inspecting.why:why", "Say why a workflow or a step failed, waits or was skipped"),
        "report": ("inspecting.report:report", "Show where a workflow's time, CPU and memory went"),
        "diff": ("inspecting.diff:diff", "Show how two runs, or two tries of one, differ"),
        "outputs": (
            "inspecting.outputs:outputs",
            "Print a workflow's outputs, and unpack its artifacts",
        ),
        "logs": ("inspecting.logs:logs", "Print what a workflow's steps wrote"),
        "watch": ("inspecting.waiting:watch", "Show a workflow until it ends"),
        "wait": ("inspecting.waiting:wait", "Wait for workflows to end"),
        "cp": ("inspecting.cp:cp", "Copy a workflow's artifacts to a folder"),
    },
    "Steer them": {
        "suspend": ("running.steering:suspend", "Let a workflow start no more steps"),
        "resume": ("running.steering:resume", "Carry on with a suspended or interrupted workflow"),
        "stop": ("running.steering:stop", "End a workflow, and run its exit handlers"),
        "terminate": ("running.steering:terminate", "End a workflow at once"),
        "node": ("running.steering:node", "Set the phase or the outputs of a suspended step"),
        "delete": ("running.delete:delete", "Delete workflows"),
    },
    "Stored objects": {
        "template": ("stored.templates:template", "Manage WorkflowTemplates"),
        "cluster-template": (
            "stored.templates:cluster_template",
            "Manage ClusterWorkflowTemplates",
        ),
        "apply": ("stored.apply:apply", "Store templates, CronWorkflows, ConfigMaps and Secrets"),
        "cron": ("stored.cron:cron", "Manage CronWorkflows"),
        "archive": ("stored.archive:archive", "Look at archived workflows, and run them again"),
    },
    "For authors": {
        "init": ("authoring.project:init", "Write a tiphys.yaml with stand-ins for the cluster"),
        "allow": ("authoring.project:allow", "Let a tiphys.yaml open this machine to steps"),
        "cache": ("authoring.project:cache", "Show or clear the cache of steps' results"),
        "lint": ("authoring.lint:lint", "Check files without running them"),
        "test": ("authoring.test:test", "Test workflows with scripted steps and a virtual clock"),
        "debug": ("authoring.debug:debug", "Open a shell in a step, with its inputs"),
        "graph": ("authoring.graph:graph", "Draw a workflow's graph"),
        "schema": ("authoring.schema:schema", "Print a JSON Schema for editors"),
        "convert": ("authoring.convert:convert", "Print Argo 3's manifests with Argo 4's fields"),
        "executor-plugin": (
            "authoring.executor_plugin:executor_plugin",
            "Package an executor plugin",
        ),
    },
    "Services": {
        "server": ("services.server:server", "Serve Argo's API and the web UI"),
        "auth": ("services.auth:auth", "Print a token or a login link for the server"),
        "controller": ("services.controller:controller", "Run the controller on Kubernetes"),
    },
    "Set up a cluster": {
        "install": ("cluster.install:install", "Print or apply the manifests for a cluster"),
        "migrate": ("cluster.migrate:migrate", "Switch a live cluster from Argo, or back"),
        "doctor": (
            "cluster.doctor:doctor",
            "Check an installation or this machine, with a small workflow",
        ),
    },
    "About": {
        "completion": ("about:completion", "Print a completion script for a shell"),
        "version": ("about:version", "Print the version"),
    },
}
_TARGETS = {verb: entry[0] for section in COMMANDS.values() for verb, entry in section.items()}
# Argo's flags take a value after "=". This is the one that is on unless it is turned off.
_SPELLINGS = {"--strict=true": "--strict", "--strict=false": "--no-strict"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_TARGETS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _TARGETS:
            return None
        module, _, attribute = _TARGETS[cmd_name].partition(":")
        command: click.Command = getattr(
            importlib.import_module(f"tiphys.cli.commands.{module}"), attribute
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _TARGETS and not ctx.resilient_parsing:
            import difflib

            if close := difflib.get_close_matches(args[0], _TARGETS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close[0]!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _TARGETS))
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(v.ljust(width), text) for v, (_, text) in section.items()])


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="tiphys %(version)s")
@shared_options
def tiphys() -> None:
    """Run Argo workflows on this machine or on Kubernetes.

    Commands act on this machine's home (TIPHYS_HOME) unless --server or --kube says otherwise.
    The exit status is 0 for success, 1 if the workflow or the request failed, and 2 for bad input.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    memory.tune_for_command()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A step may print what the locale cannot encode.
            stream.reconfigure(errors="backslashreplace")
    words = [
        _SPELLINGS.get(word, word) for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    sys.exit(exit_status_of(lambda: tiphys.main(words, "tiphys", standalone_mode=False)))
