"""Flags of the controller and the server, which behave as those of Argo's Go programs do."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def flag(*names: str, **settings: Any) -> Callable[[F], F]:
    """`--some-flag` may also be given as ARGO_SOME_FLAG."""
    variable = "ARGO_" + names[0].removeprefix("--").replace("-", "_").upper()
    return click.option(*names, envvar=variable, show_default=True, **settings)


def switch(*names: str, help: str, default: bool | None = False) -> Callable[[F], F]:
    """It takes `--name` and `--name=false` alike."""
    return flag(*names, type=bool, is_flag=False, flag_value=True, default=default, help=help)
