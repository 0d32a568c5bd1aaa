"""Flags of the controller and the server, which behave as those of Argo's Go programs do."""

from typing import Any

import click


def flag(*names: str, **settings: Any) -> Any:
    """`--some-flag` may also be given as ARGO_SOME_FLAG."""
    variable = "ARGO_" + names[0].removeprefix("--").replace("-", "_").upper()
    return click.option(*names, envvar=variable, show_default=True, **settings)


def switch(*names: str, help: str, default: bool | None = False) -> Any:
    """It takes `--name` and `--name=false` alike."""
    return flag(*names, type=bool, is_flag=False, flag_value=True, default=default, help=help)
