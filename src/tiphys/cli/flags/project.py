"""The options that choose a project, and that change what it gives to one run."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tiphys.app.project.opening import ProjectChoice
from tiphys.cli.arguments import stacked
from tiphys.spec.project.matching import parse_mount
from tiphys.spec.project.types import Overrides, Profile


def project_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets them as `choice`."""

    @stacked(
        click.option(
            "--project",
            "file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="The project file. [default: the nearest tiphys.yaml]",
        ),
        click.option("--no-project", is_flag=True, help="Use no project file or working tree."),
        click.option("--profile", default="", metavar="NAME", help="A profile of the project."),
        click.option(
            "--mount",
            multiple=True,
            type=_mount,
            metavar="FROM:TO[:MODE]",
            help="Show steps a folder or a file. The mode is rw, ro or private.",
        ),
        click.option(
            "-e",
            "--env",
            multiple=True,
            type=_variable,
            metavar="NAME[=VALUE]",
            help="Set a variable in every step, or pass on yours.",
        ),
        click.option(
            "--cache/--no-cache", default=None, help="Reuse the steps for which nothing changed."
        ),
        click.option(
            "-j",
            "--jobs",
            type=click.IntRange(1, 1_000_000),
            metavar="COUNT",
            help="How many steps may run at once. [env: TIPHYS_JOBS]",
        ),
        click.option(
            "--cpus",
            type=_cpus,
            metavar="COUNT",
            help="The CPUs that steps may request in all. [env: TIPHYS_CPUS]",
        ),
        click.option(
            "--memory",
            type=_memory,
            metavar="SIZE",
            help="The memory that steps may request in all. [env: TIPHYS_MEMORY]",
        ),
        click.option(
            "--allow-missing", is_flag=True, help="Start although a step lacks what it needs."
        ),
    )
    @functools.wraps(command)
    def callback(file: Path | None, no_project: bool, allow_missing: bool, **given: Any) -> Any:
        if file and no_project:
            raise click.UsageError("Give only one of --project and --no-project.")
        cpus, memory = given.pop("cpus") or "", given.pop("memory") or ""
        overrides = Overrides(
            profile=given.pop("profile"),
            limits=Profile(cpus=cpus, memory=memory, jobs=given.pop("jobs")),
            env=dict(given.pop("env")),
            mounts=list(given.pop("mount")),
            cache=given.pop("cache"),
        )
        choice = ProjectChoice(file and file.absolute(), not no_project, overrides, allow_missing)
        return command(choice=choice, **given)

    return callback


def ask(question: str) -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty() and click.confirm(question, err=True)


def _mount(text: str) -> str:
    mount = parse_mount(text)
    if not os.path.exists(source := os.path.realpath(os.path.expanduser(mount.source))):
        raise ValueError(f"there is no {mount.source}")
    return str(mount._replace(source=source))


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise ValueError(f"{text!r} is neither NAME=VALUE nor a variable that you have set")
    return name, value if equals else os.environ[name]


def _cpus(text: str) -> str:
    from tiphys.spec.project.reading import parse_cpus

    parse_cpus(text)
    return text


def _memory(text: str) -> str:
    from tiphys.spec.project.reading import parse_bytes

    parse_bytes(text)
    return text
