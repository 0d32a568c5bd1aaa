"""Flags of the controller and the server, which behave as those of Argo's Go programs do."""

from collections.abc import Callable
from typing import Any

import click

from tiphys.app.logs import LEVELS
from tiphys.cli.options import F


def flag(*names: str, **settings: Any) -> Callable[[F], F]:
    """`--some-flag` may also be given as ARGO_SOME_FLAG."""
    variable = "ARGO_" + names[0].removeprefix("--").replace("-", "_").upper()
    return click.option(*names, envvar=variable, show_default=True, **settings)


def switch(*names: str, help: str, default: bool | None = False) -> Callable[[F], F]:
    """It takes `--name` and `--name=false` alike."""
    return flag(*names, type=bool, is_flag=False, flag_value=True, default=default, help=help)


def log_flags(command: F) -> F:
    levels = click.Choice(list(LEVELS), case_sensitive=False)
    level = flag("--loglevel", type=levels, default="info", help="How much to log.")
    form = flag(
        "--log-format", type=click.Choice(["text", "json"]), default="text", help="The log's form."
    )
    return level(form(command))
