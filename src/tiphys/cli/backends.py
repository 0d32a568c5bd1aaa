"""Running a command against the backend that its options name."""

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import click

from tiphys.app.backends import open_backend
from tiphys.base.errors import BadUsage
from tiphys.cli.options import current_options, shared_options
from tiphys.service.options import Options

T = TypeVar("T")


def with_backend(command: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., Any]:
    """Make a click callback of `async def verb(backend, ...)`, which may return an exit status.

    It adds the shared options, so put it nearest to the function.
    """

    @shared_options
    @functools.wraps(command)
    def callback(**parameters: Any) -> int | None:
        options = current_options()
        set_up_logging(options)

        async def run() -> int | None:
            async with open_backend(options) as backend:
                return await command(backend, **parameters)

        return run_command(run())

    return callback


def run_command(command: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(command)
    except BadUsage as error:  # So that click adds the command's usage line.
        raise click.UsageError(str(error)) from None


def set_up_logging(options: Options) -> None:
    # Python's own last resort looks for stderr at each line, and so writes above a live tree.
    handlers = [logging.lastResort] if logging.lastResort else None
    logging.basicConfig(format="%(levelname)s: %(message)s", handlers=handlers)
    if options.verbose and logging.lastResort:
        logging.lastResort.setLevel(logging.DEBUG)
        logging.getLogger("tiphys").setLevel(logging.DEBUG)
