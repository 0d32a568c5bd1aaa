"""What `tiphys controller` and `tiphys server` would make of Argo's flags and variables."""

import os
from typing import Any
from unittest import mock

import click

from tiphys.base.errors import TiphysError
from tiphys.cli.commands.services import controller, server
from tiphys.installation.programs import Role
from tiphys.migration.checks.everything import OurPrograms


def refusal(role: Role, arguments: list[str], variables: dict[str, str]) -> str:
    """The program's own code reads them, as it does when it starts."""
    module: Any = {"controller": controller, "server": server}[role]
    try:
        with (
            mock.patch.dict(os.environ, variables, clear=True),
            getattr(module, role).make_context(role, arguments) as context,
        ):
            module.read_settings(context.params)
    except click.UsageError as error:
        return error.format_message()
    except TiphysError as error:
        return str(error)
    return ""


OUR_PROGRAMS = OurPrograms(
    refusal, {"controller": controller.WITHOUT_EFFECT, "server": server.WITHOUT_EFFECT}
)
